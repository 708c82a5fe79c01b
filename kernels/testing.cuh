// The comparison of gpukern.testing.assert_allclose.
#pragma once

#include <gpukern.cuh>

namespace gk::testing {

using Wide = complex<double>;

template <class T> constexpr bool is_integer = T(0.5) == T(0);
template <class R> constexpr bool is_integer<complex<R>> = false;

template <class T> __device__ Wide widen(T x) { return {double(real(x)), double(imag(x))}; }

__device__ inline bool has_nan(Wide z) { return isnan(z.real()) || isnan(z.imag()); }

__device__ inline bool has_infinity(Wide z) { return isinf(z.real()) || isinf(z.imag()); }

template <class A, class B> __device__ double distance(A a, B b) {
    // Above 2^53, neighbouring integers become the same double.
    if constexpr (is_integer<A> && is_integer<B>) {
        auto x = uint64_t(a), y = uint64_t(b);
        if ((double(a) < 0) == (double(b) < 0)) return double(x > y ? x - y : y - x);
    }
    Wide difference = widen(a) - widen(b);
    return difference.imag() == 0 ? fabs(difference.real()) : abs(difference);
}

// 0 if they are close. Otherwise the larger the worse, and NaN the worst.
template <class A, class B>
__device__ double badness(A actual, B desired, double rtol, double atol, bool equal_nan) {
    Wide a = widen(actual), b = widen(desired);
    if (has_nan(a) || has_nan(b)) return equal_nan && has_nan(a) && has_nan(b) ? 0 : double(NAN);
    if (has_infinity(a) || has_infinity(b)) return a == b ? 0 : double(INFINITY);
    double difference = distance(actual, desired);
    if (rtol == 0 && atol == 0) return difference;
    // Scaling first keeps the modulus of a huge complex number from overflowing.
    double allowed = atol + abs(rtol * b);
    return difference <= allowed ? 0 : difference / allowed;
}

} // namespace gk::testing
