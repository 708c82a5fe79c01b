// The kernel of a whole solve, which comes after the user's source. gpukern/ode/_build.py fills
// it in.

namespace gk::ode {

// clang-format off
// A __grid_constant__ job would be read through generic addresses, in every stage.
extern "C" __global__ void __launch_bounds__(%(THREADS)s, %(RESIDENT_BLOCKS)s)
gk_solve(const Space space, const Job common %(PARAMETERS)s) {
    const long long member = Store::Team::member();
    if (member >= common.members) return;
    const Job &job = job_of(common, member);
    auto rhs = [&](int i, double t, State y, auto &&more) { return %(RHS_CALL)s; };
    auto event = [&](Store &store, double t, State y, auto put) { %(EVENT_CALLS)s };
    auto observer = [&](Store &store, double t, State y, auto put) { %(OBSERVER)s };
    auto action = [&](Store &store, int event, double t, State y, Number *next) { %(ACTION_CALLS)s };
    auto is_same_piece = [&](double t, double later) -> bool { return %(SAME_PIECE_CALL)s; };
    auto sides = [&](int first, int stride, double t, State y) -> uint3 { return %(SIDES_CALL)s; };
    auto source = in_pieces(%(SOURCE)s, job, is_same_piece);
    alignas(16) unsigned char locals[local_bytes + 1];
    Space own = space;
    own.locals = locals;
    chosen::Method<Store, decltype(source)> method{Store(local_bytes ? own : space), source};
    Driver<decltype(method), chosen::Needs, decltype(event), decltype(observer), decltype(action),
           decltype(sides)>(job, method, event, observer, action, sides).solve();
}
// clang-format on

} // namespace gk::ode
