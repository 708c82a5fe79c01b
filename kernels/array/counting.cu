// Searching sorted tables, and adding up values in bins.
#include "../math/elements.cuh"

namespace gk {

// NumPy's order, in which NaN comes last.
template <class T> __device__ bool sorts_before(T a, T b) { return a < b || (b != b && a == a); }

// How many entries come before the key; with `right`, equal ones too.
template <class T> __device__ long long search(const T *table, long long size, T key, bool right) {
    long long low = 0;
    for (long long high = size; low < high;) {
        const long long middle = (low + high) >> 1;
        if (right ? !sorts_before(key, table[middle]) : sorts_before(table[middle], key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

template <class T>
__global__ void search_sorted(const T *table, long long size, const T *keys, long long count,
                              bool right, long long *places) {
    for (long long i : grid_stride(count)) places[i] = search(table, size, keys[i], right);
}

// The last bin includes its right edge. It gives -1 for what is outside, or NaN.
template <class T> __device__ long long bin_of(T x, const T *edges, long long bins, float scale) {
    if (!(x >= edges[0] && x <= edges[bins])) return -1;
    // Even bins seldom need the search. Only the edges decide, so a poor guess does no harm.
    const float guess = (float(x) - float(edges[0])) * scale;
    const long long bin = guess >= 0 && guess < 0x1p62f ? min((long long)guess, bins - 1) : 0;
    return edges[bin] <= x && x < edges[bin + 1] ? bin : search(edges, bins, x, true) - 1;
}

template <class T> __device__ void add_atomically(T *total, T value) {
#if __CUDA_ARCH__ < 600
    if constexpr (is_same<T, double>) {
        auto *bits = reinterpret_cast<unsigned long long *>(total);
        for (unsigned long long seen = *bits, old = ~seen; seen != old;) {
            old = seen;
            seen = atomicCAS(bits, old,
                             (unsigned long long)__double_as_longlong(
                                 __longlong_as_double((long long)old) + value));
        }
    } else
#endif
        atomicAdd(total, value);
}

template <class Total, bool Weighted> struct InBlock { using Type = Total; };
// Shared memory adds 32 bits far more quickly.
template <class Total> struct InBlock<Total, false> { using Type = unsigned; };

// Adds each value's weight, or 1, to its bin. Without edges the value is the bin. If `in_block`,
// each block has bins of its own in shared memory first.
template <class Value, class Edge, class Total, bool Weighted>
__global__ void __launch_bounds__(256)
    tally(const void *values, long long count, const Edge *edges, const Total *weights,
          Total *totals, long long bins, bool in_block) {
    using Own = typename InBlock<Total, Weighted>::Type;
    extern __shared__ unsigned long long room[];
    Own *own = reinterpret_cast<Own *>(room);
    const unsigned own_bins = in_block ? unsigned(bins) : 0;
    // Where the sum starts from -0.0, adding to it changes no sign.
    for (unsigned bin = threadIdx.x; bin < own_bins; bin += blockDim.x) own[bin] = -Own(0);
    __syncthreads();
    const float scale = edges ? float(bins) / (float(edges[bins]) - float(edges[0])) : 0;
    for (long long i : grid_stride(count)) {
        const Edge value = cast<Edge>(static_cast<const Value *>(values)[i]);
        const long long bin = edges ? bin_of(value, edges, bins, scale) : (long long)value;
        if (bin < 0 || bin >= bins) continue;
        const Own weight = Weighted ? Own(weights[i]) : Own(1);
        if (in_block)
            add_atomically(&own[bin], weight);
        else
            add_atomically(&totals[bin], Total(weight));
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < own_bins; bin += blockDim.x)
        if (Weighted || own[bin] != 0) add_atomically(&totals[bin], Total(own[bin]));
}

} // namespace gk
