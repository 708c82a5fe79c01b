// Counter-based random numbers: Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random
// numbers: as easy as 1, 2, 3" (2011).
#pragma once

#ifndef GK_HIDE_Random
namespace gk {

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
    __device__ void next_block() {
        unsigned a = unsigned(position), b = unsigned(position >> 32);
        unsigned c = unsigned(sequence), d = unsigned(sequence >> 32);
#pragma unroll
        for (unsigned turn = 0; turn < 10; ++turn) {
            const unsigned long long first = 0xD2511F53ull * a, second = 0xCD9E8D57ull * c;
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
        const float radius = sqrtf(-2 * logf(fmaf(float(bits32()), 0x1p-32f, 0x1p-33f)));
        // Between -pi and pi, the fast sine and cosine are right to 2^-21.
        const float angle = float(int(bits32())) * (3.14159265f * 0x1p-31f);
        spare_float = radius * __sinf(angle);
        return radius * __cosf(angle);
    }

    __device__ double draw_normal(double) {
        if (!(has_double = !has_double)) return spare_double;
        const double radius = ::sqrt(-2 * ::log(::fma(double(bits64()), 0x1p-64, 0x1p-65)));
        double sine, cosine;
        sincospi(double((long long)bits64()) * 0x1p-63, &sine, &cosine);
        spare_double = radius * sine;
        return radius * cosine;
    }

    unsigned long long seed, sequence, position;
    unsigned words[4] = {}, left = 0;
    bool has_float = false, has_double = false;
    float spare_float = 0;
    double spare_double = 0;
};

} // namespace gk
#endif
