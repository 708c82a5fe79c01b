// The linear solvers of an implicit method. gpukern/ode/_algebra.py fills them in.
#pragma once

// clang-format off
namespace gk::ode {

using RealSolver = %(REAL_SOLVER)s;
using ComplexSolver = %(COMPLEX_SOLVER)s; // void unless the method has complex shifts

} // namespace gk::ode
// clang-format on
