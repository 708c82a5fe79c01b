// A constraint with a pole at 0, such as a titration's z - K / z, has a false root beyond it.
// Neither an error estimate nor Newton's iteration sees that. So where an algebraic unknown is to
// cross 0, the constraints are evaluated just beside it.
#pragma once

#include "implicit.cuh"

namespace gk::ode {

// A function on the host might raise there.
constexpr bool seeks_zero_poles = has_poles && mass_is_diagonal && !is_on_host;

// So much of a value is left beside 0.
constexpr Real remnant = is_same<Real, float> ? 1e-25 : 1e-80;

// By a constraint's value there, and the size of its terms elsewhere. An infinite one tells
// nothing, as for z / (1 - exp(-z)).
__device__ __forceinline__ bool shows_pole(Real value, Real terms) {
    constexpr Real huge = is_same<Real, float> ? 1e10 : 1e30;
    return ::fabs(value) > huge * (1 + terms) && isfinite(value);
}

} // namespace gk::ode
