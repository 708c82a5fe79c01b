// Complex numbers with NumPy's layout and alignment.
#pragma once

#include "../math.h"

namespace gk {

template <class R> class complex;

namespace detail {
template <class T> struct same { using type = T; };
} // namespace detail

template <class R> class complex {
    R re, im;

  public:
    using value_type = R;

    complex() = default;
    __device__ constexpr complex(R real, R imag = 0) : re(real), im(imag) {}
    // Widening is implicit and narrowing is not, so mixed arithmetic takes the wider type.
    template <class S, typename detail::only_if<(sizeof(S) < sizeof(R))>::type = 0>
    __device__ constexpr complex(complex<S> z) : re(z.real()), im(z.imag()) {}
    template <class S, typename detail::only_if<(sizeof(S) > sizeof(R))>::type = 0>
    __device__ constexpr explicit complex(complex<S> z) : re(R(z.real())), im(R(z.imag())) {}
    template <class S> __device__ complex &operator=(complex<S> z) {
        re = R(z.real());
        im = R(z.imag());
        return *this;
    }

    __device__ constexpr R real() const { return re; }
    __device__ constexpr R imag() const { return im; }
    __device__ void real(R value) { re = value; }
    __device__ void imag(R value) { im = value; }

    template <class T> __device__ complex &operator+=(T other) { return *this = *this + other; }
    template <class T> __device__ complex &operator-=(T other) { return *this = *this - other; }
    template <class T> __device__ complex &operator*=(T other) { return *this = *this * other; }
    template <class T> __device__ complex &operator/=(T other) { return *this = *this / other; }

    // These are not templates, so any real scalar converts to R.
    using C = complex;
    friend __device__ constexpr C operator+(C a) { return a; }
    friend __device__ constexpr C operator-(C a) { return {-a.re, -a.im}; }
    friend __device__ constexpr C operator+(C a, C b) { return {a.re + b.re, a.im + b.im}; }
    friend __device__ constexpr C operator+(C a, R b) { return {a.re + b, a.im}; }
    friend __device__ constexpr C operator+(R a, C b) { return {a + b.re, b.im}; }
    friend __device__ constexpr C operator-(C a, C b) { return {a.re - b.re, a.im - b.im}; }
    friend __device__ constexpr C operator-(C a, R b) { return {a.re - b, a.im}; }
    friend __device__ constexpr C operator-(R a, C b) { return {a - b.re, -b.im}; }
    friend __device__ constexpr C operator*(C a, R b) { return {a.re * b, a.im * b}; }
    friend __device__ constexpr C operator*(R a, C b) { return {a * b.re, a * b.im}; }
    friend __device__ constexpr C operator*(C a, C b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    friend __device__ constexpr C operator/(C a, R b) { return {a.re / b, a.im / b}; }
    // Smith's method: dividing through by the larger part keeps |b|^2 from overflowing.
    friend __device__ C operator/(C a, C b) {
        if (b.im == 0) return a / b.re;
        if (::fabs(b.re) >= ::fabs(b.im)) {
            R ratio = b.im / b.re;
            return C(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio);
        }
        R ratio = b.re / b.im;
        return C(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im);
    }
    friend __device__ constexpr bool operator==(C a, C b) { return a.re == b.re && a.im == b.im; }
    friend __device__ constexpr bool operator==(C a, R b) { return a.re == b && a.im == 0; }
    friend __device__ constexpr bool operator==(R a, C b) { return b == a; }
    friend __device__ constexpr bool operator!=(C a, C b) { return !(a == b); }
    friend __device__ constexpr bool operator!=(C a, R b) { return !(a == b); }
    friend __device__ constexpr bool operator!=(R a, C b) { return !(a == b); }
};

// So that gk::exp(x) takes reals too.
using ::abs, ::exp, ::log, ::sqrt, ::pow, ::sin, ::cos, ::tan, ::sinh, ::cosh, ::tanh;
using ::isnan, ::isinf, ::isfinite;

template <class T, detail::if_number<T> = 0> __device__ constexpr T real(T x) { return x; }
template <class T, detail::if_number<T> = 0> __device__ constexpr T imag(T) { return 0; }
template <class T, detail::if_number<T> = 0> __device__ constexpr T conj(T x) { return x; }
template <class T, detail::if_number<T> = 0> __device__ constexpr T norm(T x) { return x * x; }

// These alone are also global: see globals.cuh.
namespace of_complex {
template <class R> __device__ constexpr R real(complex<R> z) { return z.real(); }
template <class R> __device__ constexpr R imag(complex<R> z) { return z.imag(); }
template <class R> __device__ constexpr complex<R> conj(complex<R> z) {
    return {z.real(), -z.imag()};
}
// The squared modulus, as in C++.
template <class R> __device__ constexpr R norm(complex<R> z) {
    return z.real() * z.real() + z.imag() * z.imag();
}
} // namespace of_complex
using of_complex::real, of_complex::imag, of_complex::conj, of_complex::norm;

template <class R> __device__ R abs(complex<R> z) { return ::hypot(z.real(), z.imag()); }
template <class R> __device__ R arg(complex<R> z) { return ::atan2(z.imag(), z.real()); }

template <class R> __device__ bool isnan(complex<R> z) { return z != z; }
template <class R> __device__ bool isinf(complex<R> z) {
    return ::isinf(z.real()) || ::isinf(z.imag());
}
template <class R> __device__ bool isfinite(complex<R> z) {
    return ::isfinite(z.real()) && ::isfinite(z.imag());
}

template <class R, class S> __device__ auto polar(R modulus, S angle) {
    decltype(modulus * angle * 1.0f) sine, cosine, turn = angle;
    ::sincos(turn, &sine, &cosine);
    return complex<decltype(sine)>(modulus * cosine, modulus * sine);
}

template <class R> __device__ complex<R> exp(complex<R> z) {
    R modulus = ::exp(z.real());
    return z.imag() == 0 ? complex<R>(modulus, z.imag()) : polar(modulus, z.imag());
}

template <class R> __device__ complex<R> log(complex<R> z) { return {::log(abs(z)), arg(z)}; }

template <class R> __device__ complex<R> sqrt(complex<R> z) {
    if (::isinf(z.imag())) return {R(INFINITY), z.imag()};
    if (z == 0) return {0, z.imag()};
    R scale = ::fabs(z.real()) > 1 || ::fabs(z.imag()) > 1 ? R(0.5) : R(2); // stays in range
    complex<R> scaled = z * (scale * scale);
    R larger = ::sqrt((abs(scaled) + ::fabs(scaled.real())) / 2) / scale;
    R smaller = z.imag() / (2 * larger);
    if (z.real() >= 0) return {larger, smaller};
    return {::fabs(smaller), ::copysign(larger, z.imag())};
}

template <class R>
__device__ complex<R> pow(complex<R> z, typename detail::same<complex<R>>::type power) {
    R real_power = power.real();
    // Small whole powers are multiplied out, which is exact where the result is representable.
    if (power.imag() == 0 && ::fabs(real_power) < 100 && real_power == int(real_power)) {
        complex<R> product = 1;
        for (int n = int(::fabs(real_power)); n; n >>= 1, z *= z)
            if (n & 1) product *= z;
        return real_power < 0 ? R(1) / product : product;
    }
    return z == 0 && real_power > 0 ? complex<R>(0) : exp(power * log(z));
}

template <class T, class R, detail::if_number<T> = 0>
__device__ complex<R> pow(T x, complex<R> power) {
    return pow(complex<R>(R(x)), power);
}

template <class R> __device__ complex<R> sinh(complex<R> z) {
    return {::sinh(z.real()) * ::cos(z.imag()), ::cosh(z.real()) * ::sin(z.imag())};
}

template <class R> __device__ complex<R> cosh(complex<R> z) {
    return {::cosh(z.real()) * ::cos(z.imag()), ::sinh(z.real()) * ::sin(z.imag())};
}

// The addition theorem, which does not overflow as sinh / cosh would.
template <class R> __device__ complex<R> tanh(complex<R> z) {
    R x = ::tanh(z.real()), y = ::tan(z.imag()), secant = 1 / ::cosh(z.real());
    return complex<R>(x * (1 + y * y), y * secant * secant) / (1 + x * x * y * y);
}

template <class R> __device__ complex<R> sin(complex<R> z) {
    complex<R> turned = sinh(complex<R>(-z.imag(), z.real()));
    return {turned.imag(), -turned.real()};
}

template <class R> __device__ complex<R> cos(complex<R> z) {
    return cosh(complex<R>(-z.imag(), z.real()));
}

template <class R> __device__ complex<R> tan(complex<R> z) {
    complex<R> turned = tanh(complex<R>(-z.imag(), z.real()));
    return {turned.imag(), -turned.real()};
}

} // namespace gk
