// One call of each of the user's functions, with arguments of which the compiler knows nothing. It
// is compiled only so that gpukern/ode/_system/_survey.py can read its PTX. There gk::State notes
// how far from component i each read is.
#pragma once

#include "parameters.cuh"

namespace gk::ode {

template <class T> __device__ __forceinline__ typename Value<T>::type &unknown() {
    typename Value<T>::type *address;
    asm volatile("mov.b64 %0, 0;" : "=l"(address));
    return *address;
}

// Its comment stays only if the function uses the time.
template <int Number> __device__ __forceinline__ double marked_time() {
    double t;
    asm("mov.b64 %0, 0; // gk_time %1;" : "=d"(t) : "n"(Number));
    return t;
}

// Whatever is loaded through this address counts as the state.
__device__ __forceinline__ const Cell *marked_cells() {
    const Cell *cells;
    asm volatile("mov.b64 %0, 0; // gk_state %0;" : "=l"(cells));
    return cells;
}

// Either of the types that a function may take the state as.
struct AnyState {
    State y;
    __device__ operator State() const { return y; }
    __device__ operator const Number *() const { return StateAccess::pointer(y); }
};

// These keep a result without a store to memory that others could see.
__device__ __forceinline__ void keep(double x) { asm volatile("// %0" : : "d"(x)); }
template <class R> __device__ __forceinline__ void keep(complex<R> z) {
    keep(z.real()), keep(z.imag());
}

template <class T> constexpr bool is_void = false;
template <> constexpr bool is_void<void> = true;
template <class T> constexpr bool is_index = false;
template <> constexpr bool is_index<int> = true;

template <auto Function, class Result, class First, class Second, class Third, class... Rest>
__device__ __forceinline__ void try_rhs(Result (*)(First, Second, Third, Rest...)) {
    const Cell *cells = marked_cells();
    if constexpr (is_void<Result>) {
        Number dy[size];
        Function(marked_time<0>(), AnyState{StateAccess::whole(cells, nullptr)}, dy,
                 unknown<Rest>()...);
        keep(dy[unknown<int>()]);
    } else {
        const int i = unknown<int>();
        __builtin_assume(i >= 0 && i < size);
        const AnyState y = {StateAccess::at(cells, nullptr, i, read(*marked_cells()), false)};
        keep(Function(i, marked_time<0>(), y, unknown<Rest>()...));
    }
}

// An argument of a function whose form is not known.
template <class T> struct Tried {
    __device__ __forceinline__ auto &value() { return unknown<T>(); }
};
template <> struct Tried<State> {
    __device__ __forceinline__ State value() {
        return StateAccess::whole(&unknown<Cell>(), nullptr);
    }
};
template <> struct Tried<const State &> : Tried<State> {};
template <class T, int Count> struct Tried<T (&)[Count]> {
    T values[Count] = {}; // Stores to it are no effect.
    __device__ __forceinline__ auto &value() { return values; }
    __device__ __forceinline__ ~Tried() { keep(values[unknown<int>()]); }
};

template <auto Function, class Result, class... Parameters>
__device__ __forceinline__ void try_observer(Result (*)(Parameters...)) {
    if constexpr (is_void<Result>)
        Function(Tried<Parameters>().value()...);
    else
        keep(Function(Tried<Parameters>().value()...));
}

template <auto Function, int Number, class Result, class First, class Second, class... Rest>
__device__ __forceinline__ void try_event(Result (*)(First, Second, Rest...)) {
    const AnyState y = {StateAccess::whole(&unknown<Cell>(), nullptr)};
    if constexpr (is_index<First>)
        try_observer<Function>(Function);
    else
        keep(Function(marked_time<Number>(), y, unknown<Rest>()...));
}

template <class T> constexpr bool is_writable = false;
template <> constexpr bool is_writable<Number *> = true;
template <> constexpr bool is_writable<Number *__restrict__> = true;

// An action changes the state in place, writes a new one, or gives a component.
template <auto Function, int Mark, class Result, class First, class Second, class... Rest>
__device__ __forceinline__ void try_action(Result (*)(First, Second, Rest...)) {
    const AnyState y = {StateAccess::whole(&unknown<Cell>(), nullptr)};
    Number some[64]; // Stores to it are no effect, and it never runs.
    if constexpr (is_writable<Second>) {
        Function(marked_time<Mark>(), some + unknown<int>(), unknown<Rest>()...);
    } else if constexpr (is_void<Result>) {
        [&](auto &, auto &...rest) {
            Function(marked_time<Mark>(), y, some + unknown<int>(), rest...);
        }(unknown<Rest>()...);
    } else {
        [&](auto &, auto &...rest) {
            keep(Function(unknown<First>(), marked_time<Mark>(), y, rest...));
        }(unknown<Rest>()...);
    }
    keep(some[unknown<int>()]);
}

template <auto Function, int Mark, class First, class Second, class Third, class... Rest>
__device__ __forceinline__ void try_jac(void (*)(First, Second, Third, Rest...)) {
    const AnyState y = {StateAccess::whole(&unknown<Cell>(), nullptr)};
    Number some[64]; // Stores to it are no effect, and it never runs.
    Function(marked_time<Mark>(), y, some + unknown<int>(), unknown<Rest>()...);
    keep(some[unknown<int>()]);
}

template <auto Function, int Mark, class Result, class I, class J, class Time, class Y,
          class... Rest>
__device__ __forceinline__ auto try_jac(Result (*)(I, J, Time, Y, Rest...))
    -> decltype(keep(Result())) {
    const AnyState y = {StateAccess::whole(&unknown<Cell>(), nullptr)};
    keep(Function(unknown<I>(), unknown<J>(), marked_time<Mark>(), y, unknown<Rest>()...));
}

} // namespace gk::ode
