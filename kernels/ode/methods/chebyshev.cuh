// The weights of RKC2's stages, from the recurrence of Chebyshev's polynomials (Sommeijer, Shampine
// and Verwer, "RKC: an explicit solver for parabolic PDEs", 1997).
#pragma once

#include "method.cuh"

namespace gk::ode::rkc {

// So many stages are stable on the negative real axis as far as (stages^2 - 1) / 1.54.
__device__ __forceinline__ double reach_of(int stages) { return (stages * stages - 1) / 1.54; }
__device__ __forceinline__ int stages_for(double reach) {
    return ::max(2, 1 + int(::sqrtf(float(1 + 1.54 * reach))));
}

// T_j and its first two derivatives at one point, and the same of T_(j-1).
struct Chebyshev {
    struct Values {
        double value, slope, bend;
    };
    double x;
    Values earlier = {1, 0, 0}, latest = {x, 1, 0};

    __device__ __forceinline__ void advance() {
        const Values next = {2 * x * latest.value - earlier.value,
                             2 * x * latest.slope + (2 * latest.value - earlier.slope),
                             2 * x * latest.bend + (4 * latest.slope - earlier.bend)};
        earlier = latest, latest = next;
    }
};

// A stage's increment over the step's start is the sum of these times the last two increments, h
// times the latest slope, and h times the first.
struct Weights {
    Real latest, earlier, slope, first_slope;
};

// It starts at stage 1, whose increment is node() times h times the first slope.
class Recurrence {
    Chebyshev polynomial;
    double stretch;                                  // w1 in the paper
    double scale, inverse_scale, last_inverse_scale; // b_j, 1 / b_j and 1 / b_(j-1)

  public:
    __device__ __forceinline__ explicit Recurrence(int stages)
        : polynomial{1 + (2.0 / 13) * reciprocal(stages * stages)} {
        Chebyshev last = polynomial;
#pragma unroll 1
        for (int stage = 1; stage < stages; ++stage) last.advance();
        stretch = last.latest.slope * reciprocal(last.latest.bend);
        inverse_scale = last_inverse_scale = 4 * polynomial.x * polynomial.x;
        scale = reciprocal(inverse_scale);
    }

    // The fraction of the step that this stage is at.
    __device__ __forceinline__ double node() const {
        return stretch * scale * polynomial.latest.slope;
    }

    // Goes on to the next stage, and gives the weights that make it.
    __device__ __forceinline__ Weights advance(double h) {
        const double shift = 1 - scale * polynomial.latest.value;
        polynomial.advance();
        const double square = polynomial.latest.slope * polynomial.latest.slope;
        scale = polynomial.latest.bend * reciprocal(square);
        const double ratio = 2 * scale * inverse_scale, pace = h * stretch * ratio;
        const Weights weights = {Real(polynomial.x * ratio), Real(-scale * last_inverse_scale),
                                 Real(pace), Real(-shift * pace)};
        last_inverse_scale = inverse_scale;
        inverse_scale = square * reciprocal(polynomial.latest.bend);
        return weights;
    }
};

} // namespace gk::ode::rkc
