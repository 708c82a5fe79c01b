// Linear algebra sees only real unknowns: a complex component i is the unknowns 2i and 2i + 1. So a
// right-hand side need not be holomorphic.
#pragma once

#include "stores/store.cuh"

namespace gk::ode {

constexpr double epsilon = is_same<Real, float> ? 0x1p-23 : 0x1p-52;
constexpr int parts = is_complex<Number> ? 2 : 1;
constexpr long long unknowns = 1LL * parts * size;

// Near enough to the modulus for choosing a pivot.
template <class Scalar> __device__ __forceinline__ Real magnitude(Scalar x) {
    if constexpr (is_complex<Scalar>)
        return ::fabs(x.real()) + ::fabs(x.imag());
    else
        return ::fabs(x);
}

// With a complex shift, each unknown has a real and an imaginary part of its own.
struct Pair {
    Number re, im;
};

template <class T> __device__ __forceinline__ Real part_of(T value, int part) {
    return part == 0 ? real(value) : imag(value);
}
__device__ __forceinline__ complex<Real> part_of(Pair value, int part) {
    return {part_of(value.re, part), part_of(value.im, part)};
}

// Calls f(unknown, its part) for a site's Number or Pair.
template <class T, class F> __device__ __forceinline__ void scatter(Site site, T value, F f) {
#pragma unroll
    for (int part = 0; part < parts; ++part) f(parts * site.index + part, part_of(value, part));
}

template <class T = Number> __device__ __forceinline__ T joined(Real first, Real last) {
    if constexpr (is_complex<T>)
        return {first, last};
    else
        return first;
}
__device__ __forceinline__ Pair joined(complex<Real> first, complex<Real> last) {
    return {joined(first.real(), last.real()), joined(first.imag(), last.imag())};
}

// A site's Number from f(unknown), or its Pair if that is complex.
template <class F> __device__ __forceinline__ auto gather(Site site, F f) {
    const auto first = f(parts * site.index);
    return joined(first, parts == 1 ? first : f(parts * site.index + 1));
}

} // namespace gk::ode
