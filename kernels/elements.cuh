// The element types of arrays, and NumPy's conversions between them.
#pragma once

#include <gpukern.cuh>

namespace gk {

// Only stored; arithmetic is in float. cuda_fp16.h would multiply the compile time.
struct Half {
    unsigned short bits;
};

template <class T> struct Indexed {
    long long index;
    T value;
};

template <class T> constexpr bool is_complex = false;
template <class R> constexpr bool is_complex<complex<R>> = true;

template <class A, class B> constexpr bool is_same = false;
template <class T> constexpr bool is_same<T, T> = true;

template <class T> constexpr bool is_floating = is_same<T, float> || is_same<T, double>;

template <class To, class From> __device__ To cast(From value) {
    if constexpr (is_same<To, From>) {
        return value;
    } else if constexpr (is_same<From, Half>) {
        float wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
        return cast<To>(wide);
    } else if constexpr (is_same<To, bool>) {
        return value != 0;
    } else if constexpr (is_complex<To>) {
        using Part = typename To::value_type;
        return To(Part(real(value)), Part(imag(value)));
    } else if constexpr (is_same<To, Half>) {
        Half narrow;
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(narrow.bits) : "d"(double(real(value))));
        return narrow;
    } else if constexpr (!is_floating<To> && is_floating<decltype(real(value))>) {
        // Through 64 bits, so that a negative or too large value wraps as it does on the host.
        auto part = real(value);
        return part < 0 ? To((long long)part) : To((unsigned long long)part);
    } else {
        return To(real(value));
    }
}

} // namespace gk
