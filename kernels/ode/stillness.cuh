// A large system that starts at rest but for noise far below the tolerances. The error control sees
// nothing of it, and among many modes that decay, growth.cuh may find one that grows only once the
// steps have damped it. So until something has moved by its tolerance, the tolerances are scaled
// down to the noise. That follows a stable system's noise only until it has mostly decayed.
#pragma once

#include "unknowns.cuh"

namespace gk::ode {

// Part of a stiff method's `memory`.
struct Stillness {
    static constexpr float resolution = 1e-3f; // of the noise
    static constexpr int most_attempts = 300;

    float stir; // the most that a step has moved a component, in units of its tolerance

    __device__ bool lasts(const Control &control) const {
        return stir < 1 && control.attempts < most_attempts;
    }
    // Of the tolerances.
    __device__ float share(const Control &control) const {
        return lasts(control) && stir > 0 ? resolution * stir : 1;
    }

    // Before an attempt is concluded. One that is rejected may have met a jump, which no step could
    // pass with such tolerances, and so it counts too.
    template <class Store>
    __device__ __forceinline__ void follow(Store &store, const Tolerances &given, bool has_result) {
        Tally moves = {};
        each_owned(store, [&](Site site) {
            moves.add(move_of(given, site.index, store.state(site), store.result(site)), 0);
        });
        const float peak = float(store.team.total(moves).peak());
        stir = has_result ? ::fmaxf(stir, peak) : stir / resolution;
    }

  private:
    // No scaled tolerance may come near the rounding.
    __device__ __noinline__ static double move_of(Tolerances given, int index, Number y0,
                                                  Number y1) {
        const double own = magnitude(y0), atol = atol_of(given, index);
        const double least = 100 * epsilon / resolution * own * rough_reciprocal(atol);
        return ::fmax(magnitude(y1 - y0) * rough_reciprocal(atol + rtol_of(given, index) * own),
                      least);
    }
};

// A small system has all that it needs in growth.cuh.
template <bool IsLarge> struct StillnessIf : Stillness {};
template <> struct StillnessIf<false> {};
using StillnessIfLarge = StillnessIf<(size > 128)>;

template <class Method, class = float> constexpr bool watches_stillness = false;
template <class Method>
constexpr bool watches_stillness<Method, decltype(((Method *)0)->memory.stillness.stir)> = true;

} // namespace gk::ode
