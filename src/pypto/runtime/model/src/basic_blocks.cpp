// The compiler calls the library in every basic block of a kernel. That lets even an empty loop be
// ended, and tells the timing model how much scalar code runs between two calls of the API.
#include <dlfcn.h>

#include "launch.h"
#include "signals.h"

namespace pypto_model {
namespace {

// A kernel is compiled with hidden symbols, and only the model's headers export theirs.
// No kernel is ever unloaded, so an answer holds for good.
bool is_kernels_own(const void* code) {
    constexpr uintptr_t SLOTS = 1 << 16;
    static std::atomic<uintptr_t> answers[SLOTS];  // an address, then a bit
    std::atomic<uintptr_t>& slot = answers[uintptr_t(code) / 4 % SLOTS];
    uintptr_t answer = slot.load(std::memory_order_relaxed);
    if (answer / 2 != uintptr_t(code)) {
        Dl_info found;
        answer = uintptr_t(code) * 2 + !(dladdr(code, &found) && found.dli_sname);
        slot.store(answer, std::memory_order_relaxed);
    }
    return answer % 2;
}

}  // namespace
}  // namespace pypto_model

extern "C" void __sanitizer_cov_trace_pc() {
    using namespace pypto_model;
    if (!cancelled() && !is_timed) return;
    Core* const core = running_core;
    if (!core) return;
    if (cancelled()) core->stop({"cancelled", ""});
    core->basic_blocks += is_kernels_own(__builtin_return_address(0));
}
