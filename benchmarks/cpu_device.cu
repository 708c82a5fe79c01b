// Kernels for cpu_device.py. Those that are timed have at most one loop and no other branch, so the
// instructions that a thread executes can be counted from the PTX.

template <class T> __device__ void iterate(T *x, int steps) {
    T v = x[gk::thread_index()], y = 0;
#pragma unroll 1
    do y = (y * v + T(0.5)) * v + T(0.25);
    while (--steps);
    x[gk::thread_index()] = y;
}

extern "C" __global__ void iterate_float(float *x, int steps) { iterate(x, steps); }

extern "C" __global__ void iterate_double(double *x, int steps) { iterate(x, steps); }

extern "C" __global__ void xorshift(unsigned *x, int steps) {
    unsigned v = x[gk::thread_index()];
#pragma unroll 1
    do v ^= v << 13, v ^= v >> 17, v ^= v << 5;
    while (--steps);
    x[gk::thread_index()] = v;
}

extern "C" __global__ void twice_plus_one(float *x) {
    x[gk::thread_index()] = 2 * x[gk::thread_index()] + 1;
}

// The square of a matrix of 16 `steps` rows, in blocks of 16 by 16.
extern "C" __global__ void square(const float *a, float *result, int steps) {
    __shared__ float left[16][16], right[16][16];
    int x = int(threadIdx.x), y = int(threadIdx.y), n = 16 * steps, start = 0;
    int row = 16 * int(blockIdx.y) + y, column = 16 * int(blockIdx.x) + x;
    float sum = 0;
#pragma unroll 1
    do {
        left[y][x] = a[row * n + start + x];
        right[y][x] = a[(start + y) * n + column];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    } while ((start += 16) < n);
    result[row * n + column] = sum;
}

extern "C" __global__ void count_blocks(unsigned *count) {
    __shared__ volatile unsigned ones[4096];
    ones[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x == 0 && ones[blockDim.x - 1]) atomicInc(count, ~0U);
}
