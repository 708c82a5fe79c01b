// A linear solver solves (shift M - J) x = b with a team. M is the mass matrix, or the identity. A
// method holds a RealSolver, and for complex shifts a ComplexSolver; see solvers.cuh. Their Scalar
// is Real or complex<Real>, and what they have for a site is a Number or a Pair (unknowns.cuh).
//
//   reads_entries           whether it needs the Jacobian's entries, and not only products with it
//   outlives_launch         whether a setup does. If not, a method that goes on with an old one
//                           repeats it in the next launch, and does not count that
//   is_iterative            only there if true. Such a solver that reads no entries has
//                           fastest_rate(store), a guess at J's spectral radius
//   shows_growth            only there if it can tell: whether there may be a mode that grows,
//                           and is about as fast as a real shift or faster
//
//   Solved setup(system, Scalar shift)
//   Solved solve(system, make, take, tolerance)
//                           make(site) gives b, and take(site, x) gets the solution. It calls
//                           `take` once for each site, owned or not, after its last `make` there.
//                           An iteration may leave so much of an error, in the norm of the steps
//
// The whole team calls these, and all get the same answer. `system` is a Linearised. A solver that
// reads entries gets its matrix only from each_term(), which consistency.cuh replaces. It may
// use the SPARE buffer, and has its other memory from gpukern/ode/_workspace.py. Each call is
// inlined, so a method has few places that call.
#pragma once

#include "../jacobians/jacobian.cuh"
#include "mass.cuh"

namespace gk::ode {

template <class Solver, class = const bool> constexpr bool is_iterative = false;
template <class Solver> constexpr bool is_iterative<Solver, decltype(Solver::is_iterative)> = true;

// A preconditioner may do without a wide coupling.
template <class Solver, class = const bool> constexpr bool has_all_entries = true;
template <class Solver>
constexpr bool has_all_entries<Solver, decltype(Solver::multiplies_entries)> =
    Solver::multiplies_entries;

template <class Solver, class = bool> constexpr bool tells_growth = false;
template <class Solver> constexpr bool tells_growth<Solver, decltype(Solver::shows_growth)> = true;

// Two for the price of one total.
struct Tallies {
    Tally first, second;
    friend __device__ Tallies merge(Tallies a, Tallies b) {
        return {merge(a.first, b.first), merge(a.second, b.second)};
    }
};

// A smaller step may mend any failure.
struct Solved {
    bool is_waiting;
    Status failure; // SINGULAR or UNCONVERGED; otherwise RUNNING
    int worst;      // the component to blame

    __device__ explicit operator bool() const { return !is_waiting && failure == RUNNING; }
};

// A pivot counts as 0 if it is this share of the terms that cancelled in it. With a conservation
// law and a long step, it would be mostly rounding, and so would the slowest mode.
constexpr Real least_pivot = (8 + unknowns / 2.0) * epsilon;

// `unknown` is one whose pivot is 0, or -1.
__device__ __forceinline__ Solved singular_in(int unknown) {
    return {false, unknown < 0 ? RUNNING : SINGULAR, unknown / parts};
}

__device__ __forceinline__ float inverse_of(float x) { return 1 / x; }
__device__ __forceinline__ double inverse_of(double x) { return reciprocal(x); }
template <class R> __device__ __noinline__ complex<R> inverse_of(complex<R> z) {
    return complex<R>(1) / z;
}

// As with `least_pivot`, but by a diagonal entry of the inverse and the size of the matrix's own.
template <class Scalar> __device__ __forceinline__ bool is_rounded(Scalar inverse, Real size) {
    return Real(4 * epsilon) * size * magnitude(inverse) >= 1;
}

// An infinite entry would make every correction 0, and so pass for convergence.
template <class T> __device__ __forceinline__ T finite_or_zero(T x) {
    if constexpr (is_complex<T>)
        return {finite_or_zero(x.real()), finite_or_zero(x.imag())};
    else
        return isfinite(x) ? x : 0;
}

// The equations near a Point, as a method hands them to a linear solver. Products are taken at that
// point, whereas the entries are those of the last update().
template <class Store, class Source, class Point> struct Linearised {
    Store &store;
    Source &source;
    Point at;
    Entries &entries;

    template <class T> __device__ __forceinline__ static T finite(T x) {
        return decltype(Source::provider)::is_finite ? x : finite_or_zero(x);
    }

    // `progress` is 0 for a new Jacobian. Where the host evaluates, it is in the method's `memory`.
    __device__ __forceinline__ bool update(int &progress) {
        struct {
            Real *values;
            __device__ void operator()(int entry, Real x) const { values[entry] = finite(x); }
            __device__ Real last(int entry) const { return values[entry]; }
        } put = {entries.in(store.space)};
        const bool is_complete = source.provider.entries(store, source, at, progress, put);
        store.team.barrier();
        return is_complete;
    }
    template <class Vector, class Take>
    __device__ __forceinline__ bool product(Vector v, Take take) {
        auto pass_on = [&](Site site, Number x) { take(site, finite(x)); };
        return source.provider.product(store, source, at, v, pass_on);
    }
    template <class Take> __device__ __forceinline__ bool time_derivative(Take take) {
        auto pass_on = [&](Site site, Number x) { take(site, finite(x)); };
        return source.provider.time_derivative(store, source, at, pass_on);
    }

    __device__ __forceinline__ Real jacobian(int entry) const {
        return entries.in(store.space)[entry];
    }
    __device__ __forceinline__ Real mass(int entry) const {
        return mass_entries(store.space)[entry].mass;
    }

    // Calls f(column, term) for a row of shift M - J. The terms of one column add up.
    template <class Scalar, class F>
    __device__ __forceinline__ void each_term(Scalar shift, int row, F f) const {
        Pattern::each_in_row(store.space, row,
                             [&](int entry, int column) { f(column, Scalar(-jacobian(entry))); });
        if constexpr (has_mass)
            MassPattern::each_in_row(
                store.space, row, [&](int entry, int column) { f(column, shift * mass(entry)); });
        else
            f(row, shift);
    }
};

// Calls f(column, term) for a row of C J, and gives whether that row has a constraint.
template <class System, class F>
__device__ __forceinline__ bool each_constraint_term(const System &system, int row, F f) {
    const Space &space = system.store.space;
    bool is_constraint = false;
    MassPattern::each_in_row(space, row, [&](int entry, int other) {
        const Real weight = mass_entries(space)[entry].constraint;
        if (weight == 0) return;
        is_constraint = true;
        Pattern::each_in_row(space, other, [&](int place, int column) {
            f(column, weight * system.jacobian(place));
        });
    });
    return is_constraint;
}

// An exact provider does not go through the source, so the time is brought into the piece here.
template <class Store, class Source, class Point>
__device__ __forceinline__ auto linearised(Store &store, Source &source, Point at,
                                           Entries &entries) {
    at.time = source.time_inside(at.time);
    return Linearised<Store, Source, Point>{store, source, at, entries};
}

// The largest sum of a row's moduli, which bounds the spectral radius.
template <class Store>
__device__ __forceinline__ double largest_row_sum(Store &store, Entries &entries) {
    Tally sums = {};
    each_owned(store, [&](Site site) {
        scatter(site, Number(0), [&](int row, Real sum) {
            Pattern::each_in_row(store.space, row, [&](int entry, int) {
                sum += ::fabs(entries.in(store.space)[entry]);
            });
            sums.add(sum, row);
        });
    });
    return store.team.total(sums).peak();
}

} // namespace gk::ode
