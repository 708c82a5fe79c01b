// Counter-based random numbers: Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random
// numbers: as easy as 1, 2, 3" (2011).
#pragma once

#ifndef GK_HIDE_Random
namespace gk {

// What Box and Muller's method needs, from series that are right but for rounding. The library's
// functions allow for any argument, and take twice as long.
namespace detail::box_muller {

// -2 log(m 2^exponent), for m near 1. With s = (m - 1) / (m + 1), log(m) = 2 (s + s^3 / 3 + ...).
template <int Terms, class T> __device__ __forceinline__ T squared_radius(T s, int exponent) {
    T series = T(-4.0 / (2 * Terms - 1));
#pragma unroll
    for (int k = Terms - 2; k >= 0; --k) series = series * (s * s) + T(-4.0 / (2 * k + 1));
    return T(exponent) * T(-2 * 0.6931471805599453) + s * series;
}

// The square root of -2 log(x), for 2^-65 <= x <= 1.
__device__ __forceinline__ float radius(float x) {
    const int exponent = (__float_as_int(x) - __float_as_int(0.70710678f)) >> 23;
    const float m = __int_as_float(__float_as_int(x) - exponent * (1 << 23));
    float estimate = m + 1;
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(estimate));
    float result = squared_radius<4>((m - 1) * estimate, exponent);
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(result));
    return result;
}

// The hardware's estimates have 20 bits, which one cubic step makes 60.
__device__ __forceinline__ double radius(double x) {
    const int exponent = (__double2hiint(x) - __double2hiint(0.70710678)) >> 20;
    const double m = __hiloint2double(__double2hiint(x) - exponent * (1 << 20), __double2loint(x));
    double estimate = m + 1;
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(estimate));
    double miss = 1 - (m + 1) * estimate;
    const double s = (m - 1) * (estimate + estimate * (miss + miss * miss));
    const double square = squared_radius<10>(s, exponent);
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(square + 0x1p-200)); // It may be 0.
    const double root = square * estimate;
    miss = 1 - root * estimate;
    return root + root * miss * (0.5 + 0.375 * miss);
}

// 1 / First! - square / (First + 2)! + square^2 / (First + 4)! ...
template <int First> __device__ __forceinline__ double alternating(double square) {
    double factorial = 1;
#pragma unroll
    for (int k = 2; k <= First; ++k) factorial *= k;
    if constexpr (First >= 15)
        return 1 / factorial;
    else
        return 1 / factorial - square * alternating<First + 2>(square);
}

// The point at that radius, and at the angle 2 pi turns / 2^64.
__device__ __forceinline__ double2 point(double radius, unsigned long long turns) {
    const unsigned quadrant = (unsigned(turns >> 32) + (1u << 29)) >> 30;
    const double rest = double((long long)(turns << 2)) * (3.141592653589793 * 0x1p-65);
    const double cosine = alternating<0>(rest * rest), sine = rest * alternating<1>(rest * rest);
    if (quadrant & 2) radius = -radius;
    return {radius * (quadrant & 1 ? -sine : cosine), radius * (quadrant & 1 ? cosine : sine)};
}

} // namespace detail::box_muller

// One of a seed's 2^64 independent sequences. What it gives depends only on the constructor's
// arguments, so number the sequences by the work, such as the particle, and not by the thread.
class Random {
  public:
    // It starts `position` blocks of 128 bits into the sequence.
    __device__ Random(unsigned long long seed, unsigned long long sequence,
                      unsigned long long position = 0)
        : seed(seed), sequence(sequence), position(position) {}

    __device__ unsigned bits32() {
        if (left == 0) next_block();
        const unsigned word = words[0];
        words[0] = words[1], words[1] = words[2], words[2] = words[3], --left; // Stay in registers.
        return word;
    }

    __device__ unsigned long long bits64() {
        const unsigned low = bits32();
        return (unsigned long long)bits32() << 32 | low;
    }

    // From 0 to count - 1, each as likely. It has the count's type, so `below(3) - 1` can be -1.
    template <class T> __device__ auto below(T count) -> decltype(+count) {
        return draw_below(count);
    }

    // In [0, 1): a multiple of 2^-24 for float, and of 2^-53 for double.
    template <class T = double> __device__ T uniform() { return draw_uniform(T()); }

    // With mean 0 and variance 1. Box and Muller's method gives two, so every other call is free.
    template <class T = double> __device__ T normal() { return draw_normal(T()); }

  private:
    // In C++, the compiler would spend an addition on the factors' upper halves.
    __device__ static unsigned long long product(unsigned a, unsigned b) {
        unsigned long long result;
        asm("mul.wide.u32 %0, %1, %2;" : "=l"(result) : "r"(b), "r"(a));
        return result;
    }

    __device__ void next_block() {
        unsigned a = unsigned(position), b = unsigned(position >> 32);
        unsigned c = unsigned(sequence), d = unsigned(sequence >> 32);
#pragma unroll
        for (unsigned turn = 0; turn < 10; ++turn) {
            const unsigned long long first = product(0xD2511F53, a),
                                     second = product(0xCD9E8D57, c);
            a = unsigned(second >> 32) ^ b ^ (unsigned(seed) + turn * 0x9E3779B9);
            c = unsigned(first >> 32) ^ d ^ (unsigned(seed >> 32) + turn * 0xBB67AE85);
            b = unsigned(second), d = unsigned(first);
        }
        words[0] = a, words[1] = b, words[2] = c, words[3] = d, left = 4, ++position;
    }

    // By Lemire's rejection. A count of 0 stands for 2^64.
    __device__ unsigned long long draw_below(unsigned long long count) {
        while (count - 1 < 0xffffffff) {
            const unsigned narrow = unsigned(count);
            const unsigned long long scaled = (unsigned long long)bits32() * narrow;
            const unsigned fraction = unsigned(scaled);
            if (fraction >= narrow || fraction >= (0 - narrow) % narrow) return scaled >> 32;
        }
        while (true) {
            const unsigned long long bits = bits64(), fraction = bits * count;
            if (count == 0) return bits;
            if (fraction >= count || fraction >= (0 - count) % count)
                return __umul64hi(bits, count);
        }
    }

    __device__ float draw_uniform(float) { return float(bits32() >> 8) * 0x1p-24f; }
    __device__ double draw_uniform(double) { return double(bits64() >> 11) * 0x1p-53; }

    __device__ float draw_normal(float) {
        if (!(has_float = !has_float)) return spare_float;
        const float radius = detail::box_muller::radius(fmaf(float(bits32()), 0x1p-32f, 0x1p-33f));
        // Between -pi and pi, the fast sine and cosine are right to 2^-21.
        const float angle = float(int(bits32())) * (3.14159265f * 0x1p-31f);
        spare_float = radius * __sinf(angle);
        return radius * __cosf(angle);
    }

    __device__ double draw_normal(double) {
        if (!(has_double = !has_double)) return spare_double;
        const double radius = detail::box_muller::radius(::fma(double(bits64()), 0x1p-64, 0x1p-65));
        const double2 point = detail::box_muller::point(radius, bits64());
        spare_double = point.y;
        return point.x;
    }

    unsigned long long seed, sequence, position;
    unsigned words[4] = {}, left = 0;
    bool has_float = false, has_double = false;
    float spare_float = 0;
    double spare_double = 0;
};

} // namespace gk
#endif
