// What the code that is made from a trace uses for one element. See gpukern/_trace/_emit.
#pragma once

#include "../math/elements.cuh"

namespace gk::trace {

// In our own memory, a complex number is aligned so that it moves in one access.
template <class T> struct alignas(sizeof(T)) Aligned { T value; };

template <class T, class I> __device__ __forceinline__ T load(const T *array, I index) {
    Aligned<T> copy = reinterpret_cast<const Aligned<T> *>(array)[index];
    return copy.value;
}

template <class T, class I> __device__ __forceinline__ void store(T *array, I index, T value) {
    reinterpret_cast<Aligned<T> *>(array)[index] = Aligned<T>{value};
}

// Both sides of a `where` are computed, and the index of the one not taken may be anything.
template <long long Size, class I> __device__ __forceinline__ int clamped(I index) {
    return index < I(0) ? 0 : uint64_t(index) >= Size ? int(Size - 1) : int(index);
}

template <int Exponent, class T> __device__ __forceinline__ T power(T x) {
    if constexpr (Exponent < 0)
        return T(1) / power<-Exponent>(x);
    else if constexpr (Exponent <= 1)
        return Exponent == 0 ? T(1) : x;
    else if constexpr (Exponent % 2 == 1)
        return power<Exponent - 1>(x) * x;
    else
        return power<Exponent / 2>(x * x);
}

template <class R> __device__ complex<R> times_i(R x) { return {0, x}; }
template <class R> __device__ complex<R> times_i(complex<R> z) { return {-z.imag(), z.real()}; }
template <class R> __device__ complex<R> unit_circle(R angle) { return polar(R(1), angle); }

// One copy of a long function, for all the places that call it.
template <class Function, class... Operands> __device__ __noinline__ auto called(Operands... x) {
    return Function()(x...);
}

// The folds. All zeros is one with no values yet, since that is what a team pads with.
template <class T> struct Sum {
    T value;
    __device__ void add(T more) { value = T(value + more); }
    __device__ friend Sum merge(Sum a, Sum b) { return {T(a.value + b.value)}; }
};

template <class T, class Combine> struct FoldOfSome {
    T value;
    bool has_value;
    __device__ void add(T more) { *this = merge(*this, {more, true}); }
    __device__ friend FoldOfSome merge(FoldOfSome a, FoldOfSome b) {
        return !a.has_value ? b : !b.has_value ? a : FoldOfSome{Combine()(a.value, b.value), true};
    }
};

struct Multiply {
    template <class T> __device__ T operator()(T a, T b) const { return T(a * b); }
};
struct Larger {
    template <class T> __device__ T operator()(T a, T b) const { return gk::max(a, b); }
};
struct Smaller {
    template <class T> __device__ T operator()(T a, T b) const { return gk::min(a, b); }
};

template <class T> using Product = FoldOfSome<T, Multiply>;
template <class T> using Max = FoldOfSome<T, Larger>;
template <class T> using Min = FoldOfSome<T, Smaller>;

} // namespace gk::trace
