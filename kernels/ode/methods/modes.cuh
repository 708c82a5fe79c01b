// The modes that a seed is made of, by the matrix of an implicit method's attempt; see growth.cuh.
//
// Where a seed's motion runs through a constraint or a far faster variable, products with J are
// mostly the noise in that. But K = (shift M - J)^-1 shift M removes all that is far faster than
// the step. It turns a rate r into shift / (shift - r), so its powers favour what grows, and
// Arnoldi's method finds that in three of them.
#pragma once

#include "../hints.cuh"
#include "../inquiry.cuh"
#include "../linear/linear.cuh"

namespace gk::ode {

// An eigenvalue of K.
struct Mode {
    double re, squared_im;
    double squared_misfit; // of its equation, for a vector of length 1
};

// The products of three vectors u, v = K u and w = K v.
struct Plane {
    enum { UU, UV, UW, VV, VW, WW, SUMS };
    double sums[SUMS];

    __device__ __forceinline__ void add(Wide u, Wide v, Wide w) {
        sums[UU] += norm(u), sums[UV] += real(conj(u) * v), sums[UW] += real(conj(u) * w);
        sums[VV] += norm(v), sums[VW] += real(conj(v) * w), sums[WW] += norm(w);
    }

    // On the plane of u and v - a u, K is ((a, b), (1, d)). Of its eigenvalues, this gives the one
    // that is further from 1/2. A solve is good to that `precision`.
    __device__ __forceinline__ Mode strongest_mode(double precision) const {
        const double rounding = precision * precision;
        const double share = reciprocal(sums[UU]), a = sums[UV] * share;
        const double width = sums[VV] * share - a * a; // the second axis's squared length
        const double least_width = 1e3 * rounding * a * a;
        if (!(width > least_width)) return {a, 0, least_width};
        const double along = sums[UW] * share;
        const double across = (sums[VW] * share - a * along) * reciprocal(width);
        const double b = along - a * a, d = across - a;
        const double beyond = // the squared length of what w has outside the plane
            sums[WW] * share * (1 + rounding) - along * along - across * across * width;
        const double mean = (a + d) / 2, square = (mean - d) * (mean - d) + b;
        const double apart = root(::fmax(square, 1e-300));
        const double re = mean + ::copysign(apart, mean - 0.5), squared_im = ::fmax(-square, 0.0);
        return {re, squared_im,
                ::fabs(beyond) * reciprocal(width + (re - d) * (re - d) + squared_im)};
    }
};

// The solver has been set up with that `shift`, and the vectors U, V and W are free.
template <int U, int V, int W, class System, class Solver> struct ModeSearch {
    System system;
    Solver &solver;
    double shift;
    float least_pace; // of interest

    // Of the vector seed(site). It is unsure if the misfit could explain its growth.
    template <class Seed> __device__ __forceinline__ Growth growth_of(Seed seed) {
        if (is_on_host && !has_all_entries<Solver>) return {}; // It would have to wait.
        auto &store = system.store;
        store.each([&](Site site) { store.set(W, site, seed(site)), store.set(V, site, 0); });
#pragma unroll 1
        for (int pass = 0;; ++pass) {
            if (!take_next_power()) return {};
            if (pass <= DROP_SLOW_MODES) drop_slow(pass);
            if (pass % passes_between_fits != passes_between_fits - 1) continue;
            const Growth growth = fit(pass - 3);
            // An oscillation that grows may hide among others that decay.
            const bool may_hide =
                growth.is_unsure && growth.pace > least_pace && growth.pace > -1.5f * growth.rate;
            if (!may_hide || pass >= most_passes) return growth;
        }
    }

  private:
    enum FirstPass { DROP_SLOW_COMPONENTS, DROP_SLOW_MODES };
    static constexpr int passes_between_fits = 7, most_passes = 27;
    static constexpr double precision = is_iterative<Solver> ? 1e-3 : 1e-7 + 32 * epsilon;

    __device__ double reach() const { return shift * system.at.step; }

    // U and V become V and W, and W becomes K W.
    __device__ __forceinline__ bool take_next_power() {
        auto &store = system.store;
        auto get = [&](Site site) { return store.get(W, site); };
        auto put = [&](Site site, Number x) { store.set(W, site, x); };
        store.each([&](Site site) {
            store.set(U, site, store.get(V, site)), store.set(V, site, get(site));
        });
        Tally sizes = {};
        if constexpr (is_iterative<Solver>) {
            each_owned(store, [&](Site site) {
                const Number y = store.state(site);
                const double weight = shared_error_weight(system.at.tolerances, site.index, y, y);
                sizes.add(weighted_square(get(site), weight), site.index);
            });
            sizes = store.team.total(sizes);
        }
        times_mass(store, get, [&](Site site, Number x) { put(site, Real(shift) * x); });
        return bool(solver.solve(system, get, put, precision * ::sqrt(squared_norm(sizes))));
    }

    // What K hardly changes is slow, and may be far larger than a seed.
    __device__ __forceinline__ void drop_slow(int pass) {
        auto &store = system.store;
        store.each([&](Site site) {
            const Number before = store.get(V, site), change = store.get(W, site) - before;
            const bool is_fast =
                Real(2 * reach()) * magnitude(change) > least_pace * magnitude(before);
            store.set(W, site, pass == DROP_SLOW_MODES ? change : is_fast ? before : Number(0));
        });
    }

    // Of u, which is (K - 1) times that `power` of K times the seed. Units may hide the misfit of a
    // component, as of a position beside a speed. So growth must also show with all of equal size.
    __device__ __forceinline__ Growth fit(int power) {
        Growth growth = {};
        keep_out_of_registers(growth);
#pragma unroll 1
        for (bool is_balanced = false;; is_balanced = true) {
            const Plane plane = measure(is_balanced);
            const Mode mode = plane.strongest_mode(precision);
            const Growth found = growth_in(mode, plane.sums[Plane::UU], power);
            if (is_balanced) {
                // A field has too many modes for that.
                const bool is_clean =
                    size > 128 || 400 * mode.squared_misfit < mode.re * mode.re + mode.squared_im;
                growth.is_unsure = found.is_unsure || !(found.rate > 0) || !is_clean;
                return growth;
            }
            growth = found;
            if (growth.is_unsure || !(growth.rate > 0 && growth.pace > least_pace)) return growth;
        }
    }

    __device__ __forceinline__ Plane measure(bool is_balanced) {
        auto &store = system.store;
        struct Item {
            Number u, v, w;
        };
        auto visit = [&](auto put) {
            store.each([&](Site site) {
                put(site, Item{store.get(U, site), store.get(V, site), store.get(W, site)});
            });
        };
        Plane plane = {};
        keep_out_of_registers(plane);
        for_items<Item>(store, visit, [&](int index, const Item &item) {
            const double atol = ::fmax(atol_of(system.at.tolerances, index), 1e-40);
            const double own = magnitude(item.u) + magnitude(item.v) + magnitude(item.w);
            // Each is in units of atol, or else of its own size.
            const double weight =
                is_balanced ? rough_reciprocal(own + 1e-290) : magnified * rough_reciprocal(atol);
            plane.add(cast<Wide>(item.u) * weight, cast<Wide>(item.v) * weight,
                      cast<Wide>(item.w) * weight);
        });
#pragma unroll 1
        for (double &sum : plane.sums) sum = store.team.total(Tally{sum}).sum;
        return plane;
    }

    // `filtered` is the squared length of u.
    __device__ __forceinline__ Growth growth_in(Mode mode, double filtered, int power) const {
        // A rate is positive if its eigenvalue lies outside the circle through 0 and 1.
        const double square = mode.re * mode.re + mode.squared_im, excess = square - mode.re;
        if (is_iterative<Solver> && square < 0.01) return {}; // It may be what the solves left.
        const double inverse = reciprocal(square), to_one = ::fmax(excess - mode.re + 1, 1e-30);
        const double changes =
            filtered * rough_power(float(inverse), float(power)) * rough_reciprocal(to_one);
        Growth growth = {float(reach() * excess * inverse),
                         float(reach() * root(to_one * inverse))};
        growth.slopes = changes * rough_reciprocal(system.at.step * system.at.step);
        growth.has_emerged = changes > magnified * magnified;
        growth.is_unsure = excess * excess < (excess > 0 ? 1 : 9) * mode.squared_misfit;
        growth.is_of_modes = true;
        return growth;
    }
};

template <int U, int V, int W, class System, class Solver>
__device__ __forceinline__ auto mode_search(System system, Solver &solver, double shift,
                                            float least_pace) {
    return ModeSearch<U, V, W, System, Solver>{system, solver, shift, least_pace};
}

} // namespace gk::ode
