// What a reduction makes of the elements at one position, before it folds them.
#pragma once

#include "elements.cuh"

namespace gk {

// The type of an operand that the caller left out.
struct Absent {};

// An operand that is in no memory: its "address" is the element's index in C order.
struct FlatIndex {
    long long value;
};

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

template <class A, class B> __device__ double larger_modulus(A a, B b) {
    if constexpr (is_complex<A> || is_complex<B>) {
        double square = gk::max(squared_modulus(a), squared_modulus(b));
        if (is_moderate(square)) return ::sqrt(square);
    }
    return gk::max(modulus(a), modulus(b));
}

template <class T> struct As {
    template <class X> __device__ static T map(const double *, X x) { return cast<T>(x); }
    template <class X> __device__ static Indexed<T> map(const double *, X x, FlatIndex index) {
        return {index.value, cast<T>(x)};
    }
};

struct Modulus {
    template <class X> __device__ static double map(const double *, X x) { return modulus(x); }
};

template <class T, bool Conjugate> struct Times {
    template <class A, class B> __device__ static T map(const double *, A a, B b) {
        return (Conjugate ? conj(cast<T>(a)) : cast<T>(a)) * cast<T>(b);
    }
};

// |a - b|, subtracted as T. Integers give their exact distance instead of wrapping.
template <class T> struct Distance {
    template <class A> __device__ static auto map(const double *scalars, A a, Absent) {
        return map(scalars, a, T(0));
    }

    template <class A, class B> __device__ static auto map(const double *, A a, B b) {
        T x = cast<T>(a), y = cast<T>(b);
        if constexpr (is_complex<T>)
            return modulus(x - y);
        else if constexpr (is_floating<T>)
            return ::fabs(x - y);
        else
            return uint64_t(gk::max(x, y)) - uint64_t(gk::min(x, y));
    }
};

// error / (atol + rtol * max(|y0|, |y1|)), or its modulus. An absent tolerance is the scalar one.
template <bool TakeModulus> struct ErrorRatio {
    template <class T> __device__ static double tolerance(T element, double scalar) {
        if constexpr (is_same<T, Absent>)
            return scalar;
        else
            return cast<double>(element) >= 0 ? cast<double>(element) : NAN;
    }

    template <class E, class Y0, class Y1, class R, class A>
    __device__ static auto map(const double *scalars, E error, Y0 y0, Y1 y1, R rtol, A atol) {
        double scale =
            tolerance(atol, scalars[1]) + tolerance(rtol, scalars[0]) * larger_modulus(y0, y1);
        if constexpr (TakeModulus || !is_complex<E>) {
            return divide(modulus(error), scale);
        } else { // A sum of squares needs no root here, and one division serves both parts.
            auto wide = cast<complex<double>>(error);
            if (is_moderate(scale)) return wide * (1 / scale);
            return complex<double>(divide(wide.real(), scale), divide(wide.imag(), scale));
        }
    }

    __device__ static double divide(double error, double scale) {
        if (!(scale < INFINITY)) return NAN; // An infinite state would otherwise excuse any error.
        return error == 0 ? 0 : error / scale;
    }
};

} // namespace gk
