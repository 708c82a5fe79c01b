// An instance of gk.fuse's joined folds, so that clang-tidy can read them.
#include "../kernels/trace/fused.cuh"

__global__ void fold(float *x) {
    using Fold = gk::trace::Both<gk::Sum<float>, gk::Peak<float>>;
    const auto state = Fold::add(Fold::start(), gk::trace::pair(x[0], x[1]), 0);
    const gk::trace::Finished<Fold> totals = Fold::finish(Fold::merge(state, state), 2);
    x[0] = totals.first + totals.second;
}
