// A team is the threads that solve one member: one, a block of whole warps, or the grid. It has a
// barrier, and a `total`, which is a barrier too. That gives every thread the merge() of their
// values, so they take the same branches.
#pragma once

#include "direction.cuh"
#include "tally.cuh"

namespace gk::ode {

struct ThreadTeam {
    static constexpr int most_threads = 1, scratch_bytes = 0;
    static constexpr bool is_grid = false;
    __device__ explicit ThreadTeam(const Space &) {}
    __device__ static long long member() {
        return (long long)blockIdx.x * blockDim.x + threadIdx.x;
    }
    __device__ static int rank() { return 0; }
    __device__ static int count() { return 1; }
    __device__ void barrier() {}
    template <class T> __device__ T total(T value) { return value; }
};

// Each lane gets the total of the first Lanes, which is a power of 2. Any others must repeat those.
template <int Lanes, class T> __device__ __forceinline__ T total_of_lanes(T value) {
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2) {
        auto from_partner = [=](unsigned word) { return __shfl_xor_sync(~0u, word, distance); };
        value = merge(value, detail::shuffle_words(value, from_partner));
    }
    return value;
}

#if __CUDA_ARCH__ >= 800
// A warp finds a maximum in one instruction, which also compiles sooner.
template <int Lanes> __device__ __forceinline__ Tally total_of_lanes(Tally value) {
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2)
        value.sum += __shfl_xor_sync(~0u, value.sum, distance);
    const unsigned own = value.largest >> 32, upper = __reduce_max_sync(~0u, own);
    const unsigned lower = __reduce_max_sync(~0u, own == upper ? unsigned(value.largest) : 0);
    return {value.sum, (unsigned long long)upper << 32 | lower};
}
#endif

// The first half of a block's total. Each warp leaves its own in `partials`.
template <class T> __device__ __forceinline__ void pool_warps(T value, T *partials) {
    __syncwarp(); // Shuffles are slow while the lanes are apart.
    value = total_of_lanes<32>(value);
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
}

// The second half, for any warp that wants the total.
template <int Threads, class T> __device__ __forceinline__ T total_of_warps(const T *partials) {
    constexpr int warps = Threads / 32;
    constexpr int lanes = warps > 8 ? 16 : warps > 4 ? 8 : warps > 2 ? 4 : warps;
    static_assert(Threads % 32 == 0 && warps <= lanes);
    return total_of_lanes<lanes>(threadIdx.x % lanes < warps ? partials[threadIdx.x % lanes] : T());
}

// Every use shares one copy of this, which keeps compiles short. A warp may be one total ahead of
// another, so `turn` alternates.
template <int Threads, class T> __device__ __noinline__ T total_of_block(T value, unsigned turn) {
    if constexpr (Threads == 32) {
        __syncthreads();
        return total_of_lanes<32>(value);
    } else {
        __shared__ T partials[2][Threads / 32];
        pool_warps(value, partials[turn]);
        return total_of_warps<Threads>(partials[turn]);
    }
}

template <int Threads> class BlockTeam {
    unsigned turn = 0;

  public:
    static constexpr int threads = Threads, most_threads = Threads, scratch_bytes = 0;
    static constexpr bool is_grid = false;
    __device__ explicit BlockTeam(const Space &) {}
    __device__ static long long member() { return blockIdx.x; }
    __device__ static int rank() {
        __builtin_assume(threadIdx.x < Threads);
        return int(threadIdx.x);
    }
    __device__ static int count() { return Threads; }
    __device__ void barrier() { __syncthreads(); }
    template <class T> __device__ __forceinline__ T total(T value) {
        return total_of_block<Threads>(value, turn ^= 1);
    }
};

// For a block's first warp. Returns once the counter has reached `arrivals`, to which each block
// adds 1. All lanes poll: if one did, they would stay apart in spite of any __syncwarp(), and each
// shuffle would take ten times as long.
__device__ __forceinline__ void meet_blocks(unsigned *counter, unsigned arrivals) {
    if (threadIdx.x == 0)
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(counter) : "memory");
    __syncwarp();
    unsigned seen;
    do // NOLINT(bugprone-infinite-loop): it does not see that the asm writes `seen`
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
    while (int(seen - arrivals) < 0);
}

// One warp deals with the other blocks, which spares this one two barriers.
template <int Threads, int MostBlocks, class T>
__device__ __noinline__ T total_of_grid(T value, T *partials, unsigned *counter,
                                        unsigned arrivals) {
    __shared__ T of_warps[Threads / 32], of_all;
    pool_warps(value, of_warps);
    if (threadIdx.x < 32) {
        value = total_of_warps<Threads>(of_warps);
        if (threadIdx.x == 0) partials[blockIdx.x] = value;
        meet_blocks(counter, arrivals);
        value = {};
#pragma unroll 5
        for (unsigned first = 0; first < MostBlocks; first += 32) {
            const unsigned block = first + threadIdx.x;
            const T part = partials[block < gridDim.x ? block : 0]; // No branch, so loads overlap.
            value = merge(value, block < gridDim.x ? part : T());
        }
        value = total_of_lanes<32>(value);
        if (threadIdx.x == 0) of_all = value;
    }
    __syncthreads();
    return of_all;
}

// Needs a cooperative launch, of as many blocks as fit the device, up to MostBlocks.
// cooperative_groups.h would add seconds to each compile.
template <int Threads, int MostBlocks> class GridTeam {
    static constexpr int partial_bytes = 48;
    const Space &space;
    unsigned arrivals = 0;
    unsigned turn = 0; // A block may be a total ahead of another, so partials alternate.

  public:
    static constexpr int threads = Threads, most_blocks = MostBlocks;
    static constexpr int most_threads = Threads * MostBlocks;
    static constexpr int scratch_bytes = 2 * MostBlocks * partial_bytes;
    static constexpr bool is_grid = true;

    __device__ explicit GridTeam(const Space &space) : space(space) {}
    __device__ static long long member() { return 0; }
    __device__ static int rank() { return int(blockIdx.x * Threads + threadIdx.x); }
    __device__ static int count() { return int(gridDim.x * Threads); }

    __device__ __forceinline__ void barrier() {
        arrivals += gridDim.x;
        __syncthreads();
        if (threadIdx.x < 32) meet_blocks(&space.summary->barriers[takes_steps], arrivals);
        __syncthreads();
    }
    template <class T> __device__ __forceinline__ T total(T value) {
        static_assert(sizeof(T) <= partial_bytes);
        turn ^= 1;
        T *partials = reinterpret_cast<T *>(space.scratch + turn * (scratch_bytes / 2L));
        return total_of_grid<Threads, MostBlocks>(
            value, partials, &space.summary->barriers[takes_steps], arrivals += gridDim.x);
    }
};

// A number and a code, from the team's first thread to all.
struct Message {
    double number;
    int code;
};

template <class Team> __device__ __forceinline__ Message from_leader(Team &team, Message message) {
    Tally sent =
        team.total(team.rank() == 0 ? Tally{message.number, unsigned(message.code)} : Tally());
    return {sent.sum, int(sent.largest)};
}

} // namespace gk::ode
