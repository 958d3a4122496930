"""`pypto export`: a built operator as C++ sources and binaries that need nothing of ours."""
