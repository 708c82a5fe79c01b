// The prelude's complex functions, made right at the edges of their range too: where a part is
// infinite or subnormal, and where a step overflows but the result does not. Special values are
// those of C's Annex G, which NumPy gives. Calls are qualified, since the prelude has these names.
#pragma once

#include <gpukern.cuh>

namespace gk::edges {

// Up to this, e^x is finite.
template <class R> constexpr R safe_exponent = sizeof(R) == 4 ? 88 : 709;

// Below this, a modulus may be subnormal, and times `lift` it is not.
template <class R> constexpr R nearly_subnormal = sizeof(R) == 4 ? 1e-30 : 1e-300;
constexpr int lift_bits = 54;
template <class R> constexpr R lift = R(1ll << lift_bits);

template <class R> __device__ R larger_part(complex<R> z) {
    return ::fmax(::fabs(z.real()), ::fabs(z.imag()));
}

template <class R> __device__ complex<R> times_i(complex<R> z) { return {-z.imag(), z.real()}; }
template <class R> __device__ complex<R> over_i(complex<R> z) { return {z.imag(), -z.real()}; }

// scale * e^z, for a real part beyond safe_exponent.
template <class R> __device__ complex<R> large_exp(complex<R> z, R scale) {
    if (::isinf(z.real()) && !::isfinite(z.imag())) return {z.real(), R(NAN)};
    R root = ::exp(z.real() / 4);
    complex<R> result = polar(root, z.imag()) * (root * scale) * root * root;
    return {result.real(), z.imag() == 0 ? z.imag() : result.imag()};
}

template <class R> __device__ complex<R> exp(complex<R> z) {
    if (z.real() > safe_exponent<R>) return large_exp(z, R(1));
    if (::isinf(z.real()) && !::isfinite(z.imag())) return {0, ::copysign(R(0), z.imag())};
    return gk::exp(z);
}

template <class R> __device__ complex<R> log(complex<R> z) {
    R larger = larger_part(z), real;
    if (larger > R(0.5) && larger < 2) { // The modulus would round to 1.
        R smaller = ::fabs(z.real()) < ::fabs(z.imag()) ? z.real() : z.imag();
        real = isnan(z) ? R(NAN) : ::log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2;
    } else if (larger < nearly_subnormal<R>) {
        real = ::log(abs(z * lift<R>)) - R(lift_bits * M_LN2);
    } else if (larger > 1 / nearly_subnormal<R>) {
        real = ::log(abs(z * R(0.5))) + R(M_LN2);
    } else {
        real = ::log(abs(z));
    }
    return {real, arg(z)};
}

template <class R> __device__ complex<R> sqrt(complex<R> z) {
    bool lifted = larger_part(z) < nearly_subnormal<R>;
    return gk::sqrt(lifted ? z * lift<R> : z) * (lifted ? R(1) / (1 << lift_bits / 2) : R(1));
}

template <class R> __device__ complex<R> sinh(complex<R> z) {
    R x = z.real(), y = z.imag();
    if (::fabs(x) > safe_exponent<R>) {
        complex<R> half = large_exp(complex<R>(::fabs(x), y), R(0.5));
        return {x < 0 && ::isfinite(y) ? -half.real() : half.real(), half.imag()};
    }
    complex<R> plain = gk::sinh(z);
    return {x == 0 && !::isfinite(y) ? x : plain.real(), y == 0 ? y : plain.imag()};
}

template <class R> __device__ complex<R> cosh(complex<R> z) {
    R x = z.real(), y = z.imag();
    if (::fabs(x) > safe_exponent<R>) return large_exp(x < 0 ? -z : z, R(0.5));
    complex<R> plain = gk::cosh(z);
    return {plain.real(), (x == 0 || y == 0) && ::isnan(plain.imag()) ? R(0) : plain.imag()};
}

template <class R> __device__ complex<R> tanh(complex<R> z) {
    R x = z.real(), y = z.imag();
    if (::isinf(x) && !::isfinite(y)) return {::copysign(R(1), x), ::copysign(R(0), y)};
    complex<R> plain = gk::tanh(z);
    return {x == 0 ? x : plain.real(), y == 0 ? y : plain.imag()};
}

template <class R> __device__ complex<R> sin(complex<R> z) {
    return over_i(edges::sinh(times_i(z)));
}
template <class R> __device__ complex<R> cos(complex<R> z) { return edges::cosh(times_i(z)); }
template <class R> __device__ complex<R> tan(complex<R> z) {
    return over_i(edges::tanh(times_i(z)));
}

template <class R> __device__ complex<R> pow(complex<R> z, complex<R> power) {
    bool is_real = power.imag() == 0;
    bool is_multiplied = is_real && ::fabs(power.real()) < 100 && power.real() == int(power.real());
    if (is_multiplied || z == 0) return gk::pow(z, power);
    complex<R> logarithm = edges::log(z);
    return edges::exp(is_real ? power.real() * logarithm : power * logarithm);
}

} // namespace gk::edges
