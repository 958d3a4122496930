// What the stand-in bisheng turns `kernel<<<blocks, nullptr, stream>>>(...)` into.
#pragma once

#include "kernel_operator.h"
#include "model_entry.h"
#include "stand_in_launch.h"

namespace stand_in {

template <auto kernel> void entry(void** values) { pypto_model::call(kernel, values); }

template <auto kernel, typename... P> auto launcher(void (*)(P...), Launch launch) {
    launch.entry = entry<kernel>;
    launch.signature = pypto_model::signature(kernel);
    return [launch](P... arguments) {
        void* values[] = {&arguments..., nullptr};
        stand_in_enqueue(&launch, values);
    };
}

template <auto kernel, int cubes, int vectors, bool mixed>
auto launch(uint32_t blocks, decltype(nullptr), void* stream) {
    return launcher<kernel>(kernel, {__NPU_ARCH__, cubes, vectors, mixed, blocks, stream});
}

}  // namespace stand_in
