// A Runge-Kutta method damps no seed (seeds.cuh). But one grows too slowly in a step that is long
// beside its time scale, and so would emerge late. Its sign is a slope that surges while it is too
// small for the error control, at a rate that the stages show to be feedback.
//
// Far ahead of a front, a component that is only driven looks much the same. But there the surges
// fade towards the front, where they are largest. So each votes with its size.
#pragma once

#include "../unknowns.cuh"
#include "method.cuh"

namespace gk::ode::explicit_rk {

// Of one component in an attempt.
struct Course {
    Number y0, y1, first, last;        // states and slopes
    Number slope_change, state_change; // between two stages; the latter is over the step
};

// About the binary logarithm, in these units, and with a bias.
constexpr unsigned octave = 1 << 20, level_of_one = 1023 * octave;
template <class T> __device__ __forceinline__ unsigned level(T x) {
    if constexpr (is_complex<T>)
        return ::max(level(x.real()), level(x.imag()));
    else if constexpr (is_same<T, float>)
        return ((__float_as_int(x) & INT_MAX) >> 3) + (level_of_one - 127 * octave);
    else
        return __double2hiint(x) & INT_MAX;
}

// Whether the slope has tripled, and at the start the component was below 16 tolerances or moved by
// less than one. A lone thread asks this in every step, so it leaves the slow arithmetic alone.
__device__ __forceinline__ bool may_surge(Number y0, Number first, Number last, double h,
                                          double weight) {
    const unsigned move = level(first) + level(h) - level_of_one;
    const int least = ::min(int(move + 4 * octave), int(level(y0)));
    return (level(last) > level(first) + 3 * octave / 2) &
           (least < int(2 * level_of_one + 4 * octave - level(weight)));
}

// With as few stages as RK23's, a decay can take over from a seed with no surge.
constexpr double misfit_of_decay = last > 3 ? 0.06 : 1e-6;
constexpr double sure_vote = 1e250; // No others add up to that.

// For a component that may surge. It is positive if the step is too long for it.
__device__ __forceinline__ double vote(const Course &course, double h, double weight) {
    const double largest = magnitude(course.last), size = ::fabs(h) * largest * weight;
    const double unit = rough_reciprocal(largest), per_step = unit * reciprocal(h);
    auto scaled = [](Number x, double factor) { return cast<Wide>(x) * factor; };
    const Wide first = scaled(course.first, unit), last = scaled(course.last, unit);
    const Wide mean = scaled(course.y1 - course.y0, per_step);
    const Wide apart = scaled(course.state_change, unit), felt = scaled(course.slope_change, unit);
    // The step times the rate, as the stages have it and as the whole step has.
    const Wide z = felt * reciprocal(norm(apart)) * conj(apart);
    const float overall = ::sqrtf(__fdividef(float(norm(last - first)), float(norm(mean))));
    // The squared misfits of a constant rate about any state, and of any rate about 0.
    const double steady = norm(z * mean - (last - first));
    const double proportional = norm(z * scaled(course.y1, per_step) - last);

    // A power of the time surges by far more than its rate explains.
    const float before = float(norm(first));
    const bool is_explained = (overall > 40) | (before * __expf(2 * overall) > 0.6f);
    const bool surges = (before < 0.01f) & is_explained;
    const bool is_growth = (steady < 0.06) & (real(z) > 0.7 * stability_limit);
    // A seed may turn, or drag along a mode that decays faster and takes over in a long step. Then
    // feedback shows in stages that differ by much. But a fast decay alone, which fits one rate and
    // falls at the start, is stiffness: rejecting its steps would hide that from "auto".
    const bool is_from_zero = magnitude(course.y0) <= 4 * ::fabs(h) * magnitude(course.first);
    const bool is_unstable = is_from_zero & ((steady < 0.06) | (norm(felt) > 0.1)) &
                             (norm(z) > 0.5 * stability_limit * stability_limit);
    const bool only_decays = (real(z) <= 0) & (steady <= misfit_of_decay) &
                             (real(conj(scaled(course.y0, per_step)) * first) <= 0);
    const bool only_turns = real(z) * real(z) < 0.005 * norm(z); // as a wave does
    const bool is_seed = surges & (is_growth | (is_unstable & !only_decays & !only_turns));
    // No front fits so well, except in its farthest tail, which is tiny and very steep.
    const bool is_exact = ::fmin(steady, proportional) < 1e-17;
    const bool fits =
        overall < 100 ? is_exact | (steady + proportional < 5e-9) : is_exact & (size > 1e-50);
    if (!(largest > 1e-290)) return 0;
    if (is_seed & fits) return sure_vote;
    // Any component has a slope that surges after it turns round. That must not hide a seed.
    const double say = is_from_zero ? 1e200 : steady < 0.36 ? 1 : 0;
    return size * say * (is_seed ? 1 : -2);
}

} // namespace gk::ode::explicit_rk
