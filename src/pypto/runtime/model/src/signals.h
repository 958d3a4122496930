// Turns crashes of kernel code into faults, and Ctrl-C or a time limit into the end of the launch.
#pragma once

#include <atomic>
#include <csignal>

namespace pypto_model {

extern std::atomic<bool> stop_requested;
inline bool cancelled() { return stop_requested.load(std::memory_order_relaxed); }

// Lets a thread handle the overflow of a kernel's stack.
class SignalStack {
public:
    SignalStack();
    ~SignalStack();

private:
    stack_t previous_;
    char bytes_[1 << 16];
};

// In force for one launch.
class SignalHandlers {
public:
    SignalHandlers();
    ~SignalHandlers();

private:
    SignalStack stack_;
};

}  // namespace pypto_model
