// The numbers of Radau IIA of order 5. gpukern/ode/_methods/_implicit.py works them out.
#pragma once

// clang-format off
namespace gk::ode::radau {

__constant__ constexpr double nodes[3] = %(NODES)s;
// Newton's system parts into one with a real shift and one with a complex shift, each over h.
constexpr double real_shift = %(REAL_SHIFT)s, complex_shift[2] = %(COMPLEX_SHIFT)s;
// From the stages' residuals to the right sides of those: the real one, and the parts of the other.
__constant__ constexpr double to_sides[3][3] = %(TO_SIDES)s;
// From their solutions to the change in each of the interpolant's coefficients.
__constant__ constexpr double to_coefficients[3][3] = %(TO_COEFFICIENTS)s;

} // namespace gk::ode::radau
// clang-format on
