// Restarted GMRES (Saad and Schultz, 1986), by a block or the grid with a Streaming store.
//
// It is preconditioned on the right, so it sees the true residual. Each row of that is weighed by
// the error that it would leave without J, which is no less than it does leave where J only damps.
// A residual behind a preconditioner could be thousands of times too small in smooth modes.
//
// A component that is below its tolerance would be left with no digit, and perhaps the wrong sign.
// So its residual must also be small beside its own size, unless all have shrunk by
// `most_demanded`.
#pragma once

#include "hessenberg.cuh"
#include "preconditioners.cuh"

namespace gk::ode {

template <class T, int Count> struct Products { T of[Count]; };

template <class T, int Count>
__device__ __forceinline__ Products<T, Count> merge(Products<T, Count> a, Products<T, Count> b) {
#pragma unroll
    for (int j = 0; j < Count; ++j) a.of[j] += b.of[j];
    return a;
}

// Products come from the entries if `ByEntries`, and otherwise from the provider.
//
// `Vectors` has Restart + 3 vectors of Scalars, and `Weights` a Real for each unknown. `Partials`
// has Restart sums for each block of a grid. `Notes` has `NoteBytes` for each block.
template <class Scalar, int Restart, bool ByEntries, class Preconditioner, class Vectors,
          class Weights, class Partials, class Notes, int NoteBytes>
class GMRES {
    using Sum = decltype(widened(Scalar()));
    static constexpr int most_cycles = 25, most_warps = 16, at_once = 4;
    static constexpr double most_demanded = 1e4;
    static_assert(Restart % at_once == 0);

    // The basis comes first. Its vectors are not normalised, which would take another barrier.
    enum Vector { SOLUTION = Restart + 1, DIRECTION }; // before the preconditioner, and after it

    // All threads have the same.
    struct Cursor {
        bool is_under_way;
        int cycles, column;
        int part;     // of a complex direction, whose product the host is to give
        double first; // the right side's norm, which is that of the steps
        double error; // at the start of the cycle
        double goal;  // for the Euclidean norm
    };
    struct Note {
        Scalar shift;
        Cursor cursor; // during a wait
        Hessenberg<Sum, Restart> problem;
        double scales[Restart + 1]; // that normalise the basis
        double residual, fastest;
        Sum of_warps[Restart][most_warps];
    };
    static_assert(sizeof(Note) <= NoteBytes);

    template <class Store> __device__ __forceinline__ static Note &note_of(Store &store) {
        constexpr bool is_shared_out = Store::Team::is_grid && Notes::outlives_launch;
        const int place = is_shared_out ? blockIdx.x * NoteBytes : 0;
        return *reinterpret_cast<Note *>(Notes::in(store.space) + place);
    }
    template <class Store>
    __device__ __forceinline__ static Scalar *vector(Store &store, int number) {
        return Vectors::in(store.space) + number * unknowns;
    }
    template <class Store, class F>
    __device__ __forceinline__ static void each_unknown(Store &store, F f) {
        store.each([&](Site site) { scatter(site, Number(0), [&](int at, Real) { f(at); }); });
    }
    // Runs f on the block's first thread, and lets the others see what it wrote.
    template <class F> __device__ __forceinline__ static void once(F f) {
        if (threadIdx.x == 0) f();
        __syncthreads();
    }

  public:
    static constexpr bool reads_entries = Preconditioner::reads_entries, is_iterative = true;
    static constexpr bool outlives_launch = Notes::outlives_launch, multiplies_entries = ByEntries;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        Note &note = note_of(system.store);
        Tally singular = Preconditioner::setup(system, shift);
        if (threadIdx.x == 0) note.shift = shift, note.cursor = {}, note.fastest = 0;
        singular = system.store.team.total(singular);
        return singular_in(singular.sum == 0 ? -1 : singular.index());
    }

    // The most that J has stretched a vector of the last solve's basis. It needs no preconditioner.
    template <class Store> __device__ __forceinline__ static double fastest_rate(Store &store) {
        const double fastest = note_of(store).fastest;
        __syncthreads(); // The next setup clears it.
        return fastest;
    }

    template <class System, class Make, class Take>
    __device__ __forceinline__ Solved solve(System &system, Make make, Take take,
                                            double tolerance) {
        auto &store = system.store;
        Note &note = note_of(store);
        Cursor at = {};
        if (is_on_host && note.cursor.is_under_way) at = note.cursor;
        Tallies residuals = {};
        if (!at.is_under_way) residuals = weigh(system, note.shift, make);
        Solved solved = {};
#pragma unroll 1
        for (;; at.is_under_way = false) {
            if (!at.is_under_way && !begin_cycle(note, at, residuals, tolerance, solved)) break;
            at.is_under_way = true;
            solved.is_waiting = !build_basis(system, note, at);
            if (solved.is_waiting) break;
            residuals = end_cycle(system, note, at);
        }
        if (solved) {
            const Scalar *solution = vector(store, SOLUTION);
            auto x = [&](int row) {
                return at.cycles == 0 ? Scalar(0) : precondition(system, note, solution, row);
            };
            store.each([&](Site site) { take(site, gather(site, x)); });
        }
        store.team.barrier();
        if constexpr (is_on_host) once([&] { note.cursor = at; });
        return solved;
    }

  private:
    // What a row's residual is divided by to give an error. A constraint has no such size. It is
    // taken for a Laplacian in two dimensions, whose inverse grows with the number of unknowns.
    template <class System>
    __device__ __forceinline__ static Real size_of_row(System &system, Scalar shift, int row) {
        if constexpr (!has_mass) return magnitude(shift);
        Real mass = 0, terms = 0;
        bool is_constraint = false;
        MassPattern::each_in_row(system.store.space, row, [&](int entry, int) {
            mass += ::fabs(system.mass(entry));
            is_constraint |= mass_entries(system.store.space)[entry].constraint != 0;
        });
        if (!has_constraints) return magnitude(shift) * mass;
        if (!is_constraint) return shift == 0 ? mass : magnitude(shift) * mass;
        system.each_term(shift, row, [&](int, Scalar term) { terms += magnitude(term); });
        return terms / unknowns;
    }

    template <class System>
    __device__ __forceinline__ static double weight_at(System &system, Site site) {
        const Number y = system.at.state(system.store, site);
        return error_weight(system.at.tolerances, site.index, y, y);
    }
    // Tallies a weighed residual as it is, and beside its component's size.
    template <class System>
    __device__ __forceinline__ static void count(System &system, Site site, Sum residual,
                                                 Tallies &residuals) {
        const double own = magnitude(system.at.state(system.store, site)) * weight_at(system, site);
        const double excess = reciprocal(::fmin(own + 1e-8, 1.0));
        residuals.first.add(norm(residual), site.index);
        residuals.second.add(norm(residual * excess), site.index);
    }

    // Sets the weights, and makes the weighed right side the first vector of the basis.
    template <class System, class Make>
    __device__ __forceinline__ static Tallies weigh(System &system, Scalar shift, Make make) {
        auto &store = system.store;
        Tallies residuals = {};
        store.each([&](Site site) {
            const double own = weight_at(system, site);
            scatter(site, make(site), [&](int row, Scalar b) {
                const Real weight = Real(own * reciprocal(size_of_row(system, shift, row)));
                Weights::in(store.space)[row] = weight;
                vector(store, 0)[row] = b * weight;
                count(system, site, cast<Sum>(b * weight), residuals);
            });
        });
        return store.team.total(residuals);
    }

    template <class System>
    __device__ __forceinline__ static Scalar precondition(System &system, Note &note,
                                                          const Scalar *v, int row) {
        const Real *weights = Weights::in(system.store.space);
        return Preconditioner::apply(system, note.shift, row,
                                     [&](int at) { return v[at] * inverse_of(weights[at]); });
    }

    // Gives false if there is to be none. Even a small right side gets one iteration, since its
    // solution may be an error estimate.
    __device__ __forceinline__ static bool begin_cycle(Note &note, Cursor &at, Tallies found,
                                                       double tolerance, Solved &solved) {
        const Tally residuals = found.first;
        const double plain = ::sqrt(squared_norm(residuals)), beta = ::sqrt(residuals.sum);
        if (plain == 0) return false;
        if (at.cycles == 0) at.first = plain;
        const double of_faint = ::sqrt(squared_norm(found.second));
        const double error =
            ::fmax(plain, ::fmin(of_faint, plain / at.first * most_demanded * tolerance));
        if (at.cycles > 0 && error <= tolerance) return false;
        // Where the cycles that are left would get to, at the last one's rate.
        const float rate = at.cycles < 2 ? 0 : float(error / at.error);
        const double at_last = error * __powf(rate, float(most_cycles - at.cycles));
        if (!(beta < INFINITY && at_last <= tolerance)) {
            const bool is_given = at.cycles == 0 && residuals.has_nan();
            solved = {false, is_given ? NOT_FINITE : UNCONVERGED, residuals.index()};
            return false;
        }
        at.error = error, at.goal = 0.8 * beta * tolerance / error, at.column = 0;
        once([&] { note.problem.begin(beta), note.scales[0] = 1 / beta; });
        return true;
    }

    // Arnoldi's process with classical Gram-Schmidt. If that loses orthogonality it only slows the
    // convergence, as end_cycle() forms the residual.
    template <class System>
    __device__ __forceinline__ static bool build_basis(System &system, Note &note, Cursor &at) {
        auto &store = system.store;
#pragma unroll 1
        do {
            const int k = at.column;
            if (!multiply(system, note, at)) return false;
            project(store, note, k);
            Scalar *next = vector(store, k + 1);
            Tally left = {};
            each_unknown(store, [&](int row) {
                Scalar rest = next[row];
#pragma unroll 4
                for (int j = 0; j <= k; ++j)
                    rest -= cast<Scalar>(note.problem.column[j] * note.scales[j]) *
                            vector(store, j)[row];
                next[row] = rest;
                left.sum += norm(cast<Sum>(rest));
            });
            const double below = ::sqrt(store.team.total(left).sum);
            once([&] {
                const double stretch = ::sqrt(norm(note.problem.column[k] - 1.0)) + below;
                const bool is_first = k == 0 && at.cycles == 0;
                note.fastest = ::fmax(is_first ? 0 : note.fastest, stretch * magnitude(note.shift));
                note.scales[k + 1] = below == 0 ? 0 : 1 / below;
                note.residual = note.problem.extend(k, below);
            });
        } while (++at.column < Restart && note.residual > at.goal);
        return true;
    }

    // The next vector of the basis becomes the weighed matrix times the preconditioned last.
    template <class System>
    __device__ __forceinline__ static bool multiply(System &system, Note &note, Cursor &at) {
        auto &store = system.store;
        const Real *weights = Weights::in(store.space), scale = Real(note.scales[at.column]);
        const Scalar *last = vector(store, at.column), shift = note.shift;
        Scalar *z = vector(store, DIRECTION), *next = vector(store, at.column + 1);
        each_unknown(store,
                     [&](int row) { z[row] = scale * precondition(system, note, last, row); });
        if constexpr (ByEntries) {
            store.team.barrier();
            each_unknown(store, [&](int row) {
                Scalar sum = 0;
                system.each_term(shift, row, [&](int column, Scalar x) { sum += x * z[column]; });
                next[row] = weights[row] * sum;
            });
            return true;
        }
#pragma unroll 1
        for (; at.part < (is_complex<Scalar> ? 2 : 1); ++at.part) {
            auto part = [&](Site site) {
                return gather(site, [&](int row) { return at.part ? imag(z[row]) : real(z[row]); });
            };
            auto subtract = [&](int row, Real product) {
                const Scalar own = has_mass ? shift * system.mass(row) : shift;
                if (at.part == 0) next[row] = weights[row] * (own * z[row] - product);
                if constexpr (is_complex<Scalar>)
                    if (at.part == 1) next[row] -= Scalar(0, weights[row] * product);
            };
            if (!system.product(part, [&](Site site, Number x) { scatter(site, x, subtract); }))
                return false;
            system.source.forget_last();
        }
        at.part = 0;
        return true;
    }

    // Makes the problem's column the next vector's inner products with the first k + 1. They share
    // one barrier of the grid.
    template <class Store>
    __device__ __forceinline__ static void project(Store &store, Note &note, int k) {
        using Team = typename Store::Team;
        constexpr int warps = Team::threads / 32;
        static_assert(warps <= most_warps);
        const int lane = int(threadIdx.x % 32), warp = int(threadIdx.x / 32);
#pragma unroll 1
        for (int first = 0; first <= k; first += at_once) {
            Products<Sum, at_once> sums = {};
            each_unknown(store, [&](int row) {
                const Sum x = cast<Sum>(vector(store, k + 1)[row]);
#pragma unroll
                for (int j = 0; j < at_once; ++j)
                    sums.of[j] += conj(cast<Sum>(vector(store, ::min(first + j, k))[row])) * x;
            });
            sums = total_of_lanes<32>(sums);
#pragma unroll
            for (int j = 0; j < at_once; ++j)
                if (lane == 0) note.of_warps[first + j][warp] = sums.of[j];
        }
        __syncthreads();
        Sum *partials = Partials::in(store.space);
        if (const int j = int(threadIdx.x); j <= k) {
            Sum sum = 0;
#pragma unroll 4
            for (int other = 0; other < warps; ++other) sum += note.of_warps[j][other];
            (Team::is_grid ? partials[j * gridDim.x + blockIdx.x] : note.problem.column[j]) =
                sum * note.scales[j];
        }
        store.team.barrier();
        if constexpr (!Team::is_grid) return;
#pragma unroll 1
        for (int j = warp; j <= k; j += warps) {
            Products<Sum, 1> sum = {};
#pragma unroll 4
            for (int block = lane; block < gridDim.x; block += 32)
                sum.of[0] += partials[j * gridDim.x + block];
            sum = total_of_lanes<32>(sum);
            if (lane == 0) note.problem.column[j] = sum.of[0];
        }
        __syncthreads();
    }

    // Adds to the solution, and makes the residual the first vector of the basis.
    template <class System>
    __device__ __forceinline__ static Tallies end_cycle(System &system, Note &note, Cursor &at) {
        auto &store = system.store;
        once([&] { note.problem.solve(at.column); });
        Scalar *solution = vector(store, SOLUTION);
        Tallies residuals = {};
        store.each([&](Site site) {
            scatter(site, Number(0), [&](int row, Real) {
                Sum change = at.cycles == 0 ? Sum(0) : cast<Sum>(solution[row]), residual = 0;
#pragma unroll 4
                for (int j = 0; j <= at.column; ++j) {
                    const Sum unit = cast<Sum>(vector(store, j)[row]) * note.scales[j];
                    if (j < at.column) change += note.problem.sides[j] * unit;
                    residual += note.problem.column[j] * unit;
                }
                solution[row] = cast<Scalar>(change);
                vector(store, 0)[row] = cast<Scalar>(residual);
                count(system, site, residual, residuals);
            });
        });
        ++at.cycles;
        return store.team.total(residuals);
    }
};

} // namespace gk::ode
