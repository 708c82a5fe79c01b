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

// A small system's coefficients, worked out once for a thread that is alone.
template <class Method> struct Coefficients {
    static constexpr int degree = Method::degree;
    const decltype(Method::store) &store;
    Number table[degree][size];

    __device__ __forceinline__ explicit Coefficients(Method &method) : store(method.store) {
#pragma unroll
        for (int power = 0; power < degree; ++power)
            store.each(
                [&](Site site) { table[power][site.index] = method.coefficient(power, site); });
    }
    __device__ Number coefficient(int power, Site site) const { return table[power][site.index]; }
};

// Gives a function from a time to the interpolant there, for such a thread that wants many.
template <class Method>
__device__ __forceinline__ auto curves_of(Method &method, double t, double end) {
    if constexpr (is_implicit || size > 16) {
        return [&method](double time) { return method.interpolant(time); };
    } else {
        using Table = const Coefficients<Method>;
        return [table = Table(method), t, h = end - t, rate = reciprocal(end - t)](double time) {
            return Polynomial<Table>{table, Real((time - t) * rate), h};
        };
    }
}

} // namespace gk::ode
