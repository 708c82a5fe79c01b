// An explicit method's numbers. gpukern/ode/_methods/_explicit.py fills them in.
#pragma once

// clang-format off
namespace gk::ode::explicit_rk {

// Slope `last` is taken at the result. Those after it serve only the interpolant.
constexpr int last = %(LAST)s, slopes = %(SLOPES)s;
constexpr int idle_slope = %(IDLE_SLOPE)s; // one that only the stages use, or else `slopes`
constexpr unsigned long long interpolant_slopes = %(INTERPOLANT_SLOPES)s; // a bit for each
constexpr int estimate_order = %(ERROR_ORDER)s, polynomial_degree = %(DEGREE)s;
constexpr bool blends_errors = %(BLENDS_ERRORS)s;
constexpr double stability_limit = %(STABILITY_LIMIT)s;
__constant__ constexpr double nodes[slopes] = %(NODES)s;
// The rows are named in explicit_interpolant.cuh.
__constant__ constexpr double weights[][slopes] = %(WEIGHTS)s;

} // namespace gk::ode::explicit_rk
// clang-format on
