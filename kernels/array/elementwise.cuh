// The one elementwise kernel. A body is a function object that takes an element of each operand,
// and assigns to those that are outputs. Its members are the call's other arguments.
#pragma once

#include "chunk.cuh"

namespace gk {

// Where operands disagree about which of the last two dimensions is adjacent in memory, a block of
// 256 threads takes a tile of 32 by 32 in four turns, and each warp 4 rows of 8 in each turn. Both
// sides then use whole sectors. Returns a flat index, or the walk's size outside the array.
template <class Walk, class Index = typename Walk::Index>
__device__ Index tiled_index(const Walk &walk, unsigned tile, int turn) {
    const Index rows = walk.shape[Walk::rank - 2].value, columns = walk.shape[Walk::rank - 1].value;
    const unsigned across = (columns + 31) / 32, down = (rows + 31) / 32;
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, band = tile / across;
    Index column = Index(32) * (tile % across) + (8 * (warp % 4) + lane % 8);
    Index row = Index(32) * (band % down) + (8 * turn + 4 * (warp / 4) + lane / 8);
    return row < rows && column < columns ? (band / down * rows + row) * columns + column
                                          : Index(walk.size);
}

// Each thread takes Unroll chunks, and loads them all before it uses any. Only a walk of one
// dimension can end in part of a chunk. The grid covers the walk.
template <class Body, unsigned Outputs, bool Tiled, class Walk, int Width, int Unroll,
          class... Operands>
__global__ void __launch_bounds__(256) elementwise(Walk walk, Body body) {
    using Place = Position<Walk>;
    using Index = typename Walk::Index;
    const Index whole = Index(walk.size) & -Width;
    Index starts[Unroll];
    Chunk<Width, Operands...> chunks[Unroll];
#pragma unroll
    for (int u = 0; u < Unroll; ++u) {
        if constexpr (Tiled)
            starts[u] = tiled_index(walk, blockIdx.x, u);
        else
            starts[u] = ((Index(blockIdx.x) * Unroll + u) * 256 + threadIdx.x) * Width;
        if (starts[u] < whole) chunks[u].load(Place(walk, starts[u]));
    }
#pragma unroll
    for (int u = 0; u < Unroll; ++u) {
        if (starts[u] >= whole) continue;
#pragma unroll
        for (int i = 0; i < Width; ++i) chunks[u].apply(body, i);
        chunks[u].template store<Outputs>(Place(walk, starts[u]));
    }
    if constexpr (Width > 1 && Walk::rank == 1) {
        if (blockIdx.x > 0 || whole + threadIdx.x >= walk.size) return;
        Place place(walk, whole + threadIdx.x);
        Chunk<1, Operands...> element;
        element.load(place);
        element.apply(body, 0);
        element.template store<Outputs>(place);
    }
}

} // namespace gk
