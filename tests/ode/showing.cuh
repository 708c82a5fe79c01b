// A method that solves nothing, but shows what its Jacobian's provider gives. With w = y^2 + 1, a
// step of size 1 ends at J w by the entries, one of size 2 at J w by a product, and 3 at df/dt.
#pragma once

namespace gk::ode::showing {

enum Vector { SLOPE, SHOWN, OUTPUT, VECTORS };

struct Needs {
    static constexpr int vectors = VECTORS, carried = 0, essential = 0, depth = 1;
    using Errors = Tally;
    __device__ static constexpr int successor(int) { return SHOWN; }
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 1, degree = 1, extension_cost = 0;
    Store store;
    Source source;
    struct {
        int progress;
    } memory;
    Entries jacobian;

    __device__ static Start start(const Job &job) { return {false, RUNNING, 0, job.first_step}; }

    __device__ __forceinline__ Trial attempt(double t, double end, const Tolerances &tolerances,
                                             bool) {
        using Here = Point<the_state, SLOPE, OUTPUT>;
        auto system = linearised(store, source, Here{t, end - t, tolerances}, jacobian);
        auto state = [&](Site site) { return store.state(site); };
        auto w = [&](Site site) { return state(site) * state(site) + Real(1); };
        auto keep = [&](Site site, Number slope) { store.set(SLOPE, site, slope); };
        auto show = [&](Site site, Number value) { store.set(SHOWN, site, value); };
        if (!evaluate(store, source, {t, SPARE, SLOPE, 0}, state, keep)) return waiting<Trial>();
        if (!(end - t < 1.5   ? system.update(memory.progress)
              : end - t < 2.5 ? system.product(w, show)
                              : system.time_derivative(show)))
            return waiting<Trial>();
        if (end - t < 1.5) multiply(system, w, show);
        store.each([&](Site site) {
            store.publish(RESULT, site, store.get(SHOWN, site));
            store.keep_result(site);
        });
        store.finish_attempt(Tally{});
        return {false, 0, 0, 0, 1, RUNNING, 1, 0};
    }

    template <class System, class W, class Take>
    __device__ __forceinline__ void multiply(System &system, W w, Take take) {
        store.each([&](Site site) { store.publish(SPARE, site, w(site)); });
        store.exchange();
        store.with_whole(SPARE, [&](State whole) {
            auto in_row = [&](int row) {
                Real sum = 0;
                Pattern::each_in_row(store.space, row, [&](int entry, int column) {
                    sum += system.jacobian(entry) * part_of(whole[column / parts], column % parts);
                });
                return sum;
            };
            store.each([&](Site site) { take(site, gather(site, in_row)); });
        });
        store.exchange();
    }

    __device__ static bool extend() { return true; }
    __device__ static Number coefficient(int, Site) { return 0; }
    __device__ Polynomial<Method> interpolant(double) { return {*this, 0, 1}; }
    __device__ void conclude(bool) { store.commit(); }
};

} // namespace gk::ode::showing
