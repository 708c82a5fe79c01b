// The element types of arrays, and NumPy's conversions between them.
#pragma once

#include <gpukern.cuh>

namespace gk {

// Only stored; arithmetic is in float. cuda_fp16.h would multiply the compile time.
struct Half {
    unsigned short bits;
};

// An element of a structured array, which can only be moved.
template <int Size> struct alignas((Size | 16) & -(Size | 16)) Record {
    unsigned char bytes[Size];
};

// An operand that the caller left out.
struct Absent {};

// An operand that is one number, held by the kernel's function object.
template <class T, int Slot> struct Scalar {};

template <class T> constexpr bool is_placeholder = false;
template <> constexpr bool is_placeholder<Absent> = true;
template <class T, int Slot> constexpr bool is_placeholder<Scalar<T, Slot>> = true;

// An element of an output that is never read, and is written only if the body sets it.
template <class T> struct Optional {
    T value;
    bool is_set;
};

// An operand that is in no memory: its "address" is the element's index in C order.
struct FlatIndex {
    long long value;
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

template <class T> constexpr bool is_integer = false;
template <> constexpr bool is_integer<bool> = true;
#define GK_INTEGER(bits)                                                                           \
    template <> constexpr bool is_integer<int##bits##_t> = true;                                   \
    template <> constexpr bool is_integer<uint##bits##_t> = true;
GK_INTEGER(8)
GK_INTEGER(16)
GK_INTEGER(32)
GK_INTEGER(64)
#undef GK_INTEGER

template <class T> __device__ constexpr T highest() {
    if constexpr (is_floating<T>)
        return INFINITY;
    else
        return T(-1) < 0 ? T(~0ull >> (65 - 8 * sizeof(T))) : T(-1);
}

template <class T> __device__ constexpr T lowest() {
    if constexpr (is_floating<T>)
        return -INFINITY;
    else
        return T(-1) < 0 ? T(-highest<T>() - 1) : T(0);
}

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
        // As on an x86 host, what int32 or int64 cannot hold is their lowest, which is no index.
        // Other types wrap.
        auto part = real(value);
        if constexpr (To(-1) < 0 && sizeof(To) >= 4)
            return ::fabs(part) < -decltype(part)(lowest<To>()) ? To(part) : lowest<To>();
        return part < 0 ? To((long long)part) : To((unsigned long long)part);
    } else {
        return To(real(value));
    }
}

} // namespace gk
