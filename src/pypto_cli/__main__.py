from pypto_cli import main

main()
