// The kernel of gk.ode.step, which comes after the user's source. gpukern/ode/_build.py fills it
// in.

namespace gk::ode {

// clang-format off
extern "C" __global__ void __launch_bounds__(%(THREADS)s, %(RESIDENT_BLOCKS)s)
gk_step(const Space space, double from, double to, Number *results, Number *errors %(PARAMETERS)s) {
    auto rhs = [&](int i, double t, State y, auto &&more) { return %(RHS_CALL)s; };
    auto source = %(SOURCE)s;
    chosen::Method<Store, decltype(source)> method{Store(space), source};
    auto put = [&](int index, Number y, Number error) { results[index] = y, errors[index] = error; };
    if (!source.suits_size(method.store, from)) {
        for (int index = 0; index < size; ++index) put(index, NAN, NAN);
        return;
    }
    method.store.load(0);
    if (method.step(from, to, put) || Store::Team::rank() != 0) return;
    space.summary->unfinished = 1;
    space.summary->supplied = method.source.supplied();
}
// clang-format on

} // namespace gk::ode
