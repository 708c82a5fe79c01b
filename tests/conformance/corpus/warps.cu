// Lanes that work together, in whole warps and in parts of them.
constexpr unsigned everyone = 0xffffffff;

__global__ void shuffle_every_way(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), value = in[i];
    for (int width = 2; width <= 32; width *= 2) {
        value += __shfl_up_sync(everyone, value, 1, width);
        value ^= __shfl_down_sync(everyone, value, width / 2, width) >> 1;
        value += __shfl_xor_sync(everyone, value, width - 1, width) * 3;
        value -= __shfl_sync(everyone, value, in[i] % 32, width) / 2;
    }
    out[i] = value;
}

__global__ void sum_doubles_by_shuffles(const double *in, double *out) {
    double sum = in[gk::thread_index()];
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(everyone, sum, distance);
    if (threadIdx.x % 32 == 0) out[gk::thread_index() / 32] = sum;
}

__global__ void compact_by_ballot(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), lane = threadIdx.x % 32;
    bool kept = in[i] % 3 == 0;
    unsigned keepers = __ballot_sync(everyone, kept);
    if (kept)
        out[i - lane + __popc(keepers & ((1U << lane) - 1))] =
            in[i] + __all_sync(keepers, in[i] > 1 << 28) + 2 * __any_sync(keepers, in[i] % 8 == 0);
}

__global__ void reduce_within_matches(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), peers = __match_any_sync(everyone, in[i] % 5);
    int agree;
    unsigned same = __match_all_sync(peers, (unsigned long long)(in[i] % 10) << 32, &agree);
    out[i] = __reduce_add_sync(peers, in[i]) + __reduce_min_sync(peers, (int)in[i]) +
             __reduce_max_sync(peers, in[i]) + __reduce_xor_sync(peers, in[i]) + same + !!agree;
}

// Since sm_70, lanes may meet from different branches.
__global__ void shuffle_across_branches(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), value = in[i];
    if (value % 2) {
        for (unsigned n = 0; n < in[i] % 7; n++) value = value * 5 + 1;
        out[i] = __shfl_xor_sync(everyone, value, 1) + 1;
    } else {
        out[i] = __shfl_xor_sync(everyone, ~value, 1) * 3;
    }
}

__global__ void drop_out_of_loop(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), value = in[i], members = everyone;
    for (unsigned round = 0;; round++) {
        bool stays = round < in[i] % 9;
        members = __ballot_sync(members, stays);
        if (!stays) break;
        value += __shfl_sync(members, value, __ffs(members) - 1);
    }
    out[i] = value;
}

__global__ void exchange_through_shared_memory(const unsigned *in, unsigned *out) {
    __shared__ unsigned values[128];
    unsigned i = threadIdx.x, value = in[gk::thread_index()];
    for (unsigned distance = 1; distance < 32; distance *= 2) {
        values[i] = value;
        __syncwarp();
        value = value * 3 + values[i ^ distance];
        __syncwarp();
    }
    out[gk::thread_index()] = value;
}

// The block's last warp is not full.
__global__ void vote_in_partial_warp(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), present = min(32, blockDim.x - threadIdx.x / 32 * 32);
    unsigned members = everyone >> (32 - present);
    out[i] = __ballot_sync(members, in[i] & 1) + __reduce_or_sync(members, 1 << in[i] % 32);
}

__global__ void reduce_with_the_prelude(const unsigned *in, unsigned *out) {
    auto add = [](unsigned a, unsigned b) { return a + b; };
    unsigned i = gk::thread_index();
    unsigned of_warp = gk::warp_reduce(in[i], add), of_block = gk::block_reduce(in[i], add);
    if (threadIdx.x % 32 == 0) out[i] = of_warp;
    if (threadIdx.x == 0) out[i + 1] = of_block;
}
