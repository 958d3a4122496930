#pragma once

#include <stdint.h>

namespace stand_in {

struct Launch {
    int arch, cubes, vectors;
    bool mixed;
    uint32_t blocks;
    void* stream;
    void (*entry)(void**);
    const int* signature;  // the count, then the kind, type and size of each parameter
};

}  // namespace stand_in

extern "C" void stand_in_enqueue(const stand_in::Launch* launch, void** values);
