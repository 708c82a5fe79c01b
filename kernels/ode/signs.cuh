// Steps that make a component negative by mistake. Beyond 0, kinetics have solutions that are
// smooth and absurd, and no error estimate tells those from the true one. A step gets there by
// passing over the time when a substrate runs out, or by an error in a component below atol.
//
// The test is to put such components back to 0: they can only have crossed if one of them falls
// there. A false crossing is rejected, unless it may be harmless noise. If what was let through
// then runs away, the solve fails.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

// +0 counts, and -0 does not. It takes one comparison of integers.
__device__ __forceinline__ bool is_finite_and_positive(double x) {
    return unsigned(__double2hiint(x)) < 0x7ff00000;
}
__device__ __forceinline__ bool is_finite_and_positive(float x) {
    return __float_as_uint(x) < 0x7f800000;
}

// Noise may be falling too. So only this many false crossings within the tolerances are rejected,
// for each one beyond them.
constexpr int most_doubts = 100;
constexpr double deepest_noise = 10; // in units of atol

// What an attempt does to a component that it leaves negative, from the least alarming.
enum Descent {
    STAYS,
    DIPS,         // It crosses 0 within the tolerances, and no longer falls.
    SINKS,        // It does so, and may run away as with y' = -y^2.
    WAS_NEGATIVE, // though no step has made any so
    ESCAPES,      // It leaves the noise...
    RUNS_AWAY,    // ...in a step that is short enough to trust.
    PLUNGES,      // It crosses 0 and goes beyond the tolerances.
};

struct Verdict {
    Signs signs;     // if the attempt is completed
    Descent mistake; // for which it is to be rejected, or STAYS
    int worst;
    bool is_waiting;
};

// The vector `Spare` is free.
template <class Method, int Spare> struct SignCheck {
    Method &method;
    const Tolerances &given;
    Signs signs;
    double t, end;

    template <class F> __device__ __forceinline__ Verdict judge(F may_doubt) {
        auto &store = method.store;
        bool is_positive = true;
        store.each(
            [&](Site site) { is_positive &= is_finite_and_positive(real(store.result(site))); });
        if (decltype(store.team)::most_threads == 1 && __builtin_expect(is_positive, true))
            return {signs};
        const Tally found = store.team.total(is_positive ? Tally{} : find_descents());
        if (__builtin_expect(found.peak() == STAYS, true)) return {signs};
        const auto descent = Descent(int(found.peak()));
        if (descent == WAS_NEGATIVE) return {SIGNED};
        const Signs stray = signs == POSITIVE ? STRAY : signs;
        const bool is_tolerated = descent == DIPS || (descent == SINKS && !may_doubt());
        if (descent == DIPS || (is_tolerated && signs != POSITIVE)) return {stray};

        bool is_true = false;
        if (!test_at_zero(descent == PLUNGES, is_true)) return {signs, STAYS, 0, true};
        if (is_true) return {descent == PLUNGES || signs == SWINGING ? SWINGING : SIGNED};
        return is_tolerated ? Verdict{stray} : Verdict{signs, descent, found.index()};
    }

  private:
    __device__ double atol(Site site) const {
        return given.atols ? given.atols[site.index] : given.atol;
    }

    __device__ __forceinline__ Real mass(Site site) const {
        if constexpr (is_implicit) return diagonal_mass(method.store, site);
        return 1;
    }

    __device__ __forceinline__ bool falls(Site site) const {
        return (end - t) * mass(site) * real(method.result_slope(site)) < 0;
    }

    // The change over the attempt at that value of the right-hand side.
    __device__ __forceinline__ double change(Site site, Number slope) const {
        return (end - t) * real(slope) * reciprocal(double(mass(site)));
    }

    // Whether it ends negative, and was 0 or more but for noise. An algebraic unknown has no slope
    // to go by.
    __device__ __forceinline__ bool is_suspect(Site site) const {
        const double noise = signs == STRAY ? deepest_noise * atol(site) : 0;
        return real(method.store.result(site)) < 0 && real(method.store.state(site)) >= -noise &&
               mass(site) != 0;
    }

    __device__ __forceinline__ Descent descent_of(Site site) const {
        const Real y0 = real(method.store.state(site)), y1 = real(method.store.result(site));
        if (signs == POSITIVE && y0 < 0 && mass(site) != 0) return WAS_NEGATIVE;
        if (!is_suspect(site)) return STAYS;
        const double noise = deepest_noise * atol(site);
        if (y0 >= 0 && -y1 >= error_scale(given, site.index, y0, y1)) return PLUNGES;
        if (y0 < 0 && y1 < -noise) return falls(site) && y0 - y1 < noise / 2 ? RUNS_AWAY : ESCAPES;
        // The ripples ahead of a front are tiny, and come out of nothing. A large system always has
        // some that do not.
        const bool is_noticeable = y1 < 2 * y0 && -y1 > 1e-4 * atol(site);
        const bool is_overshoot = size <= 128 && -y1 < 1000 * y0;
        return falls(site) && (is_noticeable || is_overshoot) ? SINKS : DIPS;
    }

    // The peak is the most alarming of this thread's.
    __device__ __forceinline__ Tally find_descents() const {
        auto &store = method.store;
        bool is_plain = false;
        if (signs >= SIGNED) {
            is_plain = true;
            store.each([&](Site site) {
                is_plain &= !(real(store.result(site)) < 0 && real(store.state(site)) >= 0);
            });
        }
        Tally found = {};
        if (!is_plain)
            each_owned(store, [&](Site site) { found.add(descent_of(site), site.index); });
        return found;
    }

    // To get beyond the tolerances, a component must fall by more than rounding would explain.
    __device__ __forceinline__ bool test_at_zero(bool is_deep, bool &is_true) {
        auto &store = method.store;
        auto make = [&](Site site) { return is_suspect(site) ? Number(0) : store.result(site); };
        auto take = [&](Site site, Number slope) {
            is_true |=
                is_suspect(site) && !(change(site, slope) >= (is_deep ? -0.01 * atol(site) : 0));
        };
        if (!evaluate(store, method.source, {end, SPARE, Spare, 0}, make, take)) return false;
        method.source.forget_last();
        is_true = store.team.total(Tally{is_true ? 1.0 : 0}).sum > 0;
        return true;
    }
};

} // namespace gk::ode
