// curandom.rand: element i is output i of the SplitMix64 generator that starts from `seed`.
template <class T> __device__ T from_bits(uint64_t bits) { return T(bits >> 32); }
template <> __device__ float from_bits(uint64_t bits) { return float(bits >> 40) * 0x1p-24f; }
template <> __device__ double from_bits(uint64_t bits) { return double(bits >> 11) * 0x1p-53; }

// clang-format off
using Value = %(T)s;
// clang-format on

__global__ void fill_randomly(Value *values, uint64_t count, uint64_t seed) {
    for (auto i : gk::grid_stride(count)) {
        uint64_t bits = seed + (i + 1) * 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        values[i] = from_bits<Value>(bits ^ bits >> 31);
    }
}
