// Kernels of several test files. They share a module, since its header takes seconds to compile.
#include <cooperative_groups.h>

__global__ void meet(int absent) {
    if (blockIdx.x != absent) cooperative_groups::this_grid().sync();
}

__global__ void mirror(int *x, int *out, bool whole_grid) {
    auto sync = [=] { whole_grid ? cooperative_groups::this_grid().sync() : __syncthreads(); };
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 1; j < 4; j++) {
        x[i] = i * j;
        sync();
        out[i] += x[191 - i];
        sync();
    }
}

__global__ void reverse(int *x, int *scratch, int n) {
    for (auto i : gk::grid_stride(n)) scratch[i] = x[i];
    cooperative_groups::this_grid().sync();
    for (auto i : gk::grid_stride(n)) x[i] = scratch[n - 1 - i];
}

__global__ void flat(int *u, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(u + i, cooperative_groups::this_thread_block().thread_rank() < 2000);
}

__global__ void plane(int *u, int h, int w) {
    auto block = cooperative_groups::this_thread_block();
    int x = block.group_index().x * block.dim_threads().x + block.thread_index().x;
    int y = block.group_index().y * block.dim_threads().y + block.thread_index().y;
    if (x < w && y < h) ++u[y * w + x];
}
