// A reduction of all elements. Each thread folds its share, each block its threads, and the last
// block to finish folds the blocks. Every step has a fixed order, so results repeat bit for bit.
#pragma once

#include "chunk.cuh"
#include "partials.cuh"

namespace gk {

// As `job` in csrc/python/compute/reduce_all.c.
struct Job {
    unsigned *ticket; // 0 between launches
    unsigned *partials;
    void *out;
    unsigned long long sequence;
};

// Loads Unroll chunks before it uses any, to keep that many requests in flight. A chunk is the same
// however it is loaded, so a strided or misaligned view sums in the order that its copy would.
template <class Fold, int Width, int Unroll, class... Operands, class Map, class Walk>
__device__ auto fold_thread(const Walk &walk, const Map &map) {
    using Place = Position<Walk>;
    constexpr bool in_one_row = Walk::rank == 1 || ((Operands::access != Access::element) || ...);
    typename Fold::State state = Fold::start();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const long long step = (long long)gridDim.x * blockDim.x * Width, whole = walk.size & -Width;
    for (long long first = (long long)thread * Width; first < whole; first += Unroll * step) {
        Chunk<Width, Operands...> chunks[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            if (first + u * step >= whole) continue;
            if constexpr (in_one_row)
                chunks[u].load(Place(walk, first + u * step));
            else
                chunks[u].load_across_rows(Place(walk, first + u * step));
        }
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            if (first + u * step >= whole) continue;
#pragma unroll
            for (int i = 0; i < Width; ++i)
                state = Fold::add(state, chunks[u].apply(map, i), first + u * step + i);
        }
    }
    if (Width > 1 && whole + thread < walk.size) {
        Chunk<1, Operands...> element;
        element.load(Place(walk, whole + thread));
        state = Fold::add(state, element.apply(map, 0), whole + thread);
    }
    return state;
}

// Publishes this block's state. In the last block to do so, returns true and replaces `state` with
// this thread's share of all the blocks'.
template <class Fold, class State> __device__ bool gather_blocks(State &state, const Job &job) {
    bool last = false;
    if (threadIdx.x == 0) {
        publish(job.partials, blockIdx.x, state);
        last = is_last_to_arrive(job.ticket, gridDim.x);
    }
    if (!__syncthreads_or(last)) return false;
    state = Fold::start();
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x)
        state = Fold::merge(state, collect<State>(job.partials, block));
    return true;
}

// For the host, each word carries the sequence number; see gk_workspace in
// csrc/python/compute/reduce_all.c.
template <class Result> __device__ void deliver(Result result, const Job &job) {
    if (job.sequence == 0) {
        *static_cast<Result *>(job.out) = result;
        return;
    }
    detail::words<Result> pieces = {};
    memcpy(&pieces, &result, sizeof result);
    auto *out = static_cast<volatile unsigned long long *>(job.out);
    for (unsigned piece : pieces.values) *out++ = job.sequence << 32 | piece;
}

// A block is whole warps.
template <class Map, class Fold, class Result, class Walk, int Width, int Unroll, class... Operands>
__global__ void __launch_bounds__(1024) reduce_all(Walk walk, Map map, Job job) {
    auto merge = [](auto a, auto b) { return Fold::merge(a, b); };
    auto state = fold_thread<Fold, Width, Unroll, Operands...>(walk, map);
    state = detail::fold_threads(state, merge, blockDim.x, threadIdx.x, ~0u);
    if (gridDim.x > 1) {
        if (!gather_blocks<Fold>(state, job)) return;
        state = detail::fold_threads(state, merge, ::min(gridDim.x, blockDim.x), threadIdx.x, ~0u);
    }
    if (threadIdx.x == 0) deliver(concluded<Result>(map, Fold::finish(state, walk.size)), job);
}

} // namespace gk
