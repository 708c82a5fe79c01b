// What a solver is compiled for. gpukern/ode/_system.py fills it in, and it comes before the
// user's source.
#pragma once

// clang-format off
namespace gk::ode {

using Number = %(T)s;
constexpr int size = %(N)s;
constexpr int reach = %(REACH)s; // -1 if the right-hand side may read any component
constexpr int event_count = %(EVENT_COUNT)s;

// Slope `last` is taken at the new state. Those after it serve only the interpolant.
constexpr int last = %(LAST)s, slopes = %(SLOPES)s;
constexpr int error_order = %(ERROR_ORDER)s, degree = %(DEGREE)s;
constexpr bool blends_errors = %(BLENDS_ERRORS)s;
constexpr double stability_limit = %(STABILITY_LIMIT)s;
constexpr double nodes[slopes] = %(NODES)s;
// The rows are named in stepper.cuh.
constexpr double weights[][slopes] = %(WEIGHTS)s;

} // namespace gk::ode
// clang-format on
