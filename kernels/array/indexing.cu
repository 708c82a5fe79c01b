// Reading and writing the elements that index arrays select, and finding those of a mask.
#include "chunk.cuh"

namespace gk {

// A selection is a block of words. On one side of a move they lie in a strided array. On the other,
// each is also displaced by a position, which is a flat index into the axes that are indexed.
// As gpukern/_array/_moving.py writes it: the fastest axis comes first, and strides are in bytes.
struct Move {
    long long size, word_bytes, is_bool, indexed_size;
    long long from_start, to_start, displaces_from;
    long long rank, indexed_rank;
    long long axes[33][4];         // the extent, and the strides of `from`, `to` and the positions
    long long indexed_axes[32][2]; // the extent and the stride
};

// Without this, each thread copies the whole of a parameter that it indexes.
#if __CUDA_ARCH__ >= 700
#define GK_IN_PLACE __grid_constant__
#else
#define GK_IN_PLACE
#endif

constexpr long long no_position = LLONG_MIN;

// Takes the fastest axis off a flat index.
__device__ inline long long split_off(long long &flat, long long extent, bool is_last) {
    const long long whole = flat;
    flat = is_last ? 0 : whole / extent;
    return whole - flat * extent;
}

template <int Bytes> __device__ void move_word(unsigned char *to, const unsigned char *from) {
    *reinterpret_cast<Vector<Bytes> *>(to) = *reinterpret_cast<const Vector<Bytes> *>(from);
}

// The size of a word is no template parameter, so that one compile serves every dtype and layout.
__global__ void move_selected(const unsigned char *from, unsigned char *to,
                              const long long *positions, const GK_IN_PLACE Move move) {
    for (long long rest : grid_stride(move.size)) {
        long long source = move.from_start, target = move.to_start, which = 0;
#pragma unroll 1
        for (int d = 0; d < move.rank; ++d) {
            const long long at = split_off(rest, move.axes[d][0], d == move.rank - 1);
            source += at * move.axes[d][1], target += at * move.axes[d][2];
            which += at * move.axes[d][3];
        }
        long long position = positions[which], displacement = 0;
        if (position == no_position) continue;
        if (position < 0) position += move.indexed_size;
#pragma unroll 1
        for (int d = 0; d < move.indexed_rank; ++d)
            displacement += move.indexed_axes[d][1] * split_off(position, move.indexed_axes[d][0],
                                                                d == move.indexed_rank - 1);
        source += move.displaces_from ? displacement : 0;
        target += move.displaces_from ? 0 : displacement;
        switch (move.word_bytes) {
        case 16: move_word<16>(to + target, from + source); break;
        case 8: move_word<8>(to + target, from + source); break;
        case 4: move_word<4>(to + target, from + source); break;
        case 2: move_word<2>(to + target, from + source); break;
        default: to[target] = move.is_bool ? from[source] != 0 : from[source];
        }
    }
}

// Of equal positions, only the last may be written to. The first launch, without `kept`, leaves
// each position's last place, counted from 1, in a hash table of zeros. The second reads that,
// and gives each the `lasts` place of its position too, if those are wanted.
__global__ void keep_last(const long long *positions, long long count, long long length,
                          unsigned long long *table, long long slots, long long *kept,
                          long long *lasts) {
    auto position_at = [=](long long i) { return positions[i] + (positions[i] < 0 ? length : 0); };
    for (long long i : grid_stride(count)) {
        const long long position = position_at(i);
        unsigned long long slot = position, last;
        if (slots < length) { // SplitMix64's mixing, since indices are often evenly spaced.
            slot = (slot ^ slot >> 30) * 0xBF58476D1CE4E5B9;
            slot = __umul64hi((slot ^ slot >> 27) * 0x94D049BB133111EB, slots);
        }
        for (;; slot = slot + 1 == slots ? 0 : slot + 1) {
            last = kept ? table[slot] : atomicCAS(&table[slot], 0ull, i + 1ull);
            if (last == 0 || slots == length || position_at((long long)last - 1) == position) break;
        }
        if (lasts) lasts[i] = (long long)last - 1;
        if (kept)
            kept[i] = last == i + 1 ? position : no_position;
        else if (last != 0 && last <= i)
            atomicMax(&table[slot], i + 1ull);
    }
}

// Each warp takes a stretch of the mask. Without `found`, it stores how many of its bytes are set.
// With it, `totals` are the running totals of those, and it stores where the bytes are.
__global__ void find_set(const unsigned char *mask, long long size, int stretch, long long *totals,
                         long long *found) {
    constexpr int loads = 8; // in flight at once
    constexpr long long lanes = 32;
    const long long warp = thread_index() / 32, end = min(size, (warp + 1) * stretch);
    const unsigned lane = threadIdx.x % 32;
    if (warp * stretch >= size) return;
    long long total = found && warp > 0 ? totals[warp - 1] : 0;
    for (long long first = warp * stretch; first < end; first += lanes * loads) {
        bool is_set[loads];
#pragma unroll
        for (int k = 0; k < loads; ++k)
            is_set[k] = first + lanes * k + lane < end && mask[first + lanes * k + lane];
#pragma unroll
        for (int k = 0; k < loads; ++k) {
            const unsigned votes = __ballot_sync(~0u, is_set[k]);
            const long long place = total + __popc(votes & ((1u << lane) - 1));
            // The bound holds even if other work has changed the mask since it was counted.
            if (found && is_set[k] && place < totals[warp]) found[place] = first + lanes * k + lane;
            total += __popc(votes);
        }
    }
    if (!found && lane == 0) totals[warp] = total;
}

} // namespace gk
