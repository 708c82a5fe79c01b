// Where an explicit method has its slopes and weights, and the curve that they make within a step.
#pragma once

#include "method.cuh"

namespace gk::ode::explicit_rk {

// The rows of `weights`: one for each slope's state, and then these.
enum Row { ERROR = slopes, COARSE_ERROR, SLOPE_CHANGE, STATE_CHANGE, POLYNOMIAL };

// The vectors. Slope s is FIRST + s.
enum Vector {
    LOST = 0,
    FIRST = compensates ? 1 : 0,
    NEXT_LOST = FIRST + idle_slope,
    VECTORS = FIRST + slopes + (compensates && idle_slope == slopes ? 1 : 0),
};

template <class Store> class Interpolant {
    Store &store;
    double h;
    double in_value[slopes] = {}, in_derivative[slopes] = {}; // the weight of each slope

  public:
    // At the fraction x of the step. The coefficients multiply x, x(1 - x), x^2(1 - x) and so on,
    // which cancels far less than powers of x would.
    __device__ __forceinline__ Interpolant(Store &store, double h, double x) : store(store), h(h) {
#pragma unroll(polynomial_degree <= 4 ? 4 : 1)
        for (int power = polynomial_degree - 1; power >= 0; --power) {
            const double term = power % 2 ? 1 - x : x, sign = power % 2 ? -1 : 1;
#pragma unroll
            for (int s = 0; s < slopes; ++s) {
                if (!(interpolant_slopes >> s & 1)) continue;
                const double inner = in_value[s] + weights[POLYNOMIAL + power][s];
                in_derivative[s] = in_derivative[s] * term + inner * sign;
                in_value[s] = inner * term;
            }
        }
    }

    __device__ __forceinline__ Number value(Site site) const {
        Number increment = Real(h) * weighted(in_value, site);
        if constexpr (compensates) increment += store.get(LOST, site);
        return store.state(site) + increment;
    }
    __device__ __forceinline__ Number derivative(Site site) const {
        return weighted(in_derivative, site);
    }

  private:
    __device__ __forceinline__ Number weighted(const double *factors, Site site) const {
        Number sum = -Number(0);
#pragma unroll
        for (int s = 0; s < slopes; ++s)
            if (interpolant_slopes >> s & 1) sum += Real(factors[s]) * store.get(FIRST + s, site);
        return sum;
    }
};

} // namespace gk::ode::explicit_rk
