// A team is the threads that solve one system: one, a block, or the whole grid. It supplies a
// barrier and an all-reduce, after which its threads agree and so take the same branches.
#pragma once

namespace gk::ode {

struct ThreadTeam {
    __device__ explicit ThreadTeam(const Job &) {}
    __device__ static long long member() {
        return (long long)blockIdx.x * blockDim.x + threadIdx.x;
    }
    __device__ static int rank() { return 0; }
    __device__ static int count() { return 1; }
    __device__ void barrier() {}
    template <class T, class Operator> __device__ T all_reduce(T value, Operator) { return value; }
};

template <int Threads> struct BlockTeam {
    static constexpr int threads = Threads;
    __device__ explicit BlockTeam(const Job &) {}
    __device__ static long long member() { return blockIdx.x; }
    __device__ static int rank() {
        __builtin_assume(threadIdx.x < Threads);
        return int(threadIdx.x);
    }
    __device__ static int count() { return Threads; }
    __device__ void barrier() { __syncthreads(); }
    template <class T, class Operator>
    __device__ __forceinline__ T all_reduce(T value, Operator combine) {
        return detail::reduce_threads(value, combine, Threads, threadIdx.x, ~0u);
    }
};

// Needs a cooperative launch. cooperative_groups.h would add seconds to each compile.
template <int Threads, int Blocks> class GridTeam {
    const Job &job;
    unsigned arrivals = 0; // that the barrier's counter reaches when all blocks are here
    unsigned turn = 0;     // A block may be a reduction ahead of another, so partials alternate.

  public:
    static constexpr int threads = Threads, blocks = Blocks, partial_words = 2 * 8 * Blocks;
    __device__ explicit GridTeam(const Job &job) : job(job) {}
    __device__ static long long member() { return 0; }
    __device__ static int rank() { return int(blockIdx.x * Threads + threadIdx.x); }
    __device__ static int count() { return int(Blocks * Threads); }

    __device__ __forceinline__ void barrier() {
        arrivals += Blocks;
        __syncthreads();
        if (threadIdx.x == 0) {
            unsigned *counter = &job.summary->barrier, seen;
            asm volatile("red.release.gpu.add.u32 [%0], 1;" : : "l"(counter) : "memory");
            do asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
            while (int(seen - arrivals) < 0);
        }
        __syncthreads();
    }

    template <class T, class Operator>
    __device__ __forceinline__ T all_reduce(T value, Operator combine) {
        static_assert(sizeof(T) <= 32, "the host allows 32 bytes a block");
        turn ^= 1;
        T *partials = reinterpret_cast<T *>(job.partials + size_t(turn) * Blocks * 8);
        value = detail::fold_threads(value, combine, Threads, threadIdx.x, ~0u);
        if (threadIdx.x == 0) partials[blockIdx.x] = value;
        barrier();
        return gather([&](unsigned block) { return partials[block]; }, combine);
    }

    // Every thread gets the combination of what `take` gives for each block. Only one thread of
    // this block takes each: where that is a poll, more would delay the store that they wait for.
    template <class Take, class Operator>
    __device__ static __forceinline__ auto gather(Take take, Operator combine) {
        decltype(take(0)) value = {};
        if (threadIdx.x < Blocks) value = take(threadIdx.x);
        for (unsigned block = threadIdx.x + Threads; block < Blocks; block += Threads)
            value = combine(value, take(block));
        // An operator of another type has its own shared memory, so no barrier need come first.
        auto again = [&](auto a, auto b) { return combine(a, b); };
        return detail::reduce_threads(value, again, ::min(Blocks, Threads), threadIdx.x, ~0u);
    }
};

// The value that the team's first thread has.
template <class Team, class T> __device__ __forceinline__ T from_leader(Team &team, T value) {
    return team.all_reduce(value, [](T first, T) { return first; });
}

} // namespace gk::ode
