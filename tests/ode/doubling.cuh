// A method that is no tableau: two Euler steps are compared with one, and the difference is added.
// It remembers whether the last attempt was rejected, and then reports one more evaluation.
#pragma once

namespace gk::ode::doubling {

enum Vector { SLOPE, NEXT_SLOPE, MIDDLE_SLOPE, VECTORS };

struct Needs {
    static constexpr int vectors = VECTORS, carried = 1, essential = 0, depth = 3;
    using Errors = Tally;
    __device__ static constexpr int successor(int) { return NEXT_SLOPE; }
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 1, degree = 2, extension_cost = 0;
    Store store;
    Source source;
    struct {
        int rejections;
    } memory;
    double t = 0, h = 0;

    __device__ Start start(const Job &job) {
        return take_first_slope<error_order, SLOPE, MIDDLE_SLOPE>(store, source, job);
    }

    __device__ Trial attempt(double from, double to, const Tolerances &tolerances, bool) {
        t = from, h = to - from;
        Tally errors = {};
        bool is_complete = true;
        store.for_patches([&] {
            is_complete = take_slopes(!Store::keeps_all);
            if (!is_complete) return;
            store.each([&](Site site) {
                store.publish(RESULT, site, result(site));
                store.keep_result(site);
                double weight =
                    error_weight(tolerances, site.index, store.state(site), result(site));
                if (store.owns(site)) errors.add(weighted_square(error(site), weight), site.index);
            });
        });
        if (!is_complete) return waiting<Trial>();
        errors = store.finish_attempt(errors);
        return {false, squared_norm(errors), errors.peak(), errors.index(), 2 + memory.rejections};
    }

    __device__ static bool is_near_stability_limit() { return false; }
    __device__ static bool extend() { return true; }
    __device__ void replay() { take_slopes(true); }

    __device__ Number coefficient(int power, Site site) {
        return power == 0 ? Real(h) * store.get(MIDDLE_SLOPE, site) : Real(-2) * error(site);
    }

    struct Parabola {
        Method &method;
        Real x;
        __device__ Number value(Site site) const {
            Number chord = method.coefficient(0, site), bow = method.coefficient(1, site);
            return method.store.state(site) + x * (chord + (1 - x) * bow);
        }
        __device__ Number derivative(Site site) const {
            Number chord = method.coefficient(0, site), bow = method.coefficient(1, site);
            return (chord + (1 - 2 * x) * bow) / Real(method.h);
        }
    };
    __device__ Parabola interpolant(double time) { return {*this, Real((time - t) / h)}; }

    __device__ void conclude(bool accepted) {
        memory.rejections = accepted ? 0 : 1;
        if (accepted) store.commit();
    }

    template <class Put> __device__ bool step(double from, double to, Put put) {
        t = from, h = to - from;
        bool is_complete = true;
        store.for_patches([&] {
            is_complete = take_slopes(true);
            if (is_complete)
                each_owned(store, [&](Site at) { put(at.index, result(at), error(at)); });
        });
        return is_complete;
    }

    __device__ Number result(Site site) { return store.state(site) + coefficient(0, site); }
    __device__ Number error(Site site) {
        return Real(h / 2) * (store.get(MIDDLE_SLOPE, site) - store.get(SLOPE, site));
    }

    // The slope at `fraction` of the step, after going that far along the slope in `Along`.
    template <int Output, int Along> __device__ bool take(double fraction, int depth) {
        auto make = [&](Site site) {
            if (depth == 0) return store.state(site);
            return store.state(site) + Real(fraction * h) * store.get(Along, site);
        };
        auto keep = [&](Site site, Number slope) { store.set(Output, site, slope); };
        return evaluate(store, source, {t + fraction * h, SPARE, Output, depth}, make, keep);
    }
    __device__ bool take_slopes(bool takes_first) {
        return (!takes_first || take<SLOPE, SLOPE>(0, 0)) && take<MIDDLE_SLOPE, SLOPE>(0.5, 1) &&
               take<NEXT_SLOPE, MIDDLE_SLOPE>(1, 2);
    }
};

} // namespace gk::ode::doubling
