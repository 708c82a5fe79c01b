// Where cyclic reduction keeps its groups of unknowns, and what its ways to eliminate them share.
#pragma once

#include "linear.cuh"

namespace gk::ode::band {

__device__ constexpr int halvings(int from, int to) {
    return from <= to ? 0 : 1 + halvings((from + 1) / 2, to);
}

// Of a level's groups, number 2k is kept and number 2k + 1 is eliminated.
template <int Groups, bool IsPeriodic> struct Level {
    static constexpr int last = halvings(Groups, 1);
    int number;

    __device__ int groups() const { return ((Groups - 1) >> number) + 1; }
    __device__ int kept() const { return (groups() + 1) / 2; }
    __device__ int eliminated() const { return number == last ? 1 : groups() / 2; }
    __device__ Level next() const { return {number + 1}; }

    // The eliminated neighbours of the kept group k, or -1.
    __device__ int before(int k) const {
        return k == 0 && IsPeriodic && groups() % 2 == 0 ? eliminated() - 1 : k - 1;
    }
    __device__ int after(int k) const { return k < eliminated() ? k : -1; }

    // A group's matrices have their home in the order of elimination, so a level's lie together.
    __device__ int home_of_eliminated(int k) const { return Groups - groups() + k; }
    __device__ static int home(int group) {
        const Level level = {__ffs(group | 1 << last) - 1};
        return level.home_of_eliminated(group >> level.number >> 1);
    }

    // A vector has a part for each level, which starts after so many groups.
    __device__ int start() const { return 2 * (Groups - groups()) + number; }
};

// A group has five square matrices. Its equations are in the DIAGONAL, BEFORE and AFTER, and its
// elimination multiplies the last two by the INVERSE of the first. The neighbours' equations lose
// those multiples of them that are then kept FOR_LATER and FOR_EARLIER.
enum Matrix { INVERSE, BEFORE, AFTER, DIAGONAL, FOR_LATER = DIAGONAL, FOR_EARLIER };

__device__ constexpr int opposite_of(int side) { return BEFORE + AFTER - side; }
__device__ constexpr int multiples_for(int side) {
    return side == BEFORE ? FOR_LATER : FOR_EARLIER;
}

template <class Scalar, int Width, int Groups> struct Factors {
    static constexpr int pitch = (Groups * Width) | 1; // of the 5 Width columns
    Scalar *first;
    Real *sizes; // during a setup, of all that has gone into each diagonal entry

    __device__ Scalar &operator()(int matrix, int home, int row, int column) const {
        return first[(matrix * Width + column) * pitch + home * Width + row];
    }

    // Whether a diagonal entry has grown so much, by the small pivots of the `other` group, that
    // half the digits are lost. A pivot from its own group would have avoided that.
    __device__ __forceinline__ bool is_swamped(Real old, Real grown, int other) const {
        constexpr Real most_growth = is_same<Real, float> ? 0x1p12 : 0x1p26;
        if (__builtin_expect(grown <= most_growth * old, true)) return false;
        Real inverse = 0; // Diagonal entries do not depend on the units of the unknowns.
#pragma unroll 1
        for (int k = 0; k < Width; ++k) inverse += magnitude((*this)(INVERSE, other, k, k));
        return !(grown * inverse <= most_growth * most_growth);
    }
};

template <class Crew, class F>
__device__ __forceinline__ void each_task(Crew &crew, int count, F f) {
#pragma unroll 1
    for (int task = Crew::rank(); task < count; task += Crew::count()) {
        f(task);
        if (count <= Crew::count()) break; // For a constant count, that leaves no loop.
    }
    crew.barrier();
}

} // namespace gk::ode::band
