// What a program's `<<<>>>` and `__global__` are turned into. Every file of a program includes it.
#pragma once
#pragma GCC visibility push(default)

#include "basic_api/language.h"

namespace pypto_model {

struct KernelType {
    const char* name;
    int cubes, vectors;
    bool mixed, stated;
};

// Settles how the next kernel that is called runs. Always false.
bool configure(uint32_t blocks, uint64_t dynamic_ub = 0, void* stream = nullptr);
inline bool configure(uint32_t blocks, decltype(nullptr), void* stream = nullptr) {
    return configure(blocks, uint64_t(0), stream);
}
inline bool configure(uint32_t blocks, int dynamic_ub, void* stream = nullptr) {
    return configure(blocks, uint64_t(dynamic_ub), stream);
}
inline bool configure(uint32_t blocks, uint32_t dynamic_ub, void* stream = nullptr) {
    return configure(blocks, uint64_t(dynamic_ub), stream);
}

inline uint64_t tiling_key = 0;
#define TILING_KEY_IS(key) (::pypto_model::tiling_key == (key))

void launch(const KernelType&, void (*entry)(void**), void* body);

template <typename Body> void launch(const KernelType& type, Body body) {
    const auto on_core = [](void** shared) {
        Body own = *static_cast<Body*>(*shared);  // a core may assign to the kernel's parameters
        own();
    };
    launch(type, on_core, &body);
}

}  // namespace pypto_model
#pragma GCC visibility pop
