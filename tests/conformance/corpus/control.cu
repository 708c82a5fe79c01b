// Divergence, and barriers.

__global__ void count_collatz_steps(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), steps = 0;
    for (unsigned long long n = in[i] % 100000 + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    out[i] = steps;
}

__global__ void leave_nested_loops(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), state = in[i];
    for (unsigned outer = 0; outer < in[i] % 11; outer++) {
        for (unsigned inner = 0; inner < 9; inner++) {
            state = state * 747796405 + 1;
            if (state >> 29 == 0) continue;
            if (state >> 28 == 3) break;
            if (state >> 26 == 33) goto finish;
            if (state >> 25 == 100) return;
            state ^= inner << outer;
        }
        state += outer;
    }
    state = ~state;
finish:
    out[i] = state;
}

__global__ void interpret_program(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), a = in[i], b = i;
    for (unsigned step = 0; step < 40; step++) {
        switch (in[(i + step) % 256] % 13) {
        case 0: a += b; break;
        case 1: b ^= a >> 3; break;
        case 2: a *= 9; [[fallthrough]];
        case 3: b -= a; break;
        case 4: a = a / (b | 1); break;
        case 5: step += a % 3; break;
        case 6: b = (int)b % 1000; break;
        case 7: a = (signed char)a * (short)b; break;
        case 8: a = min((int)a, (int)b); continue;
        case 9:
            while (b % 4) b = b / 2 + a % 2 * 4;
            break;
        case 11: b = b << a % 32 | 1; break;
        default: a = ~a;
        }
        a++;
    }
    out[i] = a ^ b;
}

__global__ void sort_bitonic(const unsigned *in, unsigned *out) {
    __shared__ unsigned values[128];
    unsigned i = threadIdx.x;
    values[i] = in[gk::thread_index()];
    for (unsigned run = 2; run <= 128; run *= 2) {
        for (unsigned distance = run / 2; distance > 0; distance /= 2) {
            __syncthreads();
            unsigned partner = i ^ distance;
            if (partner > i && (values[i] > values[partner]) == !(i & run)) {
                unsigned kept = values[i];
                values[i] = values[partner];
                values[partner] = kept;
            }
        }
    }
    __syncthreads();
    out[gk::thread_index()] = values[i];
}

__global__ void scan_largest_block(const unsigned *in, unsigned *out) {
    __shared__ unsigned sums[2][1024];
    unsigned i = threadIdx.x, side = 0;
    sums[0][i] = in[i % 256] + i;
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2, side ^= 1) {
        __syncthreads();
        sums[side ^ 1][i] = sums[side][i] + (i >= distance ? sums[side][i - distance] : 0);
    }
    out[i] = sums[side][i];
}

__global__ void vote_at_barriers(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), value = in[i], history = 0;
    while (__syncthreads_or(value > 1000)) {
        history = history * 3 + __syncthreads_count(value & 1) + __syncthreads_and(value > 5000);
        value /= 2 + i % 3;
    }
    out[i] = history;
}

// A barrier does not wait for threads that have exited.
__global__ void exit_before_barrier(const unsigned *in, unsigned *out) {
    __shared__ unsigned values[64];
    if (threadIdx.x >= 64) return;
    values[threadIdx.x] = in[gk::thread_index()];
    __syncthreads();
    out[gk::thread_index()] = values[63 - threadIdx.x];
}

// The first warp produces and the second consumes, with a named barrier for each direction.
__global__ void hand_over_between_warps(const unsigned *in, unsigned *out) {
    __shared__ unsigned buffer[32];
    unsigned lane = threadIdx.x % 32;
    for (unsigned round = 0; round < 8; round++) {
        if (threadIdx.x < 32) {
            buffer[lane] = in[round * 32 + lane];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[round * 32 + lane] = buffer[31 - lane] + round;
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}
