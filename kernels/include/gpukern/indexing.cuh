// Flat 64-bit indices, for grids and blocks of any shape.
#pragma once

namespace gk {

namespace detail {
__device__ inline unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline unsigned index_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// Serves as its own iterator.
struct strided_range {
    long long index, step, stop;
    __device__ strided_range begin() const { return *this; }
    __device__ strided_range end() const { return *this; }
    __device__ long long operator*() const { return index; }
    __device__ void operator++() { index += step; }
    __device__ bool operator!=(const strided_range &) const { return index < stop; }
};
} // namespace detail

// This thread's number among all the threads of the launch.
__device__ inline long long thread_index() {
    long long block = (long long)(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return block * detail::block_size() + detail::index_in_block();
}

// This thread's share of 0 to n - 1: for (auto i : gk::grid_stride(n)).
__device__ inline detail::strided_range grid_stride(long long n) {
    long long blocks = (long long)gridDim.x * gridDim.y * gridDim.z;
    return {thread_index(), blocks * detail::block_size(), n};
}

} // namespace gk
