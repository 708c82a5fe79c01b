// How a solver is built. gpukern/ode/_build.py fills it in.
#pragma once

// clang-format off
namespace gk::ode {

// The square of an error norm is the larger of these shares of the mean and the peak of squares.
constexpr double share_of_mean = %(SHARE_OF_MEAN)s, share_of_peak = %(SHARE_OF_PEAK)s;

// From one work vector to the next. A device that checks accesses leaves a gap between them.
constexpr long long pitch = %(PITCH)s;
// Whether the user's code has a raw pointer to the state, whose accesses such a device must see.
constexpr bool shows_accesses = %(SHOWS_ACCESSES)s;

// Two kernels may share a solve, so that they compile at the same time: one starts, and one steps.
constexpr bool takes_start = %(TAKES_START)s, takes_steps = %(TAKES_STEPS)s;

constexpr bool is_implicit = %(IS_IMPLICIT)s, is_ensemble = %(IS_ENSEMBLE)s;
constexpr bool has_constraints = %(HAS_CONSTRAINTS)s; // from a singular mass matrix
constexpr long long array_bytes = %(ARRAY_BYTES)s, local_bytes = %(LOCAL_BYTES)s; // see workspace.cuh

constexpr bool is_on_host = %(IS_ON_HOST)s; // the right-hand side is
constexpr bool is_cheap = %(IS_CHEAP)s;   // so that each stage may have its own copy of rhs
constexpr bool uses_time = %(USES_TIME)s; // the right-hand side does, or may
constexpr bool has_poles = %(HAS_POLES)s; // in the state, or it may; see signs.cuh
constexpr bool has_poles_in_time = %(HAS_POLES_IN_TIME)s; // likewise; see methods/implicit.cuh
constexpr bool watches_poles = %(WATCHES_POLES)s, watches_jumps = %(WATCHES_JUMPS)s; // see sides.cuh
constexpr bool has_effects = %(HAS_EFFECTS)s; // it writes or prints
constexpr bool source_fills_output = %(SOURCE_FILLS_OUTPUT)s; // see sources.cuh
constexpr bool interpolates = %(INTERPOLATES)s; // some output time is before the end
constexpr bool keeps_polynomials = %(KEEPS_POLYNOMIALS)s; // for dense output
constexpr int kept_degree = %(KEPT_DEGREE)s; // of those, whichever method makes them
constexpr bool may_switch = %(MAY_SWITCH)s; // see switching.cuh
constexpr bool has_pieces = %(HAS_PIECES)s, has_switches = %(HAS_SWITCHES)s; // see pieces.cuh
constexpr bool has_actions = %(HAS_ACTIONS)s; // see actions.cuh
constexpr bool has_spans = %(HAS_SPANS)s; // see spans.cuh
constexpr bool may_follow_mesh = %(MAY_FOLLOW_MESH)s; // for the global error
// If these are false, the Job tells.
constexpr bool goes_forward = %(GOES_FORWARD)s, has_scalar_tolerances = %(HAS_SCALAR_TOLERANCES)s;

constexpr bool has_team_events = %(HAS_TEAM_EVENTS)s; // see observers.cuh
using Observed = %(OBSERVED)s; // see observations.cuh
constexpr int observed_count = %(OBSERVED_COUNT)s;
constexpr bool observes = observed_count > 0;
// As a whole, between steps.
constexpr bool exposes_state = observes || event_count > 0 || watches_poles || watches_jumps;

} // namespace gk::ode
// clang-format on
