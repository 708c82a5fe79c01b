// What an attempt does to a component that it leaves negative. signs.cuh decides what follows.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

constexpr double deepest_noise = 10; // in units of atol

// +0 counts, and -0 does not. It takes one comparison of integers.
__device__ __forceinline__ bool is_finite_and_positive(double x) {
    return unsigned(__double2hiint(x)) < 0x7ff00000;
}
__device__ __forceinline__ bool is_finite_and_positive(float x) {
    return __float_as_uint(x) < 0x7f800000;
}

// From the least alarming. From DIPS on, it was 0 or more but for noise.
enum Descent : signed char {
    STAYS,
    WAS_NEGATIVE, // though no step has made any so
    DIPS,         // It ends within the tolerances or the noise.
    CREEPS,       // It does so, and has just crossed 0, perhaps rightly.
    OVERSHOOTS,   // It ends beyond those, and no longer falls.
    SINKS,        // It ends within them, and may run away as with y' = -y^2.
    ESCAPES,      // It leaves the noise...
    RUNS_AWAY,    // ...in a step that is short enough to trust.
    PLUNGES,      // It crosses 0 and goes beyond the tolerances.
};

// One for each component, in job.marks. Only rare paths touch them, and they start as garbage.
struct Mark {
    Signs signs;     // its own, once the member's are SIGNED or more; never POSITIVE
    Descent descent; // in this attempt; see is_sparing
    bool is_true[2]; // that descent, as far as the last even and the last odd test have shown
    bool is_source;  // of growth, perhaps; see growth.cuh
};

// A complex state may have real components, as for populations beside amplitudes.
template <class T> __device__ __forceinline__ bool is_real(T y) {
    if constexpr (is_complex<T>) return ::fabs(y.imag()) <= Real(1e-6) * ::fabs(y.real());
    return true;
}

// With a mass that is not diagonal, the right-hand side is no slope.
template <class Method, class = const bool> constexpr bool mixes_slopes = false;
template <class Method>
constexpr bool mixes_slopes<Method, decltype(Method::mixes_slopes)> = Method::mixes_slopes;

// It is 0 for an algebraic unknown, which has no slope to go by.
template <class Method> __device__ __forceinline__ Real own_mass(Method &method, Site site) {
    if constexpr (is_implicit && !mixes_slopes<Method>) return diagonal_mass(method.store, site);
    return 1;
}

// A team marks only what ends negative, which spares it a store for each component in each step.
template <class Method> constexpr bool is_sparing = decltype(Method::store)::Team::most_threads > 1;

struct Lookout {
    Tolerances given;
    Mark *marks;
    Signs signs;       // the member's
    bool may_doubt;    // Otherwise nothing SINKS.
    bool is_near_pole; // So no fall is too small for that.

    __device__ double atol(int index) const { return atol_of(given, index); }

    // Marks the descents of this patch, and adds them to `found`, whose sum counts WAS_NEGATIVE.
    template <class Method>
    __device__ __forceinline__ void add_descents(Method &method, double h, Tally &found) const {
        auto &store = method.store;
        auto visit = [&](auto put) {
            store.each([&](Site site) {
                if (!store.owns(site)) return;
                const Number y0 = store.state(site), y1 = store.result(site);
                const Real mass = own_mass(method, site);
                const bool falls = mixes_slopes<Method>
                                       ? real(y1) < real(y0)
                                       : h * mass * real(method.result_slope(site)) < 0;
                put(site, Move{real(y0), real(y1), falls, mass != 0 && is_real(y0) && is_real(y1)});
            });
        };
        for_items<Move>(store, visit, [&](int index, Move move) {
            if (is_sparing<Method> && __builtin_expect(!(move.y1 < 0), true)) return;
            const Descent descent =
                move.counts ? descent_of(index, move.y0, move.y1, move.falls) : STAYS;
            marks[index].descent = descent;
            Tally own = {};
            own.add(descent, index);
            own.sum = descent == WAS_NEGATIVE;
            found = merge(found, own);
        });
    }

    // For a thread that is alone: whether a glance shows that all would stay.
    template <class Store> __device__ __forceinline__ bool sees_no_descent(Store &store) const {
        bool is_clear = signs != POSITIVE;
        store.each([&](Site site) {
            is_clear &= !(real(store.result(site)) < 0 &&
                          real(store.state(site)) >= -deepest_noise * atol(site.index));
        });
        return is_clear;
    }

  private:
    struct Move {
        Real y0, y1;
        bool falls, counts;
    };

    __device__ __forceinline__ Descent descent_of(int index, Real y0, Real y1, bool falls) const {
        if (!(y1 < 0)) return STAYS;
        const bool crosses = y0 >= 0;
        if (!crosses && signs == POSITIVE) return WAS_NEGATIVE;
        const double noise = deepest_noise * atol(index);
        if (y0 < -noise) return STAYS;
        const Signs own = signs < SIGNED ? STRAY : marks[index].signs;
        if (own == SWINGING || (own == SIGNED && !crosses)) return STAYS;
        if (crosses ? -y1 >= error_scale(given, index, y0, y1) : y1 < -noise)
            return !falls                ? OVERSHOOTS
                   : crosses             ? PLUNGES
                   : y0 - y1 < noise / 2 ? RUNS_AWAY
                                         : ESCAPES;
        if (!falls) return DIPS;
        // The ripples ahead of a front are tiny, and come out of nothing. A large system always has
        // some that do not.
        const bool is_noticeable = y1 < 2 * y0 && -y1 > 1e-4 * atol(index);
        const bool sinks = is_noticeable || (has_poles && is_near_pole && y1 < y0) ||
                           (size <= 128 && -y1 < 1000 * y0);
        if (sinks && may_doubt) return SINKS;
        // The first crossing of all is tested however tiny, since it may be a seed's.
        return crosses && own == STRAY && (sinks || signs != STRAY) ? CREEPS : DIPS;
    }
};

} // namespace gk::ode
