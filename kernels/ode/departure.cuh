// An action may leave its function at the root, as a bounce does. The function's sign is then only
// rounding, so it has no events until it has clearly moved. gpukern/ode/_departure.py does the same
// for functions on the host.
//
// It may go back, or on to the side that it was crossing to. If it goes on from rest or after
// turning, as a ball does whose hops have become too small to see, then its events have piled up.
#pragma once

#include "teams.cuh"

namespace gk::ode {

enum Progression { STAYING, GONE, FALLEN_THROUGH };

// Shares of a function's scale: more than its rounding, and more than may be overlooked.
constexpr double visible = is_same<Real, float> ? 0x1p-12 : 0x1p-26, large = 0x1p-10;

// Whether an action has left a function where it was, given its values before and after. One that
// jumps through 0 is never near it.
__device__ inline bool is_at_root(int side, double before, double after, double slack,
                                  double scale) {
    if (side == 0 || 4 * ::fabs(before) > scale) return false;
    return after == before || (after * side >= 0 && ::fabs(after) <= 16 * ::fabs(before) + slack);
}

// In single precision, an interpolant's rounding can pass for a steady motion over this share of a
// step.
constexpr double blurred_share = is_same<Real, float> ? 0x1p-14 : 0;

// Takes in a sample from a step of that size.
__device__ inline Progression follow_departure(Departure &x, double time, double sample,
                                               double scale, double step) {
    const double change = (sample - x.origin) * x.side, size = ::fabs(change);
    const double elapsed = ::fabs(time - x.start);
    if (change != change) return GONE;
    if (size > 4 * ::fabs(x.origin)) {
        if (x.first == 0 && size > visible * scale) return GONE; // It was held until now.
        const bool is_blurred = elapsed < blurred_share * step;
        const bool is_clear =
            x.first > 0 && size > 256 * x.first && elapsed >= 2 * x.elapsed && !is_blurred;
        if (is_clear || size > large * scale) {
            // Does it grow as less than the power 1.5 of the time?
            const double growth = change / x.change, ratio = elapsed / x.elapsed;
            const bool is_steady = growth > 0 && growth * growth < ratio * ratio * ratio;
            return change < 0 || is_steady ? GONE : FALLEN_THROUGH;
        }
    }
    if (x.first == 0) x.first = size;
    if (elapsed >= 2 * x.elapsed) x.elapsed = elapsed, x.change = change;
    return STAYING;
}

} // namespace gk::ode
