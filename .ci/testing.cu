// Instances of assert_allclose's comparison, so that clang-tidy can read it.
#include "../kernels/testing.cuh"

__global__ void compare(double *out, int64_t a, uint64_t b, gk::complex<float> z) {
    out[0] = gk::testing::badness(a, b, 0.1, 0.1, false);
    out[1] = gk::testing::badness(z, 1.0F, 0.1, 0.1, true);
}
