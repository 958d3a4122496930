// The kernel.o of Scale for PyPTO's CPU model. Compile it from the export's top folder.
//
// It carries the Ascend C itself, which the loader compiles for the model that it has, so that
// the file suits any machine and any later release.
#include "manifest.h"

extern "C" const char* ScaleKernelManifest() { return "PYPTO-EXPORT-MODEL:" OPERATOR_MANIFEST; }

__asm__(".data\n"
        ".ascii \"PYPTO-EXPORT-SOURCES:\"\n"
        ".incbin \"op_kernel/scale.cpp\"\n.byte 0\n"
        ".text\n");
