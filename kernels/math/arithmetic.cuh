// Arithmetic where NumPy's rules are not those of C++.
#pragma once

#include "elements.cuh"

namespace gk {

template <class T> struct Pair {
    T first;
    T second;
};

// Integers as unsigned ones, whose overflow is defined, and wraps as NumPy's does.
template <class T> __device__ auto wrapping(T x) {
    if constexpr (!is_integer<T>)
        return x;
    else if constexpr (sizeof(T) == 8)
        return uint64_t(x);
    else
        return uint32_t(x);
}

template <class T> __device__ bool is_negative(T x) { return x < T(0); }

template <class T> __device__ auto absolute(T x) {
    if constexpr (is_integer<T>)
        return is_negative(x) ? -wrapping(x) : wrapping(x);
    else
        return abs(x);
}

template <class T> __device__ T sign(T x) { return x != x ? x : T((x > T(0)) - is_negative(x)); }

template <class R> __device__ complex<R> sign(complex<R> z) {
    bool wide = ::isinf(z.real()), tall = ::isinf(z.imag());
    if (wide != tall) return wide ? complex<R>(sign(z.real())) : complex<R>(0, sign(z.imag()));
    if (::isinf(abs(z))) z *= R(0.5);
    return z == 0 ? complex<R>(0) : z / abs(z);
}

// The quotient rounded down, and a remainder with the sign of y. Integers over 0 give zeros.
template <class T> __device__ Pair<T> floor_division(T x, T y) {
    if constexpr (is_integer<T>) {
        if (y == 0) return {0, 0};
        if (is_negative(y) && y == T(-1)) return {T(-wrapping(x)), 0};
        T quotient = x / y, rest = x % y;
        bool adjust = rest != 0 && is_negative(rest) != is_negative(y);
        return {T(quotient - adjust), T(adjust ? rest + y : rest)};
    } else {
        T rest = ::fmod(x, y);
        if (y == 0) return {x / y, rest};
        T quotient = (x - rest) / y;
        if (rest == 0) {
            rest = ::copysign(T(0), y);
        } else if (is_negative(rest) != is_negative(y)) {
            rest += y;
            quotient -= 1;
        }
        if (quotient == 0) return {::copysign(T(0), x / y), rest};
        T whole = ::floor(quotient); // It is a whole number but for rounding.
        return {quotient - whole > T(0.5) ? whole + 1 : whole, rest};
    }
}

template <class T> __device__ T truncated_remainder(T x, T y) {
    if constexpr (is_integer<T>)
        return y == 0 || (is_negative(y) && y == T(-1)) ? T(0) : T(x % y);
    else
        return ::fmod(x, y);
}

// An integer exponent is not negative. complex_math.cuh has the complex power.
template <class T> __device__ T power(T x, T y) {
    if constexpr (is_integer<T>) {
        auto product = wrapping(T(1)), base = wrapping(x);
        for (auto bits = wrapping(y); bits; bits >>= 1, base *= base)
            if (bits & 1) product *= base;
        return T(product);
    } else {
        // The usual exponents are exact, and many times as fast, without pow.
        if (y == 1) return x;
        if (y == 2) return x * x;
        if (y == -1) return T(1) / x;
        return pow(x, y);
    }
}

template <class T> __device__ T inverse(T x) {
    if constexpr (is_integer<T>)
        return x == 0 ? T(0) : T(1 / x);
    else
        return T(1) / x;
}

template <class T> __device__ bool is_valid_shift(T distance) {
    return uint64_t(distance) < 8 * sizeof(T);
}

// NumPy compares int64 with uint64 by value.
template <class A, class B> __device__ bool is_less(A a, B b) {
    if constexpr (is_same<A, B>)
        return a < b;
    else
        return is_negative(a) || (!is_negative(b) && uint64_t(a) < uint64_t(b));
}

template <class A, class B> __device__ bool is_equal(A a, B b) {
    if constexpr (is_same<A, B>)
        return a == b;
    else
        return !is_negative(a) && !is_negative(b) && uint64_t(a) == uint64_t(b);
}

template <class T> __device__ T log_of_sum(T x, T y) {
    return x == y ? x + T(M_LN2) : gk::max(x, y) + ::log1p(::exp(-::fabs(x - y)));
}

template <class T> __device__ Pair<T> fraction_and_whole(T x) {
    T whole = ::trunc(x);
    return {::copysign(::isinf(x) ? T(0) : x - whole, x), whole};
}

template <class T> __device__ auto mantissa_and_exponent(T x) {
    struct {
        T first;
        int second;
    } parts;
    parts.first = ::frexp(x, &parts.second);
    return parts;
}

} // namespace gk
