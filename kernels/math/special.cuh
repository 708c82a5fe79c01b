// A function object gk::ufunc_NAME for each function of scipy.special that a trace can hold, as
// operations.cuh has for NumPy's. The arguments are float or double. At poles and infinities the
// results are SciPy's, which are not always C's.
#pragma once

#include <math.h>

namespace gk {
namespace special {

// The order is a whole number.
__device__ inline double bessel_j(int order, double x) {
    if (::isinf(x)) return NAN;
    int n = ::abs(order);
    double value = 1;
    if (::fabs(x) < 1e-8) { // CUDA 13.0's gives NaN near 0. One term of the series is exact there.
        for (int k = 1; k <= n && value != 0; ++k) value *= ::fabs(x) / (2 * k);
    } else {
        value = ::jn(n, ::fabs(x));
    }
    return n % 2 && (order < 0) != (x < 0) ? -value : value;
}

__device__ inline double bessel_y(int order, double x) {
    if (::isinf(x)) return NAN;
    double value = x == 0 ? -HUGE_VAL : ::yn(::abs(order), x); // CUDA 13.0's is +inf at -0.
    return order < 0 && order % 2 ? -value : value;
}

// The order is 0 or 1.
__device__ inline double bessel_i(int order, double x) {
    if (::isinf(x)) return NAN;
    return order ? ::cyl_bessel_i1(x) : ::cyl_bessel_i0(x);
}

__device__ inline double digamma(double x) {
    if (x == 0) return ::copysign(HUGE_VAL, -x);
    double sum = 0;
    if (x < 0) {
        if (x == ::floor(x)) return NAN;
        sum = -M_PI * ::cospi(x) / ::sinpi(x);
        x = 1 - x;
    }
    // From 12 on, the first term that the asymptotic series leaves out is under 1e-16.
    for (; x < 12; x += 1) sum -= 1 / x;
    double z = 1 / (x * x);
    double tail = 1.0 / 240 - z * (1.0 / 132 - z * (691.0 / 32760));
    double series = z * (1.0 / 12 - z * (1.0 / 120 - z * (1.0 / 252 - z * tail)));
    return sum + ::log(x) - 0.5 / x - series;
}

} // namespace special

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GK_UNARY(name, result)                                                                     \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ T operator()(T x) const { return T(result); }                \
    };
#define GK_OF_ORDER(name, function)                                                                \
    struct ufunc_##name {                                                                          \
        template <class N, class T> __device__ T operator()(N order, T x) const {                  \
            return T(special::function(int(order), x));                                            \
        }                                                                                          \
    };
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
GK_UNARY(erf, ::erf(x))
GK_UNARY(erfc, ::erfc(x))
GK_UNARY(erfcx, ::erfcx(double(x)))
GK_UNARY(erfinv, ::erfinv(double(x)))
GK_UNARY(erfcinv, ::erfcinv(double(x)))
GK_UNARY(ndtr, ::normcdf(double(x)))
GK_UNARY(ndtri, ::normcdfinv(double(x)))

GK_UNARY(gamma, ::tgamma(double(x)))
GK_UNARY(gammaln, ::isinf(x) ? x : ::lgamma(double(x)))
GK_UNARY(psi, special::digamma(x))

GK_UNARY(j0, ::isinf(x) ? NAN : ::j0(double(x)))
GK_UNARY(j1, ::isinf(x) ? NAN : ::j1(double(x)))
GK_UNARY(y0, ::isinf(x) ? NAN : ::y0(double(x)))
GK_UNARY(y1, ::isinf(x) ? NAN : ::y1(double(x)))
GK_OF_ORDER(jv, bessel_j)
GK_OF_ORDER(yv, bessel_y)
GK_OF_ORDER(iv, bessel_i)
// clang-format on

#undef GK_UNARY
#undef GK_OF_ORDER

} // namespace gk
