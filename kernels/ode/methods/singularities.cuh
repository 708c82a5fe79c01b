// Steps that pass over a point where a constraint leaves its algebraic unknown free, as
// z (K + x) - x does at x = -K. The solution is smooth on both sides, so the error estimate may be
// tiny; compare sides.cuh. But the constraint's derivative by that unknown changes sign.
//
// So the test nudges the result in each direction that M y does not feel. A constraint has flipped
// if that moves it the other way than the attempt's Jacobian says. Where constraints share their
// unknowns, as in a frame that turns, that may be harmless. So a second round has nudges that
// should move only those that flipped.
//
// A pole at 0 leaves that sign as it was. So an unknown that has crossed 0 is nudged back to there;
// see zero_poles.cuh.
#pragma once

#include "zero_poles.cuh"

namespace gk::ode {

// The vectors of the method that the test may use.
struct ConstraintVectors {
    int slope;           // at the result
    int effects, nudges; // free
    int flips;           // free; what was expected of a constraint that has flipped, or else 0
    int spare, lasting;  // for the output of a source, in each round
};

template <const ConstraintVectors &Vectors, class System> struct SingularityCheck {
    System system;
    RealSolver &solver;
    double end;

    __device__ __forceinline__ Solved find() {
        auto &store = system.store;
        store.each([&](Site site) {
            store.set(NUDGES, site, own_nudge(site)), store.set(FLIPS, site, 1);
        });
        Tally flips = {};
        int rounds = 0;
#pragma unroll 1
        do {
            if (rounds > 0 && !aim_at_flips()) break;
            if (!take_effects(rounds)) return {true};
            ++rounds;
            flips = find_flips();
        } while (flips.sum > 0 && flips.peak() < certain && rounds < 2);
        for (; rounds > 0; --rounds) system.source.forget_last();
        return {false, flips.sum > 0 ? HIGH_INDEX : RUNNING, flips.index()};
    }

  private:
    static constexpr int EFFECTS = Vectors.effects, NUDGES = Vectors.nudges, FLIPS = Vectors.flips;
    static constexpr int SLOPE = Vectors.slope, OUTPUT = Vectors.spare, LASTING = Vectors.lasting;
    static constexpr Real share = is_same<Real, float> ? 1e-2 : 1e-5;
    static constexpr double certain = 2; // for a flip; others count as 1

    // It leads away from 0, unless the attempt has crossed that.
    __device__ __forceinline__ Number own_nudge(Site site) {
        const Real z = real(system.store.result(site));
        const Real atol = Real(atol_of(system.at.tolerances, site.index));
        // Poles that cancel leave huge rounding errors, so a tiny crossing must be let through.
        if constexpr (seeks_zero_poles)
            if (::fabs(z) > Real(1e-3) * atol && real(system.store.state(site)) / z < 0) return -z;
        return ::copysign(share * (::fabs(z) + atol), z);
    }

    __device__ __forceinline__ bool aim_at_flips() {
        auto &store = system.store;
        auto make = [&](Site site) { return -store.get(FLIPS, site); };
        auto take = [&](Site site, Number nudge) { store.set(NUDGES, site, nudge); };
        return bool(
            solver.solve(system, make, take, 1e-3 * share / rtol_of(system.at.tolerances, 0)));
    }

    // A direction may join a large component to a tiny one, which it must not carry past 0.
    __device__ __forceinline__ void keep_from_zero() {
        constexpr double most_of_way = 0.1;
        auto &store = system.store;
        Tally ways = {};
        each_owned(store, [&](Site site) {
            const Real y = real(store.result(site)), way = -real(store.get(NUDGES, site)) / y;
            if (y != 0 && way > 0) ways.add(way, site.index);
        });
        const Real scale = Real(most_of_way / ::fmax(most_of_way, store.team.total(ways).peak()));
        store.each([&](Site site) { store.set(NUDGES, site, scale * store.get(NUDGES, site)); });
    }

    // Leaves of the nudges what M y does not feel, and finds their effects on the constraints.
    // Gives false to wait for the host.
    __device__ __forceinline__ bool take_effects(int round) {
        auto &store = system.store;
        auto nudge = [&](Site site) { return store.get(NUDGES, site); };
        times_mass<&MassEntry::freedom, FreedomPattern>(
            store, nudge, [&](Site site, Number x) { store.set(NUDGES, site, x); });
        if (!mass_is_diagonal && round > 0) keep_from_zero();
        auto make = [&](Site site) {
            return store.result(site) + nudge(site) + remnant * store.result(site);
        };
        auto put = [&](Site site, Number effect) { store.set(EFFECTS, site, effect); };
        auto keep = [&](Site site, Number slope) { put(site, slope - store.get(SLOPE, site)); };
        const Stage stage = {end, SPARE, is_on_host && round > 0 ? LASTING : OUTPUT, 0};
        if (!evaluate_rarely(store, system.source, stage, make, keep)) return false;
        times_mass<&MassEntry::constraint>(
            store, [&](Site site) { return store.get(EFFECTS, site); }, put);
        return true;
    }

    // Among those that FLIPS has. A second pass acquits any whose effect may be rounding.
    __device__ __forceinline__ Tally find_flips() {
        auto &store = system.store;
#pragma unroll 1
        for (bool is_second = false;; is_second = true) {
            store.each([&](Site site) {
                store.publish(SPARE, site,
                              is_second ? store.result(site) : store.get(NUDGES, site));
            });
            store.exchange();
            Tally flips = {};
            store.with_whole(SPARE, [&](State whole) {
                each_owned(store, [&](Site site) {
                    const Real found = real(store.get(EFFECTS, site));
                    const Real held = real(store.get(FLIPS, site));
                    if (held == 0) return;
                    Real expected = 0, terms = 0;
                    each_constraint_term(system, parts * site.index, [&](int column, Real factor) {
                        const Real term =
                            factor * part_of(in_range(whole, column / parts), column % parts);
                        expected += term, terms += ::fabs(term);
                    });
                    const bool is_pole = shows_pole(found, terms);
                    const bool has_flipped =
                        isfinite(found) && (found > 0 ? expected < 0 : found < 0 && expected > 0);
                    const bool stands =
                        is_pole || (is_second ? ::fabs(found) > rounding_of(terms) : has_flipped);
                    store.set(FLIPS, site, !stands ? 0 : is_second ? held : expected);
                    if (stands) flips.add(is_pole ? certain : 1, site.index);
                });
            });
            flips = store.team.total(flips);
            if (is_second || flips.sum == 0) return flips;
        }
    }
};

// Once for each attempt, however often that waits for the host. If it gives false, the trial tells
// why.
template <const ConstraintVectors &Vectors, class System>
__device__ __forceinline__ bool check_constraints(System system, RealSolver &solver, double end,
                                                  bool &has_passed, Trial &trial) {
    if (has_passed) return true;
    const Solved found = SingularityCheck<Vectors, System>{system, solver, end}.find();
    has_passed = bool(found);
    if (!has_passed) trial = failed(trial, found), trial.squared_error = 4;
    return has_passed;
}

} // namespace gk::ode
