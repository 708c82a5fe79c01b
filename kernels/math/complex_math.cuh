// The complex functions that NumPy has and the prelude lacks. The inverse ones follow Kahan,
// "Branch cuts for complex elementary functions" (1987), so the sign of a zero chooses the side of
// a cut.
#pragma once

#include "complex_edges.cuh"

namespace gk {

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atanh, ::rint;
using ::exp2, ::expm1, ::log10, ::log1p, ::log2;
using edges::over_i, edges::times_i;

// Beyond this, 1 is nothing beside z * z, which could overflow.
template <class R> __device__ bool is_far(complex<R> z) { return edges::larger_part(z) > R(1e9); }

template <class R> __device__ R log_of_twice_modulus(complex<R> z) {
    return edges::log(z).real() + R(M_LN2);
}

template <class R> __device__ complex<R> power(complex<R> z, complex<R> exponent) {
    if (exponent == 1) return z;
    return exponent == 2 ? z * z : edges::pow(z, exponent);
}

template <class R> __device__ complex<R> rint(complex<R> z) {
    return {::rint(z.real()), ::rint(z.imag())};
}

template <class R> __device__ complex<R> exp2(complex<R> z) {
    R modulus = ::exp2(z.real());
    if (z.imag() != 0 && (::isinf(modulus) || ::isinf(z.real()))) return edges::exp(z * R(M_LN2));
    return z.imag() == 0 ? complex<R>(modulus, z.imag()) : polar(modulus, z.imag() * R(M_LN2));
}

template <class R> __device__ complex<R> expm1(complex<R> z) {
    if (z.imag() == 0) return {::expm1(z.real()), z.imag()};
    if (::fabs(z.real()) > edges::safe_exponent<R>) return edges::exp(z) - R(1);
    R sine = ::sin(z.imag() / 2);
    return {::expm1(z.real()) * ::cos(z.imag()) - 2 * sine * sine,
            ::exp(z.real()) * ::sin(z.imag())};
}

template <class R> __device__ complex<R> log2(complex<R> z) { return edges::log(z) * R(M_LOG2E); }
template <class R> __device__ complex<R> log10(complex<R> z) { return edges::log(z) * R(M_LOG10E); }

template <class R> __device__ complex<R> log1p(complex<R> z) {
    if (!(norm(z) < R(0.25))) return edges::log(R(1) + z);
    return {::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, arg(R(1) + z)};
}

template <class R> __device__ complex<R> asin(complex<R> z) {
    R x = z.real(), y = z.imag();
    if (is_far(z)) return {::atan2(x, ::fabs(y)), ::copysign(log_of_twice_modulus(z), y)};
    if (x == 0) return {x, ::asinh(y)};
    complex<R> below = sqrt(R(1) - z), above = sqrt(R(1) + z);
    return {::atan2(z.real(), (below * above).real()), ::asinh((conj(below) * above).imag())};
}

template <class R> __device__ complex<R> acos(complex<R> z) {
    if (is_far(z)) return {::fabs(arg(z)), -::copysign(log_of_twice_modulus(z), z.imag())};
    if (z.real() == 0) return {R(M_PI_2), -::asinh(z.imag())};
    complex<R> below = sqrt(R(1) - z), above = sqrt(R(1) + z);
    return {2 * ::atan2(below.real(), above.real()), ::asinh((conj(above) * below).imag())};
}

template <class R> __device__ complex<R> acosh(complex<R> z) {
    complex<R> turned = acos(z);
    return {::fabs(turned.imag()), ::copysign(turned.real(), z.imag())};
}

template <class R> __device__ complex<R> asinh(complex<R> z) { return over_i(asin(times_i(z))); }

template <class R> __device__ complex<R> atanh(complex<R> z) {
    R x = ::fabs(z.real()), y = z.imag(), size = abs(z);
    if (::isnan(y)) return {x == 0 || ::isinf(x) ? ::copysign(R(0), z.real()) : y, y};
    if (size > R(1e9)) // The series in 1 / z, whose square could overflow.
        return {::isinf(size) ? ::copysign(R(0), z.real()) : z.real() / size / size,
                ::copysign(R(M_PI_2), y)};
    R distance = ::hypot(1 - x, y); // from the pole
    R growth = distance < R(0.5) ? 2 * (::log(::hypot(1 + x, y)) - ::log(distance))
                                 : ::log1p(4 * x / (distance * distance));
    return {::copysign(growth / 4, z.real()), ::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

template <class R> __device__ complex<R> atan(complex<R> z) { return over_i(atanh(times_i(z))); }

} // namespace gk
