// Lets the runtime read a kernel's C signature and call it. Included after the kernel's own text.
#pragma once
#pragma GCC visibility push(default)

namespace pypto_model {

template <typename T> struct Parameter {
    static constexpr int kind = __is_enum(T) ? 'e' : 's';
    static constexpr Type type = type_of<T>;
};
template <typename T> struct Parameter<T*> {
    static constexpr int kind = 'p';
    static constexpr Type type = type_of<T>;
};
template <typename T> struct Parameter<const T*> : Parameter<T*> {};

// The number of parameters, then the kind, type and size of each.
template <typename... P> const int* signature(void (*)(P...)) {
    static const struct {
        int count;
        int parameters[sizeof...(P) + 1][3];
    } table = {sizeof...(P), {{Parameter<P>::kind, int(Parameter<P>::type), sizeof(P)}...}};
    return &table.count;
}

// Braces evaluate from left to right, which a plain call does not promise.
template <typename... P> struct Call {
    Call(void (*kernel)(P...), const P&... arguments) { kernel(arguments...); }
};
template <typename... P> void call(void (*kernel)(P...), void** arguments) {
    Call<P...>{kernel, *static_cast<const P*>(*arguments++)...};
}

}  // namespace pypto_model
#pragma GCC visibility pop
