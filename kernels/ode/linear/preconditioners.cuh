// Rough inverses of shift M - J, for gmres.cuh. Each has `reads_entries`, and:
//
//   setup(system, shift)                 the whole team calls it. It gives this thread's Tally of
//                                        unknowns in which the matrix is singular
//   apply(system, shift, row, v)         that row of the inverse times v, where v(unknown) gives a
//                                        Scalar
#pragma once

#include "linear.cuh"

namespace gk::ode {

// It leaves out J. Any mass is diagonal.
struct ShiftAlone {
    static constexpr bool reads_entries = false;

    template <class System, class Scalar> __device__ static Tally setup(System &, Scalar) {
        return {};
    }

    template <class System, class Scalar, class V>
    __device__ __forceinline__ static Scalar apply(System &system, Scalar shift, int row, V v) {
        return v(row) * inverse_of(has_mass ? shift * system.mass(row) : shift);
    }
};

// It leaves out what couples one site of a grid to another, and keeps its reactions. The unknowns
// are an array of shape (Fields, Count, Width), and `Inverses` has Fields * Width Scalars for each.
template <class Scalar, int Fields, int Count, int Width, class Inverses> class SiteBlocks {
    static constexpr int order = Fields * Width;

    struct Block {
        Scalar *first;
        int site;
        __device__ int unknown(int rank) const {
            return (rank / Width * Count + site) * Width + rank % Width;
        }
        __device__ Scalar &operator()(int row, int column) const {
            return first[column * unknowns + unknown(row)];
        }
    };
    __device__ static int site_of(unsigned unknown) { return unknown / Width % Count; }
    __device__ static int rank_of(unsigned unknown) {
        return unknown / (Count * Width) * Width + unknown % Width;
    }

  public:
    static constexpr bool reads_entries = true;

    template <class System>
    __device__ __forceinline__ static Tally setup(System &system, Scalar shift) {
        auto &team = system.store.team;
        Tally singular = {};
#pragma unroll 1
        for (int site = team.rank(); site < Count; site += team.count()) {
            const Block block = {Inverses::in(system.store.space), site};
            // A constraint may be on other sites alone. Then the rows' sizes have to do.
#pragma unroll 1
            for (bool only_sizes = false;; only_sizes = true) {
                Real diagonal[order];
#pragma unroll 1
                for (int row = 0; row < order; ++row) {
                    fill(system, shift, block, row, only_sizes);
                    diagonal[row] = magnitude(block(row, row));
                }
                const bool has_inverse = invert(block);
                if (has_mass && !has_inverse && !only_sizes) continue;
#pragma unroll 1
                for (int row = 0; row < order; ++row)
                    if (!has_inverse || is_rounded(block(row, row), diagonal[row]))
                        singular.add(1, block.unknown(row));
                break;
            }
        }
        return singular;
    }

    template <class System, class V>
    __device__ __forceinline__ static Scalar apply(System &system, Scalar, int row, V v) {
        const Block block = {Inverses::in(system.store.space), site_of(row)};
        Scalar sum = -Scalar(0);
#pragma unroll(order <= 4 ? order : 1)
        for (int column = 0; column < order; ++column)
            sum += block.first[column * unknowns + row] * v(block.unknown(column));
        return sum;
    }

  private:
    template <class System>
    __device__ __forceinline__ static void fill(System &system, Scalar shift, Block block, int row,
                                                bool only_sizes) {
#pragma unroll 1
        for (int column = 0; column < order; ++column) block(row, column) = 0;
        system.each_term(shift, block.unknown(row), [&](int column, Scalar term) {
            if (only_sizes)
                block(row, row) += magnitude(term);
            else if (site_of(column) == block.site)
                block(row, rank_of(column)) += term;
        });
    }

    __device__ __forceinline__ static void swap(Scalar &a, Scalar &b) {
        const Scalar first = a;
        a = b, b = first;
    }

    // In place, by Gauss and Jordan's elimination with partial pivoting.
    __device__ __forceinline__ static bool invert(Block a) {
        unsigned char swapped[order];
#pragma unroll 1
        for (int k = 0; k < order; ++k) {
            int pivot = k;
#pragma unroll 1
            for (int row = k + 1; row < order; ++row)
                if (magnitude(a(row, k)) > magnitude(a(pivot, k))) pivot = row;
            if (a(pivot, k) == 0) return false;
            const Scalar inverse = inverse_of(a(pivot, k));
            swapped[k] = pivot, a(pivot, k) = 1;
#pragma unroll 1
            for (int column = 0; column < order; ++column) {
                swap(a(k, column), a(pivot, column));
                a(k, column) *= inverse;
            }
#pragma unroll 1
            for (int row = 0; row < order; ++row) {
                const Scalar multiple = a(row, k);
                if (row == k || multiple == 0) continue;
                a(row, k) = 0;
#pragma unroll 1
                for (int column = 0; column < order; ++column)
                    a(row, column) -= multiple * a(k, column);
            }
        }
#pragma unroll 1
        for (int k = order - 1; k >= 0; --k)
#pragma unroll 1
            for (int row = 0; row < order; ++row) swap(a(row, k), a(row, swapped[k]));
        return true;
    }
};

} // namespace gk::ode
