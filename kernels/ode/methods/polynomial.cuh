// An interpolant that is made of a method's coefficient().
#pragma once

#include "method.cuh"

namespace gk::ode {

// The interpolant of a method whose coefficients are cheap, at the fraction x of a step of size h.
template <class Method> struct Polynomial {
    Method &method;
    Real x;
    double h;

    __device__ __forceinline__ Number increment(Site site) const {
        Number sum = -Number(0);
#pragma unroll
        for (int power = Method::degree - 1; power >= 0; --power)
            sum = (sum + method.coefficient(power, site)) * term(power);
        return sum;
    }
    __device__ __forceinline__ Number value(Site site) const {
        return method.store.state(site) + increment(site);
    }
    __device__ __forceinline__ Number derivative(Site site) const {
        Number sum = -Number(0), slope = -Number(0);
#pragma unroll
        for (int power = Method::degree - 1; power >= 0; --power) {
            sum += method.coefficient(power, site);
            slope = slope * term(power) + (power & 1 ? -sum : sum);
            sum *= term(power);
        }
        return slope * Real(1 / h);
    }

  private:
    __device__ Real term(int power) const { return power & 1 ? 1 - x : x; }
};

} // namespace gk::ode
