// Filling arrays for gk.random. Each run of neighbouring elements has a sequence of its own.
#include "chunk.cuh"

#include <gpukern/random.cuh>

namespace gk {

template <class T> struct Uniform {
    __device__ static T draw(Random &random, T low, T width) {
        return ::fma(random.uniform<T>(), width, low);
    }
};

template <class T> struct Normal {
    __device__ static T draw(Random &random, T mean, T deviation) {
        return ::fma(random.normal<T>(), deviation, mean);
    }
};

template <class T> struct Integers {
    __device__ static T draw(Random &random, T lowest, T highest) {
        return T(uint64_t(lowest) + random.below(uint64_t(highest) - uint64_t(lowest) + 1));
    }
};

// In a graph, `launches` counts those so far, and each has its own stretch of the sequences.
__device__ inline uint64_t start_position(const uint64_t *launches) {
    return launches ? *launches << 16 : 0;
}

// A thread draws several runs at a time, which share the rounds' keys and other constants.
template <class Distribution, class T, int Width>
__global__ void __launch_bounds__(256)
    fill_randomly(T *out, long long size, T first, T second, uint64_t key, uint64_t sequence,
                  const uint64_t *launches) {
    using Whole = Vector<Width * sizeof(T)>;
    constexpr int parts = 4, per_warp = parts * 32 * Width; // So a warp's stores stay aligned.
    const uint64_t position = start_position(launches);
    const bool is_aligned = uint64_t(out) % sizeof(Whole) == 0;
    const long long part = (size + per_warp - 1) / per_warp * 32;
    for (long long run : grid_stride(part)) {
        T values[parts][Width];
#pragma unroll
        for (int k = 0; k < parts; ++k) {
            Random random(key, sequence + run + k * part, position);
#pragma unroll
            for (T &value : values[k]) value = Distribution::draw(random, first, second);
        }
        if (is_aligned && (run + (parts - 1) * part + 1) * Width <= size) {
#pragma unroll
            for (int k = 0; k < parts; ++k) {
                Whole whole;
                memcpy(&whole, values[k], sizeof whole);
                reinterpret_cast<Whole *>(out)[run + k * part] = whole;
            }
            continue;
        }
#pragma unroll
        for (int k = 0; k < parts * Width; ++k)
            if (const long long i = (run + k / Width * part) * Width + k % Width; i < size)
                out[i] = values[k / Width][k % Width];
    }
}

// Each element has its own parameters, the first of which it holds on entry.
template <class Distribution, class T, int Width>
__global__ void __launch_bounds__(256)
    fill_each_randomly(T *out, long long size, const T *seconds, uint64_t key, uint64_t sequence,
                       const uint64_t *launches) {
    const uint64_t position = start_position(launches);
    for (long long run : grid_stride((size + Width - 1) / Width)) {
        Random random(key, sequence + run, position);
        for (long long i = run * Width; i < min(size, (run + 1) * Width); ++i)
            out[i] = Distribution::draw(random, out[i], seconds[i]);
    }
}

} // namespace gk
