// A method that shows what its linear solvers give, which Newton's iteration would hide. With x for
// the solution at the shift 1 / h and the right side y, and z for that at (1 + i) / h and y + i
// y^2, a step ends at x + 2 Re z + 3 Im z. Its error is 0, or NaN if a solver fails.
#pragma once

namespace gk::ode::solving {

enum Vector { SLOPE, SHOWN, PROBE, VECTORS };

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
    RealSolver solver;
    ComplexSolver complex_solver;

    __device__ static Start start(const Job &job) { return {false, RUNNING, 0, job.first_step}; }

    __device__ __forceinline__ Trial attempt(double t, double end, const Tolerances &tolerances,
                                             bool) {
        using Here = Point<the_state, SLOPE, PROBE>;
        auto system = linearised(store, source, Here{t, end - t, tolerances}, jacobian);
        auto y = [&](Site site) { return store.state(site); };
        auto pair = [&](Site site) { return Pair{y(site), y(site) * y(site)}; };
        auto keep = [&](Site site, Number slope) { store.set(SLOPE, site, slope); };
        auto show = [&](Site site, Number x) { store.set(SHOWN, site, x); };
        auto finish = [&](Site site, Pair z) {
            store.publish(RESULT, site, store.get(SHOWN, site) + Real(2) * z.re + Real(3) * z.im);
            store.keep_result(site);
        };
        evaluate(store, source, {t, SPARE, SLOPE, 0}, y, keep);
        if constexpr (RealSolver::reads_entries) system.update(memory.progress = 0);
        const Real shift = Real(1 / (end - t));
        Solved solved = solver.setup(system, shift);
        if (solved) solved = solver.solve(system, y, show, 1);
        if (solved) solved = complex_solver.setup(system, complex<Real>(shift, shift));
        if (solved) solved = complex_solver.solve(system, pair, finish, 1);
        store.finish_attempt(Tally{});
        return solved ? Trial{} : failed({}, solved);
    }

    __device__ static bool extend() { return true; }
    __device__ static Number coefficient(int, Site) { return 0; }
    __device__ Polynomial<Method> interpolant(double) { return {*this, 0, 1}; }
    __device__ void conclude(bool accepted) {
        if (accepted) store.commit();
    }
};

} // namespace gk::ode::solving
