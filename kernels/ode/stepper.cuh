// The one Runge-Kutta stepper. It proposes a step and measures it; it decides nothing.
// A method that returns false is waiting for the host; see FromHost.
#pragma once

#include "../array/folds.cuh"
#include "../array/maps.cuh"
#include "sources.cuh"

namespace gk::ode {

// The rows of `weights`: one for each slope's state, and then these.
enum Row { ERROR = slopes, COARSE_ERROR, SLOPE_CHANGE, STATE_CHANGE, POLYNOMIAL };

template <int Value> struct Constant { static constexpr int value = Value; };

// Calls f(Constant<i>()) for i from First to Stop - 1.
template <int First, int Stop, class F> __device__ __forceinline__ void unrolled(F f) {
    if constexpr (First < Stop) {
        f(Constant<First>());
        unrolled<First + 1, Stop>(f);
    }
}

// Adding it changes nothing, so it compiles to nothing.
__device__ __forceinline__ Number nothing() { return -Number(0); }

template <int Row, int S, class T>
__device__ __forceinline__ void add_weighted(T &sum, Number slope) {
    constexpr auto weight = decltype(real(sum))(weights[Row][S]);
    if constexpr (weight != 0) sum += weight * cast<T>(slope);
}

// The square of error_ratio(), or NaN if the magnitudes are extreme.
__device__ __forceinline__ double quick_squared_ratio(Number value, Number y0, Number y1,
                                                      double rtol, double atol) {
    double scale = quick_scale(y0, y1, rtol, atol);
    return is_moderate_scale(scale) ? norm(cast<Wide>(value)) * reciprocal(scale * scale) : NAN;
}

// Sums of squared, scaled errors; or their maxima.
struct ErrorSums {
    double fine, coarse;
};

template <bool MaxNorm> struct NormFold { using type = RootOfSquares<true>; };
template <> struct NormFold<true> { using type = Peak<double>; };

template <class Store, class Source, bool MaxNorm> struct Stepper {
    using Norm = typename NormFold<MaxNorm>::type;
    Store store;
    Source source;
    double t = 0, end = 0; // of the attempt

    __device__ double h() const { return end - t; }
    __device__ Number y(Site site) { return get(store.y(site)); }

    // The row's weighted sum of the first Count slopes.
    template <int Row, int Count = slopes, class T = Number>
    __device__ __forceinline__ T combine(Site site) {
        T sum = cast<T>(nothing());
        unrolled<0, Count>([&](auto s) {
            if constexpr (weights[Row][s.value] != 0)
                add_weighted<Row, s.value>(sum, get(store.slope(s.value, site)));
        });
        return sum;
    }

    template <int S> __device__ double time() const {
        constexpr double node = nodes[S];
        return node == 1 ? end : t + node * h(); // t + h can round to beyond the span
    }

    __device__ void keep_slope(int s, Site site, Number value) {
        if (!Source::stores_slopes) put(store.slope(s, site), value);
    }

    // Takes slope S at the state that `make` gives for each site.
    template <int S, class Make> __device__ __forceinline__ bool evaluate(double time, Make make) {
        if (!source.has_next())
            store.each([&](Site site) { store.publish(SPARE, site, make(site)); });
        if (!source.prepare(store, S, SPARE, time)) return false;
        store.each(
            [&](Site site) { keep_slope(S, site, source.slope(store, S, SPARE, time, site)); });
        store.release();
        return true;
    }

    __device__ __forceinline__ bool take_first_slope() {
        return evaluate<0>(t, [&](Site site) { return y(site); });
    }

    // Calls f for each patch of the system, with its state and first slope in place.
    template <class F> __device__ __forceinline__ void sweep(F f) {
        store.for_patches([&] {
            if constexpr (!Store::keeps_slopes) take_first_slope();
            f();
        });
    }

    template <class F> __device__ __forceinline__ void each_owned(F f) {
        store.each([&](Site site) {
            if (store.owns(site)) f(site);
        });
    }

    // Each pass takes slope S and publishes the next state, so a stage costs one barrier and one
    // trip through memory. Loads come before stores, to be in flight together.
    template <int S = 0> __device__ __forceinline__ bool run_stages() {
        if constexpr (S < last) {
            if (!source.has_next())
                store.each([&](Site site) {
                    Number start = y(site), sum = combine<S + 1, S>(site);
                    Number slope = S == 0 ? get(store.slope(0, site))
                                          : source.slope(store, S, S % 2, time<S>(), site);
                    add_weighted<S + 1, S>(sum, slope);
                    if (S > 0) keep_slope(S, site, slope);
                    store.publish((S + 1) % 2, site, start + Real(h()) * sum);
                });
            if (source.prepare(store, S + 1, (S + 1) % 2, time<S + 1>()))
                return run_stages<S + 1>();
            // Told of the stages to come, the host need not wait to hear of each.
            if constexpr (Source::on_host)
                unrolled<S + 2, last + 1>(
                    [&](auto s) { source.request(store, s.value, s.value % 2, time<s.value>()); });
            return false;
        }
        return true;
    }

    // Takes the slopes that only the interpolant needs.
    template <int S = last + 1> __device__ __forceinline__ bool extend() {
        if constexpr (S < slopes)
            return evaluate<S>(
                       time<S>(),
                       [&](Site site) { return y(site) + Real(h()) * combine<S, S>(site); }) &&
                   extend<S + 1>();
        return true;
    }

    __device__ double rtol(Site site) const {
        return store.job.rtols ? store.job.rtols[site.index] : store.job.rtol;
    }
    __device__ double atol(Site site) const {
        return store.job.atols ? store.job.atols[site.index] : store.job.atol;
    }

    // The squared, scaled error of one component. `sum` lacks the last slope, which is `slope`.
    template <int Row, bool Quick>
    __device__ __forceinline__ double squared_error(Number sum, Number slope, Site site) {
        // Even with a weight of 0, a last slope that is not finite must reject the step.
        constexpr Real weight = weights[Row][last];
        Number error = Real(h()) * (sum + weight * slope), next = store.published(NEXT, site);
        if constexpr (Quick)
            return quick_squared_ratio(error, y(site), next, rtol(site), atol(site));
        return norm(error_ratio(error, y(site), next, rtol(site), atol(site)));
    }

    // Adds a component's errors, and returns the last slope, which `take_slope` gives.
    template <bool Quick, class F>
    __device__ __forceinline__ Number add_errors(ErrorSums &sums, Site site, F take_slope) {
        Number fine = combine<ERROR, last>(site), coarse = combine<COARSE_ERROR, last>(site);
        Number slope = take_slope();
        sums.fine = merge(sums.fine, squared_error<ERROR, Quick>(fine, slope, site));
        if (blends_errors)
            sums.coarse =
                merge(sums.coarse, squared_error<COARSE_ERROR, Quick>(coarse, slope, site));
        return slope;
    }

    __device__ __forceinline__ void add_errors_carefully(ErrorSums &sums, Site site) {
        add_errors<false>(sums, site, [&] { return get(store.slope(last, site)); });
    }

    __device__ static double merge(double a, double b) { return MaxNorm ? gk::max(a, b) : a + b; }

    // Steps from t to end, and gives the square of the error norm.
    __device__ __forceinline__ bool attempt(double &squared_norm) {
        ErrorSums sums = {};
        bool complete = true;
        sweep([&] {
            if (!(complete = run_stages())) return;
            ErrorSums before = sums;
            store.each([&](Site site) {
                ErrorSums added = sums;
                auto take_slope = [&] { return source.slope(store, last, NEXT, end, site); };
                keep_slope(last, site, add_errors<true>(added, site, take_slope));
                if (!store.owns(site)) return;
                sums = added;
                if constexpr (!Store::keeps_slopes) store.keep_result(site);
            });
            if (sums.fine == sums.fine) return;
            sums = before;
            each_owned([&](Site site) { add_errors_carefully(sums, site); });
        });
        if (!complete) return false;
        if constexpr (blends_errors) {
            sums = store.finish_attempt(sums, [](ErrorSums a, ErrorSums b) {
                return ErrorSums{merge(a.fine, b.fine), merge(a.coarse, b.coarse)};
            });
            double both = sums.fine + 0.01 * sums.coarse;
            sums.fine = both == 0 || !(both < INFINITY) ? both : sums.fine * (sums.fine / both);
        } else {
            sums.fine =
                store.finish_attempt(sums.fine, [](double a, double b) { return merge(a, b); });
        }
        squared_norm = MaxNorm ? sums.fine : sums.fine * (1.0 / size);
        return true;
    }

    // Calls f(site) for each component, with the slopes of the last attempt in place. With
    // Extended, extend() must have been called.
    template <bool Extended = false, class F> __device__ __forceinline__ void revisit(F f) {
        sweep([&] {
            if constexpr (!Store::keeps_slopes) {
                run_stages();
                store.each([&](Site site) {
                    keep_slope(last, site, source.slope(store, last, NEXT, end, site));
                });
                if (Extended) extend();
            }
            each_owned(f);
        });
        // The next attempt overwrites the state that slower blocks are still starting from.
        if constexpr (!Store::keeps_slopes) store.team.barrier();
    }

    __device__ __forceinline__ Number local_error(Site site) {
        Number fine = Real(h()) * combine<ERROR>(site);
        if (!blends_errors || fine == 0) return fine;
        double own = modulus(fine), coarse = modulus(Real(h()) * combine<COARSE_ERROR>(site));
        return fine * Real(own / ::hypot(own, 0.1 * coarse));
    }

    // Calls f(site, value) with the interpolant at `time`. Its coefficients multiply x, x(1 - x),
    // x^2(1 - x) and so on, which cancels far less than powers of x would.
    template <class F> __device__ __forceinline__ void interpolate(double time, F f) {
        double x = (time - t) / h();
        Real factors[slopes];
        unrolled<0, slopes>([&](auto s) {
            double factor = 0;
            unrolled<0, degree>([&](auto turn) {
                constexpr int power = degree - 1 - turn.value;
                constexpr double coefficient = weights[POLYNOMIAL + power][decltype(s)::value];
                factor = (factor + coefficient) * (power % 2 ? 1 - x : x);
            });
            factors[s.value] = Real(factor * h());
        });
        revisit<true>([&](Site site) {
            Number sum = nothing();
            unrolled<0, slopes>([&](auto s) {
                if constexpr (is_in_interpolant(s.value))
                    sum += factors[s.value] * get(store.slope(s.value, site));
            });
            f(site, y(site) + sum);
        });
    }

    __device__ static constexpr bool is_in_interpolant(int s) {
        for (int power = 0; power < degree; ++power)
            if (weights[POLYNOMIAL + power][s] != 0) return true;
        return false;
    }

    // Writes the step's start and then its coefficients, a vector each.
    __device__ __forceinline__ void write_polynomial(Number *vectors) {
        revisit<true>([&](Site site) {
            vectors[site.index] = y(site);
            unrolled<0, degree>([&](auto power) {
                // The weights are large and cancel, so the sum is in double precision.
                Wide sum = combine<POLYNOMIAL + power.value, slopes, Wide>(site);
                vectors[(1LL + power.value) * size + site.index] = cast<Number>(h() * sum);
            });
        });
    }

    // h times the largest rate of the system, from two slopes at nearly the same state (Hairer and
    // Wanner, Solving Ordinary Differential Equations II, section IV.2).
    __device__ __forceinline__ double stiffness() {
        complex<double> squares = 0; // of the change in slope, and in state over h
        revisit([&](Site site) {
            squares += complex<double>(squared_modulus(combine<SLOPE_CHANGE>(site)),
                                       squared_modulus(combine<STATE_CHANGE>(site)));
        });
        squares = store.team.all_reduce(squares, [](auto a, auto b) { return a + b; });
        return ::sqrt(squares.real() / squares.imag());
    }

    // The component whose `measure` is largest, or NaN.
    template <class Visit> __device__ __forceinline__ Indexed<double> find_worst(Visit visit) {
        using Worst = ExtremeIndex<double, true>;
        auto worst = Worst::start();
        visit([&](Site site, double measure) {
            worst = Worst::merge(worst, {site.index, measure});
        });
        return store.team.all_reduce(worst, [](auto a, auto b) { return Worst::merge(a, b); });
    }

    __device__ __forceinline__ int worst_component() {
        auto worst = find_worst([&](auto consider) {
            revisit([&](Site site) {
                ErrorSums own = {};
                add_errors_carefully(own, site);
                consider(site, own.fine);
            });
        });
        return int(worst.index);
    }
};

} // namespace gk::ode
