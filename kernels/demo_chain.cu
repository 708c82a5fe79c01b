// The tight-binding chain that `gpukern demo` solves.
// clang-format off
__device__ %(T)s rhs(int i, double t, gk::State y) {
    return %(T)s(0, 1) * (y.wrap(i - 1) + y.wrap(i + 1));
}
