#include "signals.h"

#include "launch.h"

namespace pypto_model {
namespace {

constexpr int HANDLED[] = {SIGINT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
struct sigaction previous[NSIG];

void on_interrupt(int number) {
    stop_requested = true;
    previous[number].sa_handler(number);  // Python's, which raises once the launch has returned
}

void on_crash(int number) {
    Core* core = running_core;
    if (!core) {
        sigaction(number, &previous[number], nullptr);
        raise(number);
        return;
    }
    const bool bad_address = number == SIGSEGV || number == SIGBUS;
    core->stop({bad_address ? "out_of_bounds" : "bad_argument",
                bad_address
                    ? "scalar code used a bad pointer, or overflowed its stack"
                    : "scalar code divided an integer by zero, or ran off the end of a function",
                {{core->name(), text("some time after %s", core->instruction), core->site}}});
}

}  // namespace

std::atomic<bool> stop_requested{false};

SignalStack::SignalStack() {
    stack_t stack = {};
    stack.ss_sp = bytes_, stack.ss_size = sizeof bytes_;
    sigaltstack(&stack, &previous_);
}

SignalStack::~SignalStack() { sigaltstack(&previous_, nullptr); }

SignalHandlers::SignalHandlers() {
    for (int number : HANDLED) {
        struct sigaction action = {};
        action.sa_handler = number == SIGINT ? on_interrupt : on_crash;
        action.sa_flags = SA_ONSTACK | SA_NODEFER;  // a crash handler does not return
        sigaction(number, &action, &previous[number]);
    }
    const auto handler = previous[SIGINT].sa_handler;
    if (handler == SIG_DFL || handler == SIG_IGN || (previous[SIGINT].sa_flags & SA_SIGINFO))
        sigaction(SIGINT, &previous[SIGINT], nullptr);
}

SignalHandlers::~SignalHandlers() {
    for (int number : HANDLED) sigaction(number, &previous[number], nullptr);
}

}  // namespace pypto_model

extern "C" void pypto_cancel(int requested) { pypto_model::stop_requested = requested; }
