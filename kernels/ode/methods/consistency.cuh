// The start of a method that takes a mass matrix. Where that is singular, the state must meet
// constraints C f(t, y) = 0, and may not at the start or after a jump. Then Newton's iteration
// moves it there, with M y held fixed: only the algebraic unknowns change.
#pragma once

#include "zero_poles.cuh"

namespace gk::ode {

// The matrix of that iteration has the rows of M, but for those that others make redundant. Each of
// those gives way to a constraint's row of -C J.
template <class System> struct Constrained : System {
    template <class Scalar, class F>
    __device__ __forceinline__ void each_term(Scalar, int row, F f) const {
        if (each_constraint_term(*this, row, [&](int column, Real x) { f(column, Scalar(-x)); }))
            return;
        MassPattern::each_in_row(this->store.space, row, [&](int entry, int column) {
            f(column, Scalar(this->mass(entry)));
        });
    }
};

// How far the iteration has got. It starts as zeros.
struct Search {
    bool is_over;
    Status status;
    int worst;
    int passes, jacobians, of_jacobian;
    double share;   // of the correction that is on trial; 0 where a new one is due
    double size;    // of that, squared
    double to_zero; // the share at which an unknown crosses 0, while that is to be probed; else 0
};

// A correction is taken as far as makes the next one smaller (Deuflhard, Newton Methods for
// Nonlinear Problems, section 3.3). Sizes are in the norm of the steps.
template <int Slope, int Work, int Correction, int Probe, class Store, class Source>
__device__ __forceinline__ bool search_for_consistency(Store &store, Source &source, const Job &job,
                                                       Entries &jacobian, RealSolver &solver,
                                                       Search &search) {
    constexpr int most_passes = 400;
    constexpr double negligible = 1e-3, least_share = 1e-12, far = 30;
    auto plain = linearised(store, source,
                            Point<the_state, Slope, Probe>{job.t0, 1, job.tolerances}, jacobian);
    Constrained<decltype(plain)> system = {plain};
    auto end_with = [&](Status status) { search.is_over = true, search.status = status; };
    auto zero_at = [&](Site site) { // a share of the correction
        return -real(store.state(site)) / real(store.get(Correction, site));
    };
    auto crosses = [&](Site site) { return zero_at(site) > 0 && zero_at(site) <= 1; };
    auto tried = [&](Site site) {
        if (seeks_zero_poles && search.to_zero > 0)
            return store.state(site) * (crosses(site) ? remnant : 1);
        if (search.share == 0) return store.state(site);
        return store.state(site) + Real(search.share) * store.get(Correction, site);
    };
#pragma unroll 1
    while (!search.is_over) {
        const bool is_new = search.share == 0;
        auto keep = [&](Site site, Number slope) { store.set(Slope, site, slope); };
        if (!evaluate(store, source, {job.t0, SPARE, Slope, 0}, tried, keep)) return false;
        if (is_new && !system.update(search.of_jacobian)) return false;
        Solved solved = {};
        if (is_new || (is_on_host && !RealSolver::outlives_launch))
            solved = solver.setup(system, Real(0));
        auto put = [&](Site site, Number x) { store.set(Work, site, x); };
        times_mass<&MassEntry::constraint>(
            store, [&](Site site) { return store.get(Slope, site); }, put);
        if (seeks_zero_poles && search.to_zero > 0) {
            Tally poles = {};
            each_owned(store,
                       [&](Site at) { poles.sum += shows_pole(real(store.get(Work, at)), 0); });
            if (store.team.total(poles).sum > 0)
                search.share = ::fmin(search.share, 0.9 * search.to_zero);
            search.to_zero = 0;
            continue;
        }
        if (solved)
            solved = solver.solve(
                system, [&](Site site) { return store.get(Work, site); }, put, negligible / 10);
        if (solved.is_waiting) return false;
        source.forget_last();
        search.jacobians += is_new, search.of_jacobian = 0, search.worst = solved.worst;
        if (++search.passes == most_passes || !solved) {
            const bool is_degenerate = solved.failure == SINGULAR && search.passes == 1;
            end_with(is_degenerate ? HIGH_INDEX : INCONSISTENT);
            break;
        }

        Tally sizes = {};
        store.each([&](Site site) {
            const Number y = store.state(site), next = store.get(Work, site);
            if (is_new) store.set(Correction, site, next);
            const double weight =
                shared_error_weight(job.tolerances, site.index, y, y + store.get(Correction, site));
            if (store.owns(site)) sizes.add(weighted_square(next, weight), site.index);
        });
        sizes = store.team.total(sizes);
        const double size = squared_norm(sizes), demanded = 1 - search.share / 4;
        search.worst = sizes.index();
        if (is_new) {
            search.size = size, search.share = 1;
            // A leap could go past a fold, to another root.
            if (job.is_mending && size > far * far) search.share = far / ::sqrt(size);
            if constexpr (seeks_zero_poles) {
                Tally nearness = {};
                each_owned(store, [&](Site site) {
                    if (crosses(site)) nearness.add(1 / double(zero_at(site)), site.index);
                });
                const double nearest = store.team.total(nearness).peak();
                search.to_zero = nearest > 0 ? 1 / nearest : 0;
            }
            if (!(size > negligible * negligible)) end_with(size == size ? RUNNING : INCONSISTENT);
        } else if (size < demanded * demanded * search.size) {
            store.each([&](Site site) { store.set_state(site, tried(site)); });
            search.share = 0;
        } else if (search.size < 1 && size < 1) { // Rounding allows no more.
            end_with(RUNNING);
        } else if ((search.share /= 4) < least_share) {
            end_with(INCONSISTENT);
        }
    }
    return true;
}

// Leaves the slope in the vector Slope, and uses the other three.
template <int ErrorOrder, int Slope, int Work, int Other, int Probe, class Store, class Source>
__device__ __forceinline__ Start start_implicit(Store &store, Source &source, const Job &job,
                                                Entries &jacobian, RealSolver &solver,
                                                Search &search) {
    if constexpr (has_constraints)
        if (!search_for_consistency<Slope, Work, Other, Probe>(store, source, job, jacobian, solver,
                                                               search))
            return waiting<Start>();
    Start start = take_first_slope<ErrorOrder, Slope, Work>(store, source, job);
    if (!has_constraints || start.is_waiting) return start;
    if (start.status == RUNNING) start.status = search.status, start.worst = search.worst;
    start.evaluations += search.passes, start.jacobians = search.jacobians;
    search = {};
    return start;
}

} // namespace gk::ode
