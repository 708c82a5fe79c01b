// A slope may be huge at the start of a solve, or just beside a switch, as is that of t^-0.5 at 0.
// An explicit step gives that one slope far more weight in its result than in its error estimate:
// 74 times as much with RK45. The result then lies far from the trapezoidal rule's.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

// Whether the slope at one end of the attempt is such an outlier, and matters. `error` is the
// estimate for the worst component.
template <class Method>
__device__ __forceinline__ bool has_outlier(Method &method, const Tolerances &given, double h,
                                            float error) {
    auto &store = method.store;
    struct Item {
        Number y0, y1, first, last;
    };
    auto visit = [&](auto put) {
        store.each([&](Site site) {
            put(site, Item{store.state(site), store.result(site), method.start_slope(site),
                           method.result_slope(site)});
        });
    };
    bool is_found = false;
    auto test = [&](int index, Item at) {
        const double weight = shared_error_weight(given, index, at.y0, at.y1);
        const Number first = Real(h) * at.first, last = Real(h) * at.last;
        const double gap = weight * magnitude(at.y1 - at.y0 - Real(0.5) * (first + last));
        const double swing = weight * magnitude(last - first);
        // An inflection has such a gap too. But its slopes are alike, and the error is far smaller.
        const Real a = magnitude(first), b = magnitude(last);
        const bool are_unlike = 4 * ::fmin(a, b) < ::fmax(a, b);
        const bool explains_error = gap < 0.7 * swing && gap < 500 * error;
        is_found |= gap > 4 && gap > 0.3 * swing && (are_unlike || explains_error);
    };
    revisit(method, [&] { for_items<Item>(store, visit, test); });
    return store.team.total(Tally{is_found ? 1.0 : 0.0}).sum > 0;
}

} // namespace gk::ode
