// Steps that pass over a point where a constraint leaves its algebraic unknown free, as
// z (K + x) - x does at x = -K. The solution is smooth on both sides, so the error estimate may be
// tiny; compare poles.cuh. But the constraint's derivative by that unknown changes sign.
#pragma once

#include "implicit.cuh"

namespace gk::ode {

// A small move of an algebraic unknown, away from 0.
template <class System> __device__ __forceinline__ Number nudge(System &system, Site site) {
    constexpr Real share = is_same<Real, float> ? 1e-2 : 1e-5;
    const Real z = real(system.store.result(site));
    const Real size = share * (::fabs(z) + Real(atol_of(system.at.tolerances, site.index)));
    return row_mass(system, site) == 0 ? ::copysign(size, z) : 0;
}

// Compares what the nudges do to each constraint at the result with what the attempt's Jacobian
// says. A row whose terms partly cancel may change sign harmlessly, and is left out. The vector
// Slope has the slope at the result; Work is free, and Spare is for a source that fills its output.
template <int Slope, int Work, int Spare, class System>
__device__ __forceinline__ Solved find_singularity(System system, double end) {
    auto &store = system.store;
    auto make = [&](Site site) { return store.result(site) + nudge(system, site); };
    auto keep = [&](Site site, Number slope) {
        store.set(Work, site, slope - store.get(Slope, site));
    };
    if (!evaluate_rarely(store, system.source, {end, SPARE, Spare, 0}, make, keep)) return {true};
    system.source.forget_last();
    store.each([&](Site site) { store.publish(SPARE, site, nudge(system, site)); });
    store.exchange();
    Tally flips = {}; // The sum is NaN if the nudges change M y, so that they tell nothing.
    store.with_whole(SPARE, [&](State nudges) {
        auto nudge_of = [&](int column) { return real(in_range(nudges, column / parts)); };
        each_owned(store, [&](Site site) {
            const int row = parts * site.index;
            if constexpr (!mass_is_diagonal)
                MassPattern::each_in_row(store.space, row, [&](int entry, int column) {
                    if (system.mass(entry) * nudge_of(column) != 0) flips.sum = NAN;
                });
            if (row_mass(system, site) != 0) return;
            Real expected = 0, terms = 0;
            Pattern::each_in_row(store.space, row, [&](int entry, int column) {
                const Real term = system.jacobian(entry) * nudge_of(column);
                expected += column % parts == 0 ? term : 0, terms += ::fabs(term);
            });
            const Real found = real(store.get(Work, site));
            const bool is_flipped = expected > 0 ? found < 0 : found > 0;
            const Real rounding = rounding_of(own_terms(system, site, store.result(site)));
            if (is_flipped && 2 * ::fabs(expected) > terms && ::fabs(found) > rounding)
                flips.add(1, site.index);
        });
    });
    flips = store.team.total(flips);
    return {false, flips.sum > 0 ? HIGH_INDEX : RUNNING, flips.index()};
}

// The same once for each attempt, however often that waits for the host. If it gives false, the
// trial tells why.
template <int Slope, int Work, int Spare, class System>
__device__ __forceinline__ bool check_constraints(System system, double end, bool &has_passed,
                                                  Trial &trial) {
    if (has_passed || !has_all_entries<RealSolver>) return true;
    const Solved found = find_singularity<Slope, Work, Spare>(system, end);
    has_passed = bool(found);
    if (!has_passed) trial = failed(trial, found), trial.squared_error = 4;
    return has_passed;
}

} // namespace gk::ode
