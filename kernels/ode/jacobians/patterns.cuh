// Which entries a matrix over the unknowns has. They are numbered row by row, and each row has its
// diagonal. gpukern/ode/_jacobians/_pattern_types.py writes these types. Each has:
//
//   colour_count, colour(space, column)   columns of one colour have no row in common
//   each_in_row(space, row, f)            calls f(entry, column), from left to right
#pragma once

#include "../unknowns.cuh"
#include "../workspace.cuh"

namespace gk::ode {

// With `Unrolls`, a row that is a constant gives entries that are.
template <bool Unrolls> struct FullPattern {
    static constexpr int colour_count = unknowns;
    __device__ static int colour(const Space &, int column) { return column; }

    template <class F>
    __device__ __forceinline__ static void each_in_row(const Space &, int row, F f) {
#pragma unroll(Unrolls ? unknowns : 4)
        for (int column = 0; column < unknowns; ++column) f(row * int(unknowns) + column, column);
    }
};

// Compressed rows, in Tables.
template <class Starts, class Columns, class Colours, int ColourCount> struct TabledPattern {
    static constexpr int colour_count = ColourCount;
    __device__ static int colour(const Space &space, int column) {
        return Colours::in(space)[column];
    }

    template <class F>
    __device__ __forceinline__ static void each_in_row(const Space &space, int row, F f) {
        const int stop = Starts::in(space)[row + 1];
#pragma unroll 1
        for (int entry = Starts::in(space)[row]; entry < stop; ++entry)
            f(entry, Columns::in(space)[entry]);
    }
};

template <int... Values> __constant__ constexpr int literal[] = {Values...};
template <int... Values> struct Literal {
    __device__ __forceinline__ static int at(int place) { return literal<Values...>[place]; }
};

// The same in Literals, for a thread that keeps a matrix in its registers.
template <class Starts, class Columns, class Colours, int ColourCount, int LongestRow>
struct LiteralPattern {
    static constexpr int colour_count = ColourCount;
    __device__ static int colour(const Space &, int column) { return Colours::at(column); }

    template <class F>
    __device__ __forceinline__ static void each_in_row(const Space &, int row, F f) {
#pragma unroll
        for (int place = 0; place < LongestRow; ++place) {
            const int entry = Starts::at(row) + place;
            if (entry < Starts::at(row + 1)) f(entry, Columns::at(entry));
        }
    }
};

} // namespace gk::ode
