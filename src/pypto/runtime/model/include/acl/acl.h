// The host program of a .asc file is set aside, so nothing of ACL is declared.
#pragma once
