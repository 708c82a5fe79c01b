// The largest real part, found by one thread: the way that `gpukern demo` improves on.
// clang-format off
__global__ void get_error(double *worst, %(T)s err[1][%(N)s]) {
    worst[0] = err[0][0].real();
    for (int j = 1; j < %(N)s; ++j) if (worst[0] < err[0][j].real()) worst[0] = err[0][j].real();
}
