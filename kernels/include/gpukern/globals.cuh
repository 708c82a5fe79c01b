// real, imag, conj and norm without gk::, so that norm(x) serves real and complex T alike.
//
// Sources often have their own. A function of theirs is a better match than these, whose argument
// needs a constructor. Anything else clashes, and gpukern then compiles again with GK_HIDE_real.
#pragma once

#include "complex.cuh"

namespace gk::fallback {

template <class A, class B> struct if_same {};
template <class T> struct if_same<T, T> { using type = int; };

template <class T> struct number {
    T value;
    template <class S, typename if_same<decltype(+S()), T>::type = 0>
    __device__ constexpr number(S x) : value(x) {}
};

} // namespace gk::fallback

#define GK_FALLBACK(T, name, result)                                                               \
    __device__ constexpr T name(gk::fallback::number<T> x) { return result; }
#define GK_GLOBAL(name, result)                                                                    \
    using gk::of_complex::name;                                                                    \
    GK_FALLBACK(float, name, result)                                                               \
    GK_FALLBACK(double, name, result)                                                              \
    GK_FALLBACK(int, name, result)                                                                 \
    GK_FALLBACK(unsigned, name, result)                                                            \
    GK_FALLBACK(long, name, result)                                                                \
    GK_FALLBACK(unsigned long, name, result)                                                       \
    GK_FALLBACK(long long, name, result)                                                           \
    GK_FALLBACK(unsigned long long, name, result)

#ifndef GK_HIDE_real
GK_GLOBAL(real, x.value)
#endif
#ifndef GK_HIDE_imag
GK_GLOBAL(imag, 0)
#endif
#ifndef GK_HIDE_conj
GK_GLOBAL(conj, x.value)
#endif
#ifndef GK_HIDE_norm
GK_GLOBAL(norm, (x.value * x.value))
#endif

#undef GK_GLOBAL
#undef GK_FALLBACK
