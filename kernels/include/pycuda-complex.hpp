// pycuda::complex<R>, computed by gk::complex<R>. It is a type of its own because sources rely on
// it starting as zero, on its members' names, and on volatile shared arrays of it.
#pragma once

// Sources include this inside extern "C".
extern "C++" {

#include <gpukern/complex.cuh>

namespace pycuda {

template <class R> struct complex {
    using value_type = R;
    R _M_re, _M_im;

    __device__ constexpr complex(R real = 0, R imag = 0) : _M_re(real), _M_im(imag) {}
    template <class S, typename gk::detail::only_if<(sizeof(S) <= sizeof(R))>::type = 0>
    __device__ constexpr complex(const volatile complex<S> &z) : _M_re(z._M_re), _M_im(z._M_im) {}
    template <class S, typename gk::detail::only_if<(sizeof(S) > sizeof(R))>::type = 0>
    __device__ constexpr explicit complex(const volatile complex<S> &z)
        : _M_re(R(z._M_re)), _M_im(R(z._M_im)) {}
    template <class S, typename gk::detail::only_if<(sizeof(S) < sizeof(R))>::type = 0>
    __device__ constexpr complex(const complex<S> &z) : _M_re(z._M_re), _M_im(z._M_im) {}
    template <class S, typename gk::detail::only_if<(sizeof(S) > sizeof(R))>::type = 0>
    __device__ constexpr explicit complex(const complex<S> &z)
        : _M_re(R(z._M_re)), _M_im(R(z._M_im)) {}
    __device__ constexpr explicit complex(gk::complex<R> z) : _M_re(z.real()), _M_im(z.imag()) {}
    __device__ constexpr gk::complex<R> native() const { return {_M_re, _M_im}; }

    // Templates, so that the type stays trivially copyable.
    template <class S> __device__ complex &operator=(const complex<S> &z) {
        return *this = complex(z);
    }
    template <class S> __device__ void operator=(const volatile complex<S> &z) volatile {
        _M_re = R(z._M_re);
        _M_im = R(z._M_im);
    }
    template <class S> __device__ void operator=(const complex<S> &z) volatile {
        _M_re = R(z._M_re);
        _M_im = R(z._M_im);
    }
    template <class T, gk::detail::if_number<T> = 0> __device__ complex &operator=(T x) {
        return *this = complex(R(x));
    }
    template <class T, gk::detail::if_number<T> = 0> __device__ void operator=(T x) volatile {
        *this = complex(R(x));
    }

    __device__ constexpr R real() const { return _M_re; }
    __device__ constexpr R imag() const { return _M_im; }
    __device__ void real(R value) { _M_re = value; }
    __device__ void imag(R value) { _M_im = value; }

    // The friends are not templates, so any real scalar converts to R.
#define GK_ARITHMETIC(op)                                                                          \
    friend __device__ complex operator op(complex a, complex b) {                                  \
        return complex(a.native() op b.native());                                                  \
    }                                                                                              \
    friend __device__ complex operator op(complex a, R b) { return complex(a.native() op b); }     \
    friend __device__ complex operator op(R a, complex b) { return complex(a op b.native()); }     \
    template <class T> __device__ complex &operator op##=(const T &other) {                        \
        return *this = *this op other;                                                             \
    }
    GK_ARITHMETIC(+)
    GK_ARITHMETIC(-)
    GK_ARITHMETIC(*)
    GK_ARITHMETIC(/)
#undef GK_ARITHMETIC

    friend __device__ complex operator+(complex a) { return a; }
    friend __device__ complex operator-(complex a) { return {-a._M_re, -a._M_im}; }
    friend __device__ bool operator==(complex a, complex b) { return a.native() == b.native(); }
    friend __device__ bool operator!=(complex a, complex b) { return !(a == b); }
};

// So that `using namespace pycuda` hides none of the functions of reals.
using ::abs, ::exp, ::log, ::log10, ::sqrt, ::pow, ::sin, ::cos, ::tan, ::sinh, ::cosh, ::tanh;

#define GK_FORWARD(Result, name)                                                                   \
    template <class R> __device__ Result name(const complex<R> &z) {                               \
        return Result(gk::name(z.native()));                                                       \
    }
// clang-format off
GK_FORWARD(R, real) GK_FORWARD(R, imag) GK_FORWARD(R, abs) GK_FORWARD(R, arg) GK_FORWARD(R, norm)
GK_FORWARD(complex<R>, conj) GK_FORWARD(complex<R>, exp) GK_FORWARD(complex<R>, log)
GK_FORWARD(complex<R>, sqrt) GK_FORWARD(complex<R>, sin) GK_FORWARD(complex<R>, cos)
GK_FORWARD(complex<R>, tan) GK_FORWARD(complex<R>, sinh) GK_FORWARD(complex<R>, cosh)
GK_FORWARD(complex<R>, tanh)
#undef GK_FORWARD

template <class R> __device__ complex<R> log10(const complex<R> &z) { return log(z) * R(M_LOG10E); }
// clang-format on

template <class R> __device__ complex<R> polar(R modulus, R angle = 0) {
    return complex<R>(gk::polar(modulus, angle));
}

template <class R>
__device__ complex<R> pow(const complex<R> &z, typename gk::detail::same<complex<R>>::type power) {
    return complex<R>(gk::pow(z.native(), power.native()));
}

template <class T, class R, gk::detail::if_number<T> = 0>
__device__ complex<R> pow(T x, const complex<R> &power) {
    return pow(complex<R>(R(x)), power);
}

} // namespace pycuda
}
