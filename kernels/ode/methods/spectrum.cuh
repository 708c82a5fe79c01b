// What power iteration tells of the Jacobian's eigenvalues, with differences for its products.
//
// It starts from a seed, which is a step's error and so is made of the modes that limit the steps.
// The first two rounds show whether those oscillate. Then noise brings in all the other modes, and
// it goes on to the fastest.
#pragma once

#include "method.cuh"

namespace gk::ode {

// A pair of eigenvalues, or zeros if they are real or in doubt.
struct Wave {
    double real_part, squared_modulus;
};

// The search is all in this struct and in the vectors, so it can wait for the host at any round.
// It starts as zeros. Slope has f(t, y). Seed, Current and Product are overwritten.
template <int Slope, int Seed, int Current, int Product> struct Spectrum {
    static constexpr int plain_rounds = 2, least_rounds = 7, most_rounds = 24;
    static constexpr int Earlier = Seed;

    double rate;  // the largest modulus, which is approached from below
    Wave wave;    // that limits the steps
    Wave fastest; // found only if the method may be changed
    int rounds;   // that are complete

    template <class Store, class Source>
    __device__ __forceinline__ bool run(Store &store, Source &source, double t, double h) {
        if (rounds == 0 && !source.has_next()) begin(store, h);
#pragma unroll 1
        for (;;) {
            const double unit = peak > 0 ? 1 / peak : 0;
            const Real noisiness = rounds == plain_rounds ? 0.25f : 0;
            auto make = [&](Site site) {
                const Number direction = cast<Number>(unit * cast<Wide>(store.get(Product, site))) +
                                         noisiness * noise(site.index);
                store.set(Earlier, site, store.get(Current, site));
                store.set(Current, site, direction);
                return store.state(site) + Real(distance) * direction;
            };
            Tally sizes = {};
            double along = 0, across = 0;
            const double inverse_distance = 1 / distance;
            auto take = [&](Site site, Number slope) {
                const Wide product =
                    tamed(inverse_distance * cast<Wide>(slope - store.get(Slope, site)));
                store.set(Product, site, cast<Number>(product));
                if (!store.owns(site)) return;
                sizes.add(norm(product), 0);
                along += real(conj(product) * cast<Wide>(store.get(Current, site)));
                across += real(conj(product) * cast<Wide>(store.get(Earlier, site)));
            };
            if (!evaluate(store, source, {t, SPARE, Product, 0}, make, take)) return false;
            source.forget_last();
            sizes = store.team.total(sizes);
            if (may_switch || rounds < plain_rounds) {
                along = store.team.total(Tally{along}).sum;
                across = store.team.total(Tally{across}).sum;
                const Wave found = fit(along, across, sizes.sum);
                if (rounds == 1) wave = found;
                if (may_switch) fastest = found;
                overlap = along;
            }
            if (is_settled(sizes)) return true;
        }
    }

    double distance;               // of the states that are tried, in their farthest component
    double peak;                   // of the Product
    double square, earlier_square; // the norms of the next direction and of the one before it
    double overlap;                // of the last Product with its direction
    double ratio;                  // by which the last round lengthened its direction

  private:
    // A difference may leave the right-hand side's domain, and a failed step's error be anything.
    __device__ __forceinline__ static Wide tamed(Wide x) {
        return norm(x) < (is_same<Real, float> ? 1e76 : 1e280) ? x : Wide(0);
    }

    // Between -1 and 1, and the same on any team.
    __device__ __forceinline__ static Number noise(int index) {
        unsigned bits = (unsigned(index) + 1) * 0x9e3779b1u;
        bits = (bits ^ bits >> 15) * 0x85ebca6bu;
        bits ^= bits >> 13;
        const Real first = Real(short(bits)) / 32768, second = Real(short(bits >> 16)) / 32768;
        if constexpr (is_complex<Number>)
            return in_parts<Number>(first, second);
        else
            return first;
    }
    template <class T> __device__ static T in_parts(Real first, Real second) {
        return T(first, second);
    }

    template <class Store> __device__ __forceinline__ void begin(Store &store, double h) {
        Tally sizes = {}, states = {};
        store.each([&](Site site) {
            const Wide seed = tamed(cast<Wide>(store.get(Seed, site)));
            store.set(Product, site, cast<Number>(seed));
            store.set(Current, site, 0);
            if (!store.owns(site)) return;
            sizes.add(norm(seed), 0);
            // Where the state is 0, a difference must still show beside the slope's rounding.
            states.add(larger_modulus(store.state(site), Real(h) * store.get(Slope, site)), 0);
        });
        note(store.team.total(sizes));
        const double state = store.team.total(states).peak();
        constexpr bool is_single = is_same<Real, float>;
        constexpr double least = is_single ? 1e-30 : 1e-280, share = is_single ? 3e-4 : 1.5e-8;
        distance = share * (state > least ? state : 1);
    }

    __device__ __forceinline__ void note(Tally sizes) {
        earlier_square = square;
        peak = ::sqrt(sizes.peak());
        square = peak > 0 ? sizes.sum / sizes.peak() : 0;
    }

    // Two rounds are averaged, since a pair of eigenvalues may make their ratios alternate.
    __device__ __forceinline__ bool is_settled(Tally sizes) {
        const double last_rate = rate, last_ratio = ratio;
        ratio = square > 0 ? ::sqrt(sizes.sum / square) : 0;
        rate = ::sqrt(ratio * last_ratio);
        note(sizes);
        return ++rounds == most_rounds ||
               (rounds >= least_rounds && ::fabs(rate - last_rate) <= 0.015 * rate);
    }

    // For directions e and c = J e / peak, the least squares of J c = a c + b e. If little is left
    // over, the roots of x^2 = a x + b peak are eigenvalues.
    __device__ __forceinline__ Wave fit(double along, double across, double product_square) const {
        const double mixed = overlap / peak;
        const double inverse = 1 / (square * earlier_square - mixed * mixed);
        const double a = (along * earlier_square - across * mixed) * inverse;
        const double b = (across * square - along * mixed) * inverse;
        const bool fits = inverse > 0 && a * along + b * across > 0.75 * product_square;
        return fits && a * a + 4 * b * peak < 0 ? Wave{a / 2, -b * peak} : Wave{};
    }
};

} // namespace gk::ode
