// A Jacobian, or a pattern, that rests on the user's word may be wrong. Steps then shrink until
// each meets the tolerances, but they all err the same way, and thousands of them add up to
// anything. So each such Jacobian is compared with a difference, and what it may spoil is held to a
// share of the step's own change. The solve is then right, or crawls and fails as WRONG_JACOBIAN.
#pragma once

#include "implicit.cuh"

namespace gk::ode {

// Part of an implicit method's `memory`.
template <bool MayBeWrong = may_be_wrong> struct Distrust {
    static constexpr bool is_wrong = false;
    template <class System> __device__ static bool examine(System &) { return true; }
    __device__ static void count_step() {}
    __device__ static bool may_add_up(Number, Number, double) { return false; }
    __device__ static Real trusted(Real terms) { return terms; }
};

template <> struct Distrust<true> {
    int steps, worst;
    bool is_wrong; // the last Jacobian, in the row of that component

    // Once after each update(). It returns false to wait for the host.
    template <class System> __device__ __forceinline__ bool examine(System &system) {
        auto &store = system.store;
        constexpr int spare = decltype(system.at)::output;
        auto v = [&](Site site) { return direction(system, site); };
        if (!system.product(v, [&](Site site, Number x) { store.set(spare, site, x); }))
            return false;
        system.source.forget_last();
        store.each([&](Site site) { store.publish(SPARE, site, v(site)); });
        store.exchange();
        Tally misfits = {};
        store.with_whole(SPARE, [&](State whole) {
            each_owned(store, [&](Site site) {
                const Real least =
                    magnitude(system.at.slope(store, site)) +
                    row_mass(system, site) * magnitude(v(site)) / ::fabs(Real(system.at.step));
                scatter(site, store.get(spare, site), [&](int row, Real gap) {
                    Real terms = least;
                    Pattern::each_in_row(store.space, row, [&](int entry, int column) {
                        const Real term = system.jacobian(entry) *
                                          part_of(in_range(whole, column / parts), column % parts);
                        gap -= term, terms += ::fabs(term);
                    });
                    if (::fabs(gap) > least_misfit * terms)
                        misfits.add(::fabs(gap) / terms, site.index);
                });
            });
        });
        misfits = store.team.total(misfits);
        is_wrong = misfits.sum > 0, worst = misfits.index();
        return true;
    }
    __device__ void count_step() { ++steps; }

    // Whether that error is too much for each step to make, where a component changes so much.
    // Newton's iteration may keep a Jacobian that seemed right for ever, so even then the errors
    // must add up to no more than the harmonic series.
    __device__ __forceinline__ double allowance(Number change, double weight) const {
        const double least = is_wrong ? harmless : ::fmax(harmless, 1.0 / (steps + 1));
        return ::fmax(1e-3 * magnitude(change) * weight, least);
    }
    __device__ __forceinline__ bool may_add_up(Number error, Number change, double weight) const {
        return magnitude(error) * weight > allowance(change, weight);
    }

    // Of terms whose rounding would excuse a residual.
    __device__ Real trusted(Real terms) const { return is_wrong ? 0 : terms; }

  private:
    // Of a row's terms. A difference is far better than that.
    static constexpr Real least_misfit = is_same<Real, float> ? 3e-2 : 1e-4;

    // About the size of the state, with no rule that a matrix could share.
    template <class System>
    __device__ __forceinline__ static Number direction(System &system, Site site) {
        const Tolerances &given = system.at.tolerances;
        const double atol = atol_of(given, site.index);
        const Number y = system.at.state(system.store, site);
        const Real own = y == Number(0) ? Real(atol) : real(y) < 0 ? -magnitude(y) : magnitude(y);
        return gather(site, [&](int unknown) {
            const unsigned scrambled = (unknown + 1u) * (unknown + 1u) * 0x9e3779b9u;
            return own * (Real(0.5) + Real(0x1p-32) * Real(scrambled));
        });
    }
};

// Whether no further iteration would make a correction smaller, or it cannot add up.
template <class System>
__device__ __forceinline__ bool is_excused(System &system, Site site, Number residual,
                                           Number correction, Number y, Real terms) {
    return magnitude(residual) <= rounding_of(terms) ||
           magnitude(correction) <= rounding_of(magnitude(y)) || row_mass(system, site) == 0;
}

} // namespace gk::ode
