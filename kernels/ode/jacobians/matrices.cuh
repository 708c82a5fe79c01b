// The shapes of the Jacobian and the mass matrix. gpukern/ode/_algebra.py fills them in.
#pragma once

// clang-format off
namespace gk::ode {

using Pattern = %(PATTERN)s;
using Entries = %(ENTRIES)s; // room for the Jacobian's; see workspace.cuh
constexpr bool has_mass = %(HAS_MASS)s, mass_is_diagonal = %(MASS_IS_DIAGONAL)s;
// The entries, or their pattern, are the user's. So they may be only roughly right.
constexpr bool is_jacobian_given = %(IS_GIVEN)s, is_jacobian_constant = %(IS_CONSTANT)s;
using MassPattern = %(MASS_PATTERN)s; // of space.mass
using FreedomPattern = %(FREEDOM_PATTERN)s; // of its freedoms, unless it is diagonal

} // namespace gk::ode
// clang-format on
