// What a reduction makes of the elements at one position, before it folds them: a function object.
#pragma once

#include "elements.cuh"

namespace gk {

template <class T> __device__ double squared_modulus(T x) {
    if constexpr (is_same<T, Absent>)
        return 0;
    else
        return norm(cast<complex<double>>(x));
}

// Whether a number is far enough from underflow and overflow for the plain formulas.
__device__ inline bool is_moderate(double x) { return x > 0x1p-900 && x < 0x1p900; }

template <class T> __device__ double modulus(T x) {
    if constexpr (is_same<T, Absent>) {
        return 0;
    } else if constexpr (is_complex<T>) {
        double square = squared_modulus(x);
        return is_moderate(square) ? ::sqrt(square) : abs(cast<complex<double>>(x));
    } else {
        return ::fabs(cast<double>(x));
    }
}

// `Through` is the dtype= of a sum, which its elements are cast to first.
template <class T, class Through = T> struct As {
    template <class X> __device__ T operator()(X x) const { return cast<T>(cast<Through>(x)); }
    template <class X> __device__ Indexed<T> operator()(X x, FlatIndex index) const {
        return {index.value, cast<T>(x)};
    }
};

struct Modulus {
    template <class X> __device__ double operator()(X x) const { return modulus(x); }
};

template <class T, bool Conjugate> struct Times {
    template <class A, class B> __device__ T operator()(A a, B b) const {
        return (Conjugate ? conj(cast<T>(a)) : cast<T>(a)) * cast<T>(b);
    }
};

// |a - b|, subtracted as T. Integers give their exact distance instead of wrapping.
template <class T> struct Distance {
    template <class A> __device__ auto operator()(A a, Absent) const { return (*this)(a, T(0)); }

    template <class A, class B> __device__ auto operator()(A a, B b) const {
        T x = cast<T>(a), y = cast<T>(b);
        if constexpr (is_complex<T>)
            return modulus(x - y);
        else if constexpr (is_floating<T>)
            return ::fabs(x - y);
        else
            return uint64_t(gk::max(x, y)) - uint64_t(gk::min(x, y));
    }
};

// |error| / (atol + rtol * max(|y0|, |y1|)), for any magnitudes. It is the rare case, and is kept
// out of line so that the usual one stays short.
template <class E, class Y0, class Y1>
__device__ __noinline__ double error_ratio(E error, Y0 y0, Y1 y1, double rtol, double atol) {
    double scale = atol + rtol * gk::max(modulus(y0), modulus(y1)), size = modulus(error);
    if (!(scale < INFINITY)) return NAN; // An infinite state would otherwise excuse any error.
    return size == 0 ? 0 : size / scale;
}

// The hardware's estimate, good to 20 bits.
__device__ __forceinline__ double rough_reciprocal(double x) {
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
    return x;
}

// Such estimates, refined to double precision. For moderate numbers they equal /
// and sqrt but for rounding, without the branches that keep elements from overlapping.
__device__ __forceinline__ double reciprocal(double x) {
    double estimate = rough_reciprocal(x), residual = 1 - x * estimate;
    return estimate + estimate * (residual + residual * residual);
}

__device__ __forceinline__ double root(double x) {
    double inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x));
    double estimate = x * inverse, residual = 1 - estimate * inverse;
    return estimate + estimate * residual * (0.5 + 0.375 * residual);
}

// The denominator of error_ratio. It is right if it is a moderate scale.
template <class Y0, class Y1>
__device__ __forceinline__ double quick_scale(Y0 y0, Y1 y1, double rtol, double atol) {
    if constexpr (is_complex<Y0> || is_complex<Y1>)
        return atol + rtol * root(gk::max(squared_modulus(y0), squared_modulus(y1)) + 0x1p-1000);
    else
        return atol + rtol * gk::max(modulus(y0), modulus(y1));
}

__device__ inline bool is_moderate_scale(double x) { return x > 0x1p-300 && x < 0x1p300; }

// error_ratio or, for a sum of squares, a complex number with that modulus. An absent tolerance is
// the scalar one.
template <bool TakeModulus> struct ErrorRatio {
    double scalars[2]; // rtol and atol

    template <class T> __device__ static double tolerance(T element, double scalar) {
        if constexpr (is_same<T, Absent>)
            return scalar;
        else
            return cast<double>(element) >= 0 ? cast<double>(element) : NAN;
    }

    template <class E, class Y0, class Y1, class R, class A>
    __device__ auto operator()(E error, Y0 y0, Y1 y1, R rtols, A atols) const {
        double rtol = tolerance(rtols, scalars[0]), atol = tolerance(atols, scalars[1]);
        double scale = quick_scale(y0, y1, rtol, atol);
        auto ratio = [&] {
            if constexpr (TakeModulus || !is_complex<E>)
                return modulus(error) * reciprocal(scale);
            else
                return cast<complex<double>>(error) * reciprocal(scale);
        }();
        if (!is_moderate_scale(scale)) ratio = error_ratio(error, y0, y1, rtol, atol);
        return ratio;
    }
};

} // namespace gk
