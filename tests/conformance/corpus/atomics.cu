// Contention. No result depends on the order in which threads arrive.

__global__ void build_histogram(const unsigned *in, unsigned *out) {
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[in[gk::thread_index()] % 16], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

__global__ void update_integers(const unsigned *in, unsigned *out) {
    unsigned value = in[gk::thread_index()];
    atomicSub(out, value);
    atomicMax(out + 1, value);
    atomicMin((int *)out + 2, (int)value);
    atomicOr(out + 3, 1 << value % 29);
    atomicXor(out + 4, value);
    atomicInc(out + 5, 100);
    atomicDec(out + 6, 77);
    atomicAdd(out + 7, atomicAdd(out + 8, 1));
    atomicAdd((unsigned long long *)out + 5, (unsigned long long)value << 20);
    atomicMin((long long *)out + 6, (long long)(int)value * 1000);
    atomicAdd_system(out + 14, value);
    atomicAdd_block(out + 16 + blockIdx.x, value);
}

// The terms are small multiples of a quarter, so every partial sum is exact.
__global__ void add_floats(const unsigned *in, float *singles, double *doubles) {
    __shared__ float partial;
    unsigned value = in[gk::thread_index()];
    if (threadIdx.x == 0) partial = 0;
    __syncthreads();
    atomicAdd(&partial, value % 64 * 0.25f);
    atomicAdd(doubles + value % 4, (int)value * 0.25);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(singles, partial);
}

__global__ void multiply_by_swapping(const unsigned *in, unsigned *out) {
    unsigned value = in[gk::thread_index()], *product = out + value % 3, seen = 0, expected;
    do {
        expected = seen;
        seen = atomicCAS(product, expected, (expected + 1) * (value | 1) - 1);
    } while (seen != expected);
}

__device__ int lock;

// Lanes of one warp compete too, so the holder must run while its neighbours spin.
__global__ void count_under_spin_lock(const unsigned *in, unsigned *out) {
    unsigned value = in[gk::thread_index()];
    while (atomicCAS(&lock, 0, 1) != 0) {
    }
    __threadfence();
    out[value % 4] += value;
    __threadfence();
    atomicExch(&lock, 0);
}

__device__ unsigned finished_blocks;

__global__ void finish_in_last_block(const unsigned *in, unsigned *out) {
    __shared__ unsigned sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[gk::thread_index()]);
    __syncthreads();
    if (threadIdx.x != 0) return;
    out[1 + blockIdx.x] = sum;
    __threadfence();
    if (atomicInc(&finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
    __threadfence();
    for (unsigned block = 0; block < gridDim.x; block++) out[0] = out[0] * 3 + out[1 + block];
}

// Each warp waits for the one after it, against the order in which they are likely to start.
__global__ void pass_message_down(const unsigned *in, unsigned *out) {
    __shared__ volatile unsigned turn;
    __shared__ unsigned message;
    unsigned warp = threadIdx.x / 32;
    if (threadIdx.x == 0) turn = blockDim.x / 32 - 1, message = 0;
    __syncthreads();
    if (threadIdx.x % 32 != 0) return;
    while (turn != warp) __nanosleep(20);
    __threadfence_block();
    out[gk::thread_index()] = message = message * 7 + in[gk::thread_index()];
    __threadfence_block();
    turn = warp - 1;
}

// A block takes its place by ticket, so the block that it waits for has already started.
__global__ void chain_blocks(const unsigned *in, unsigned *out) {
    if (threadIdx.x != 0) return;
    unsigned *ready = out + 1, *sums = out + 2, place = atomicAdd(out, 1);
    while (atomicAdd(ready, 0) != place) {
    }
    __threadfence();
    sums[place + 1] = sums[place] * 3 + in[place];
    __threadfence();
    atomicAdd(ready, 1);
}
