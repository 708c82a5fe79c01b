// Reductions over a warp and over a block, and the usual operators for them.
#pragma once

#include "indexing.cuh"

namespace gk {

// Unlike fmax and fmin, these give NaN if either operand is NaN.
template <class T> __device__ constexpr T max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> __device__ constexpr T min(T a, T b) { return a < b || a != a ? a : b; }
template <class A, class B> __device__ constexpr auto max(A a, B b) -> decltype(a + b) {
    return gk::max(decltype(a + b)(a), decltype(a + b)(b));
}
template <class A, class B> __device__ constexpr auto min(A a, B b) -> decltype(a + b) {
    return gk::min(decltype(a + b)(a), decltype(a + b)(b));
}
template <class T> __device__ constexpr T plus(T a, T b) { return a + b; }

namespace detail {

template <class T> struct words { unsigned values[(sizeof(T) + 3) / 4]; };

template <class T, class Shuffle> __device__ T shuffle_words(T value, Shuffle shuffle) {
    words<T> pieces = {};
    memcpy(&pieces, &value, sizeof(T));
#pragma unroll
    for (unsigned &piece : pieces.values) piece = shuffle(piece);
    memcpy(&value, &pieces, sizeof(T));
    return value;
}

// The lanes of this thread's warp that exist: a block's last warp may be short.
__device__ inline unsigned warp_lanes() {
    return ::min(32u, block_size() - (index_in_block() & ~31u));
}

__device__ inline unsigned warp_mask() { return ~0u >> (32 - warp_lanes()); }

// Combines the values of the first `count` lanes, in order, into lane 0.
template <class T, class Operator>
__device__ T fold_lanes(T value, Operator combine, unsigned count, unsigned lane, unsigned mask) {
    bool is_tree = (count & (count - 1)) == 0; // Then no lane past `count` reaches lane 0.
#pragma unroll
    for (unsigned distance = 1; distance < 32 && distance < count; distance *= 2) {
        T other = shuffle_words(
            value, [=](unsigned piece) { return __shfl_down_sync(mask, piece, distance); });
        if (is_tree || lane + distance < count) value = combine(value, other);
    }
    return value;
}

// The same for the first `count` threads of a block. Another barrier must come before the next
// call. `mask` is the warp's; a constant one makes the shuffles cheaper.
template <class T, class Operator>
__device__ T fold_threads(T value, Operator combine, unsigned count, unsigned thread,
                          unsigned mask) {
    __shared__ words<T> partials[32];
    unsigned lane = thread % 32, first = thread - lane, warps = (count + 31) / 32;
    unsigned lanes = count % 32 == 0 ? 32 : ::min(32u, count - first);
    if (first < count) value = fold_lanes(value, combine, lanes, lane, mask);
    if (warps == 1) return value;
    if (lane == 0) memcpy(&partials[thread / 32], &value, sizeof(T));
    __syncthreads();
    if (thread >= 32) return value;
    if (thread < warps) memcpy(&value, &partials[thread], sizeof(T));
    return fold_lanes(value, combine, warps, lane, mask);
}

// The same, but every thread gets the result, and no barrier is needed afterwards.
template <class T, class Operator>
__device__ T reduce_threads(T value, Operator combine, unsigned count, unsigned thread,
                            unsigned mask) {
    __shared__ words<T> result;
    value = fold_threads(value, combine, count, thread, mask);
    if (count <= 32) __syncthreads(); // Others may still be reading the last result.
    if (thread == 0) memcpy(&result, &value, sizeof(T));
    __syncthreads();
    memcpy(&value, &result, sizeof(T));
    return value;
}

} // namespace detail

// Every thread of the warp calls it, and gets the result. `combine` is associative: gk::max,
// gk::min, gk::plus or a lambda.
template <class T, class Operator = T (*)(T, T)>
__device__ T warp_reduce(T value, Operator combine) {
    using namespace detail;
    value = fold_lanes(value, combine, warp_lanes(), index_in_block() % 32, warp_mask());
    return shuffle_words(value, [](unsigned piece) { return __shfl_sync(warp_mask(), piece, 0); });
}

// The same for every thread of the block, whatever its size and shape. It may be called again at
// once, with no barrier in between.
template <class T, class Operator = T (*)(T, T)>
__device__ T block_reduce(T value, Operator combine) {
    using namespace detail;
    return reduce_threads(value, combine, block_size(), index_in_block(), warp_mask());
}

} // namespace gk
