// Several strided arrays of one shape, walked in step.
#pragma once

namespace gk {

// As gk_walk_pack in csrc/core/layout.c writes it. Strides are in bytes.
template <int Count, int Rank> struct Walk {
    long long size;
    long long shape[Rank];
    struct {
        char *data;
        long long strides[Rank];
    } operands[Count];
};

template <int Count, int Rank> class Position {
    const Walk<Count, Rank> &walk;
    long long index[Rank];

  public:
    __device__ Position(const Walk<Count, Rank> &walk, long long flat) : walk(walk) {
#pragma unroll
        for (int d = Rank - 1; d > 0; --d) {
            long long outer = flat / walk.shape[d];
            index[d] = flat - outer * walk.shape[d];
            flat = outer;
        }
        index[0] = flat;
    }

    // Moves to the next element in C order, without dividing.
    __device__ void advance() {
        bool carry = true;
#pragma unroll
        for (int d = Rank - 1; d >= 0; --d) {
            index[d] += carry;
            carry = d > 0 && index[d] == walk.shape[d];
            if (carry) index[d] = 0;
        }
    }

    __device__ char *address(int operand) const {
        char *address = walk.operands[operand].data;
#pragma unroll
        for (int d = 0; d < Rank; ++d) address += index[d] * walk.operands[operand].strides[d];
        return address;
    }

    template <class T> __device__ T &element(int operand) const {
        return *reinterpret_cast<T *>(address(operand));
    }
};

} // namespace gk
