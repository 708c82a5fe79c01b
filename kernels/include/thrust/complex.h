// Stands in for Thrust's header, which needs the host's library. gk::complex<R> computes it. The
// type is one of its own, because Thrust's is aligned to its size and promotes mixed operands.
#pragma once

// Sources for PyCUDA include this inside extern "C".
extern "C++" {

#include "../gpukern/complex.cuh"

namespace thrust {

template <class R> struct alignas(2 * sizeof(R)) complex {
    using value_type = R;

    complex() = default;
    __device__ constexpr complex(R real, R imag = 0) : data{real, imag} {}
    template <class S>
    __device__ constexpr complex(const complex<S> &z) : data{R(z.real()), R(z.imag())} {}
    __device__ constexpr explicit complex(gk::complex<R> z) : data{z.real(), z.imag()} {}
    __device__ constexpr gk::complex<R> native() const { return {data[0], data[1]}; }

    __device__ constexpr R real() const { return data[0]; }
    __device__ constexpr R imag() const { return data[1]; }
    __device__ void real(R value) { data[0] = value; }
    __device__ void imag(R value) { data[1] = value; }
    __device__ R real() const volatile { return data[0]; }
    __device__ R imag() const volatile { return data[1]; }
    __device__ void real(R value) volatile { data[0] = value; }
    __device__ void imag(R value) volatile { data[1] = value; }

    template <class S> __device__ complex &operator+=(const S &x) { return *this = *this + x; }
    template <class S> __device__ complex &operator-=(const S &x) { return *this = *this - x; }
    template <class S> __device__ complex &operator*=(const S &x) { return *this = *this * x; }
    template <class S> __device__ complex &operator/=(const S &x) { return *this = *this / x; }

  private:
    R data[2]; // gpukern knows the type's alignment by this name.
};

template <class R> __device__ complex<R> operator+(const complex<R> &z) { return z; }
template <class R> __device__ complex<R> operator-(const complex<R> &z) {
    return {-z.real(), -z.imag()};
}

// So that `using namespace thrust` hides none of the functions of reals.
using ::abs, ::exp, ::log, ::log10, ::sqrt, ::pow, ::sin, ::cos, ::tan, ::sinh, ::cosh, ::tanh;
using ::asin, ::acos, ::atan, ::asinh, ::acosh, ::atanh;

// Neither may try a product, as if_number does: it would ask the operators below without end.
template <class T> using if_real = typename gk::detail::only_if<!__is_class(T)>::type;
template <class R, class S> using promoted = decltype(true ? R() : S());

// `result` is of a and b, in their common precision P.
#define GK_BINARY(name, Result, result)                                                            \
    template <class R, class S, class P = promoted<R, S>>                                          \
    __device__ Result name(const complex<R> &x, const complex<S> &y) {                             \
        gk::complex<P> a = complex<P>(x).native(), b = complex<P>(y).native();                     \
        return Result(result);                                                                     \
    }                                                                                              \
    template <class R, class S, if_real<S> = 0, class P = promoted<R, S>>                          \
    __device__ Result name(const complex<R> &x, const S &y) {                                      \
        gk::complex<P> a = complex<P>(x).native();                                                 \
        P b = y;                                                                                   \
        return Result(result);                                                                     \
    }                                                                                              \
    template <class R, class S, if_real<R> = 0, class P = promoted<R, S>>                          \
    __device__ Result name(const R &x, const complex<S> &y) {                                      \
        P a = x;                                                                                   \
        gk::complex<P> b = complex<P>(y).native();                                                 \
        return Result(result);                                                                     \
    }
#define GK_UNARY(name, Result)                                                                     \
    template <class R> __device__ Result name(const complex<R> &z) {                               \
        return Result(gk::name(z.native()));                                                       \
    }
// clang-format off
GK_BINARY(operator+, complex<P>, a + b) GK_BINARY(operator-, complex<P>, a - b)
GK_BINARY(operator*, complex<P>, a * b) GK_BINARY(operator/, complex<P>, a / b)
GK_BINARY(operator==, bool, a == b) GK_BINARY(operator!=, bool, a != b)
GK_BINARY(pow, complex<P>, gk::pow(a, gk::complex<P>(b)))
GK_UNARY(abs, R) GK_UNARY(arg, R) GK_UNARY(norm, R) GK_UNARY(conj, complex<R>)
GK_UNARY(exp, complex<R>) GK_UNARY(log, complex<R>) GK_UNARY(sqrt, complex<R>)
GK_UNARY(sin, complex<R>) GK_UNARY(cos, complex<R>) GK_UNARY(tan, complex<R>)
GK_UNARY(sinh, complex<R>) GK_UNARY(cosh, complex<R>) GK_UNARY(tanh, complex<R>)
#undef GK_BINARY
#undef GK_UNARY

template <class R> __device__ complex<R> log10(const complex<R> &z) { return log(z) * R(M_LOG10E); }
// clang-format on

template <class R, class S = R> __device__ auto polar(const R &modulus, const S &angle = 0) {
    auto z = gk::polar(modulus, angle);
    return complex<decltype(z.real())>(z);
}

template <class R> __device__ complex<R> proj(const complex<R> &z) {
    return gk::isinf(z.native()) ? complex<R>(INFINITY, ::copysign(R(0), z.imag())) : z;
}

// Kahan's forms of the inverse functions, which do not cancel and keep the sides of the cuts.
template <class R> __device__ complex<R> asin(const complex<R> &z) {
    complex<R> a = sqrt(complex<R>(1 - z.real(), -z.imag()));
    complex<R> b = sqrt(complex<R>(1 + z.real(), z.imag()));
    return {::atan2(z.real(), (a * b).real()), ::asinh((conj(a) * b).imag())};
}

template <class R> __device__ complex<R> acos(const complex<R> &z) {
    complex<R> a = sqrt(complex<R>(1 - z.real(), -z.imag()));
    complex<R> b = sqrt(complex<R>(1 + z.real(), z.imag()));
    return {2 * ::atan2(a.real(), b.real()), ::asinh((conj(b) * a).imag())};
}

template <class R> __device__ complex<R> acosh(const complex<R> &z) {
    complex<R> angle = acos(z);
    return {::fabs(angle.imag()), ::copysign(angle.real(), z.imag())};
}

template <class R> __device__ complex<R> asinh(const complex<R> &z) {
    complex<R> turned = asin(complex<R>(-z.imag(), z.real()));
    return {turned.imag(), -turned.real()};
}

template <class R> __device__ complex<R> atanh(const complex<R> &z) {
    R x = ::fabs(z.real()), y = z.imag(), distance = ::hypot(1 - x, y);
    R ratio = 4 * (x / distance) / distance; // It overflows only right beside the pole.
    R real = ::isinf(ratio) ? ::log(2 / distance) / 2 : ::log1p(ratio) / 4;
    R scale = 1 / ::fmax(R(1), ::fmax(x, ::fabs(y))); // keeps the squares in range
    R imag = ::atan2(2 * (y * scale), (1 - x) * ((1 + x) * scale) - y * (y * scale)) / 2;
    return {::copysign(real, z.real()), imag};
}

template <class R> __device__ complex<R> atan(const complex<R> &z) {
    complex<R> turned = atanh(complex<R>(-z.imag(), z.real()));
    return {turned.imag(), -turned.real()};
}

} // namespace thrust
}
