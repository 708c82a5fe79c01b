// Errors over the tolerances, from one component to a norm. None of it branches, so that a thread's
// components overlap.
#pragma once

#include "../math/maps.cuh"

namespace gk::ode {

// The sum and the largest of some squares, and where that one is. NaN counts as the largest.
struct alignas(16) Tally {
    double sum;
    unsigned long long largest; // the square's upper half, above the complement of its index

    __device__ __forceinline__ void add(double square, int index) {
        constexpr unsigned not_a_number = 0x7ff80000;
        unsigned long long upper = ::min(unsigned(__double2hiint(square)), not_a_number);
        sum += square;
        largest = ::max(largest, upper << 32 | ~unsigned(index));
    }
    __device__ double peak() const { return __hiloint2double(int(largest >> 32), 0); }
    __device__ int index() const { return int(~unsigned(largest)); }
    __device__ bool has_nan() const { return sum != sum; }
};

__device__ __forceinline__ Tally merge(Tally a, Tally b) {
    return {a.sum + b.sum, ::max(a.largest, b.largest)};
}

// Of a sum of squares and their peak, either of which may be NaN only if both are.
__device__ __forceinline__ double squared_norm(double sum, double peak) {
    if constexpr (share_of_peak == 0) return sum * (share_of_mean / size);
    if constexpr (share_of_mean == 0) return peak * share_of_peak;
    double mean = sum * (share_of_mean / size);
    return peak * share_of_peak > mean ? peak * share_of_peak : mean;
}

__device__ __forceinline__ double squared_norm(Tally tally) {
    return squared_norm(tally.sum, tally.peak());
}

// The larger of |a| and |b|, or NaN if b is.
template <class R> __device__ __forceinline__ double larger_modulus(R a, R b) {
    return ::fabs(::fabs(a) > ::fabs(b) ? a : b);
}

template <class R> __device__ __forceinline__ double larger_modulus(complex<R> a, complex<R> b) {
    auto wide_a = cast<complex<double>>(a), wide_b = cast<complex<double>>(b);
    double unit = 1;
    if constexpr (is_same<R, double>) { // The squares could overflow, or vanish.
        auto exponent = [](double x) { return __double2hiint(x) & 0x7ff00000; };
        int top = ::max(::max(exponent(a.real()), exponent(a.imag())),
                        ::max(exponent(b.real()), exponent(b.imag())));
        top = ::min(top, 0x7fd00000);
        unit = __hiloint2double(top, 0);
        double inverse = __hiloint2double(0x7fe00000 - top, 0);
        wide_a *= inverse, wide_b *= inverse;
    }
    return unit * root(larger_modulus(norm(wide_a), norm(wide_b)) + 0x1p-1000);
}

constexpr bool scales_tolerances = is_implicit && size > 128; // see stillness.cuh

__device__ __forceinline__ double rtol_of(const Tolerances &given, int index) {
    return given.rtols ? given.rtols[index] * (scales_tolerances ? given.rtol : 1) : given.rtol;
}
__device__ __forceinline__ double atol_of(const Tolerances &given, int index) {
    return given.atols ? given.atols[index] * (scales_tolerances ? given.atol : 1) : given.atol;
}

// atol + rtol * max(|y0|, |y1|). The host keeps atol above 0.
__device__ __forceinline__ double error_scale(const Tolerances &given, int index, Number y0,
                                              Number y1) {
    const double rtol = rtol_of(given, index), atol = atol_of(given, index);
    return atol + rtol * larger_modulus(y0, y1);
}

// Its reciprocal, or NaN if y1 is not finite.
__device__ __forceinline__ double error_weight(const Tolerances &given, int index, Number y0,
                                               Number y1) {
    return reciprocal(error_scale(given, index, y0, y1));
}

// The same to 20 bits. So the upper halves of two doubles tell which is larger, and they compare
// faster as floats. Unlike the above, it does not tell whether y1 is finite.
template <class T>
__device__ __forceinline__ double rough_error_weight(const Tolerances &given, int index, T y0,
                                                     T y1) {
    if constexpr (is_same<T, double>) {
        auto upper = [](T y) { return ::fabs(__int_as_float(__double2hiint(y))); };
        y0 = y1 = __hiloint2double(__float_as_int(::fmaxf(upper(y0), upper(y1))), 0);
    }
    return rough_reciprocal(error_scale(given, index, y0, y1));
}

// The same where speed matters little, so that all such places share one copy.
__device__ __noinline__ inline double shared_error_weight(Tolerances given, int index, Number y0,
                                                          Number y1) {
    return error_weight(given, index, y0, y1);
}

constexpr double magnified = 0x1p300; // a factor for a weight, so that tiny squares do not vanish

__device__ __forceinline__ double weighted_square(Number error, double weight) {
    return norm(cast<Wide>(error) * weight);
}

} // namespace gk::ode
