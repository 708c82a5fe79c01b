// The solver's kernel, which comes after the user's source. gpukern/ode/_solver.py fills it in.

namespace gk::ode {

// A __grid_constant__ job would be read through generic addresses, in every stage.
// clang-format off
extern "C" __global__ void __launch_bounds__(%(THREADS)s, %(RESIDENT_BLOCKS)s)
gk_solve(const Job job %(PARAMETERS)s) {
    using Store = %(STORE)s;
    const long long member = Store::Team::member();
    if (member >= job.members) return;
    auto rhs = [&](int i, double t, State y, Number *dy) { return %(RHS_CALL)s; };
    auto event = [&](int event, double t, State y) -> double { return %(EVENT_CALLS)s 0; };
    run<Store, %(MAX_NORM)s, %(DENSE)s, %(ONE_STEP)s>(job, %(SOURCE)s, event);
}
// clang-format on

} // namespace gk::ode
