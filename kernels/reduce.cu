// The one reduction kernel. Each thread folds its share, each block its threads, and the last
// block to finish folds the blocks. Every step has a fixed order, so results repeat bit for bit.
#include "folds.cuh"
#include "maps.cuh"
#include "walk.cuh"

namespace gk {

// As `job` in csrc/python/reduce.c.
struct Job {
    unsigned *ticket; // 0 between launches
    unsigned *partials;
    void *out;
    unsigned long long sequence;
    double scalars[2];
};

template <int Index, class T> struct Operand {
    static constexpr int index = Index;
    using Type = T;
};

template <int Bytes> struct alignas(Bytes) Vector { unsigned words[Bytes / 4]; };
template <> struct Vector<2> { unsigned short word; };
template <> struct Vector<1> { unsigned char word; };

// Width consecutive elements of one operand.
template <class Operand, int Width> struct Run {
    using T = typename Operand::Type;
    T values[Width];

    __device__ void load_vector(const char *data, long long chunk) {
        if constexpr (!is_same<T, Absent>) {
            auto vector = reinterpret_cast<const Vector<sizeof values> *>(data)[chunk];
            memcpy(values, &vector, sizeof values);
        }
    }

    template <class Position> __device__ void load_element(const Position &position, int i) {
        if constexpr (is_same<T, FlatIndex>)
            values[i].value = (long long)position.address(Operand::index);
        else if constexpr (!is_same<T, Absent>)
            values[i] = position.template element<T>(Operand::index);
    }
};

// The unit of a thread's work. It is the same however it is loaded, so a strided or misaligned
// view sums in the order that its copy would.
template <int Width, class... Operands> struct Chunk : Run<Operands, Width>... {
    template <bool Dense, int Rank>
    __device__ void load(const Walk<sizeof...(Operands), Rank> &walk, long long chunk) {
        if constexpr (Dense) {
            (Run<Operands, Width>::load_vector(walk.operands[Operands::index].data, chunk), ...);
        } else {
            Position<sizeof...(Operands), Rank> position(walk, chunk * Width);
#pragma unroll
            for (int i = 0; i < Width; ++i, position.advance())
                (Run<Operands, Width>::load_element(position, i), ...);
        }
    }

    template <class Map, class Fold, class State>
    __device__ State fold(State state, const Job &job, long long chunk) const {
#pragma unroll
        for (int i = 0; i < Width; ++i)
            state = Fold::add(state, Map::map(job.scalars, Run<Operands, Width>::values[i]...),
                              chunk * Width + i);
        return state;
    }
};

// Loads Unroll chunks before it uses any, to keep that many requests in flight.
template <class Map, class Fold, bool Dense, int Width, int Unroll, class... Operands, class Walk>
__device__ auto fold_thread(const Walk &walk, const Job &job) {
    typename Fold::State state = Fold::start();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const long long step = (long long)gridDim.x * blockDim.x;
    const long long count = (unsigned long long)walk.size / Width;
    for (long long first = thread; first < count; first += Unroll * step) {
        Chunk<Width, Operands...> chunks[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u)
            if (first + u * step < count) chunks[u].template load<Dense>(walk, first + u * step);
#pragma unroll
        for (int u = 0; u < Unroll; ++u)
            if (first + u * step < count)
                state = chunks[u].template fold<Map, Fold>(state, job, first + u * step);
    }
    const long long leftover = count * Width + thread;
    if (Width > 1 && leftover < walk.size) {
        Chunk<1, Operands...> element;
        element.template load<false>(walk, leftover);
        state = element.template fold<Map, Fold>(state, job, leftover);
    }
    return state;
}

// Publishes this block's state. In the last block to do so, returns true and replaces `state` with
// this thread's share of all the blocks'.
template <class Fold, class State> __device__ bool gather_blocks(State &state, const Job &job) {
    constexpr int words = sizeof(detail::words<State>) / 4;
    static_assert(words <= 8, "the workspace has 32 bytes for each block");
    detail::words<State> pieces = {};
    bool last = false;
    if (threadIdx.x == 0) {
        memcpy(&pieces, &state, sizeof state);
        for (int i = 0; i < words; ++i) job.partials[blockIdx.x * words + i] = pieces.values[i];
        __threadfence();
        last = atomicInc(job.ticket, gridDim.x - 1) == gridDim.x - 1;
        if (last) __threadfence();
    }
    if (!__syncthreads_or(last)) return false;
    state = Fold::start();
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
        for (int i = 0; i < words; ++i) pieces.values[i] = __ldcg(&job.partials[block * words + i]);
        State partial;
        memcpy(&partial, &pieces, sizeof partial);
        state = Fold::merge(state, partial);
    }
    return true;
}

// For the host, each word carries the sequence number; see gk_workspace in csrc/python/reduce.c.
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
template <class Map, class Fold, class Result, int Rank, bool Dense, int Width, int Unroll,
          class... Operands>
__global__ void __launch_bounds__(1024) reduce(Walk<sizeof...(Operands), Rank> walk, Job job) {
    auto merge = [](auto a, auto b) { return Fold::merge(a, b); };
    auto state = fold_thread<Map, Fold, Dense, Width, Unroll, Operands...>(walk, job);
    state = detail::fold_threads(state, merge, blockDim.x, threadIdx.x, ~0u);
    if (gridDim.x > 1) {
        if (!gather_blocks<Fold>(state, job)) return;
        state = detail::fold_threads(state, merge, ::min(gridDim.x, blockDim.x), threadIdx.x, ~0u);
    }
    if (threadIdx.x == 0) deliver(cast<Result>(Fold::finish(state, walk.size)), job);
}

} // namespace gk
