// ucontext enters a new stack; after that _setjmp switches, which makes no system call.
#ifdef __APPLE__
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#endif
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks

#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

namespace pypto_model {

void Fiber::start(void (*body)()) {
    if (!guarded_) guarded_ = mprotect(stack_.data(), GUARD, PROT_NONE) == 0;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack_.data() + GUARD;
    context.uc_stack.ss_size = STACK - GUARD;
    context.uc_link = nullptr;
    makecontext(&context, body, 0);
    if (!_setjmp(outside_)) setcontext(&context);
}

void Fiber::resume() {
    if (!_setjmp(outside_)) _longjmp(inside_, 1);
}

void Fiber::suspend() {
    if (!_setjmp(inside_)) _longjmp(outside_, 1);
}

}  // namespace pypto_model
