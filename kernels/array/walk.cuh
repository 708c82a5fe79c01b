// Several strided arrays of one shape, walked in step.
#pragma once

namespace gk {

// An extent, with what turns a division by it into a multiplication (Granlund and Montgomery,
// 1994).
struct Extent {
    long long value;
    unsigned long long multiplier;
    unsigned shift, narrow_multiplier;

    __device__ long long quotient_of(long long dividend) const {
        return (long long)(__umul64hi(multiplier, 2ULL * dividend) >> shift);
    }
    __device__ int quotient_of(int dividend) const {
        return int(__umulhi(narrow_multiplier, 2U * dividend) >> shift);
    }
};

// As gk_walk_pack in csrc/core/layout.c writes it. Strides are in bytes. The index is an int if
// that holds the size and each stride: with several dimensions, 64-bit arithmetic is slower than
// memory.
template <int Count, int Rank, class IndexType> struct Walk {
    using Index = IndexType;
    static constexpr int count = Count, rank = Rank;
    long long size;
    Extent shape[Rank];
    struct {
        char *data;
        long long strides[Rank];
    } operands[Count];
};

template <class Walk> class Position {
    using Index = typename Walk::Index;
    static constexpr int Rank = Walk::rank;
    const Walk &walk;
    Index index[Rank];

  public:
    __device__ Position(const Walk &walk, long long flat) : walk(walk) {
        auto rest = Index(flat);
#pragma unroll
        for (int d = Rank - 1; d > 0; --d) {
            Index outer = walk.shape[d].quotient_of(rest);
            index[d] = rest - outer * Index(walk.shape[d].value);
            rest = outer;
        }
        index[0] = rest;
    }

    // Moves to the next element in C order.
    __device__ void advance() {
        bool carry = true;
#pragma unroll
        for (int d = Rank - 1; d >= 0; --d) {
            index[d] += carry;
            carry = d > 0 && index[d] == Index(walk.shape[d].value);
            if (carry) index[d] = 0;
        }
    }

    __device__ char *address(int operand) const {
        char *address = walk.operands[operand].data;
#pragma unroll
        for (int d = 0; d < Rank; ++d)
            address += (long long)index[d] * Index(walk.operands[operand].strides[d]);
        return address;
    }

    // From one element of a chunk to the next.
    __device__ long long step(int operand) const {
        return walk.operands[operand].strides[Rank - 1];
    }
};

// A position in two walks at once. The data pointers of one of them are null.
template <class Main, class Offset> struct Shifted {
    const Main &main; // Chunks run along this one.
    const Offset &offset;

    __device__ char *address(int operand) const {
        return main.address(operand) + (long long)offset.address(operand);
    }
    __device__ long long step(int operand) const { return main.step(operand); }
};

template <class Main, class Offset>
__device__ Shifted<Main, Offset> shifted(const Main &main, const Offset &offset) {
    return {main, offset};
}

// A place in a walk of one dimension, which moves on by a fixed count of elements.
template <class Walk> class Cursor {
    char *addresses[Walk::count];
    long long strides[Walk::count];

  public:
    template <class Place>
    __device__ Cursor(const Walk &walk, const Place &start, long long count) {
#pragma unroll
        for (int k = 0; k < Walk::count; ++k)
            addresses[k] = start.address(k), strides[k] = count * walk.operands[k].strides[0];
    }

    __device__ void advance() {
#pragma unroll
        for (int k = 0; k < Walk::count; ++k) addresses[k] += strides[k];
    }

    __device__ char *address(int operand) const { return addresses[operand]; }
    __device__ long long step(int operand) const { return strides[operand]; }
};

} // namespace gk
