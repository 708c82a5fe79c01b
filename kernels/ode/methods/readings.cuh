// What an explicit method's stages tell of the system's rates. Few attempts need that, so all
// places share one copy.
#pragma once

#include "surges.cuh"

namespace gk::ode::explicit_rk {

// Sums over components.
struct PlainReadings {
    double excess; // positive near the stability limit
    double votes;  // see surges.cuh
};
template <bool ForAuto> struct Readings : PlainReadings {};
template <> struct Readings<true> : PlainReadings { double overlap, square, travelled; };

// Two slopes at nearly the same state give z, which is h times the system's largest rate (Hairer
// and Wanner, Solving Ordinary Differential Equations II, section IV.2). In units of the limit, the
// excess is positive left of Re z = -0.5, or for waves, outside a circle through that and 0.7i.
template <bool ForAuto>
__device__ __noinline__ Readings<ForAuto> with_reading(Readings<ForAuto> sums, Course course,
                                                       double h, Tolerances given, int index,
                                                       bool heeds_waves) {
    // Without a weight, a large slow component would hide a small fast one.
    const double weight = rough_error_weight(given, index, course.y0, course.y0);
    const Wide slope = cast<Wide>(course.slope_change) * weight;
    const Wide state = cast<Wide>(course.state_change) * (stability_limit * weight);
    const double overlap = real(conj(state) * slope), square = norm(state);
    sums.excess += (heeds_waves ? norm(slope) - 0.25 * square : 0) - 0.48 * overlap - 0.24 * square;
    if constexpr (ForAuto) {
        sums.overlap += overlap, sums.square += square;
        sums.travelled += weighted_square(course.y1 - course.y0, weight) -
                          weighted_square(course.first, h / 4 * weight);
    }
    if (may_surge(course.y0, course.first, course.last, h, weight))
        sums.votes += vote(course, h, weight);
    return sums;
}

} // namespace gk::ode::explicit_rk
