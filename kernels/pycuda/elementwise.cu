// ElementwiseKernel. Operations, and the code around the loop, use these variables by name.
#include <pycuda-complex.hpp>

// clang-format off
%(preamble)s

extern "C" __global__ void %(name)s(%(arguments)s) {
    [[maybe_unused]] size_t tid = threadIdx.x;
    [[maybe_unused]] size_t total_threads = size_t(gridDim.x) * blockDim.x;
    [[maybe_unused]] size_t cta_start = size_t(blockIdx.x) * blockDim.x;
#if %(ranged)s
    long i;
    %(loop_prep)s;
    for (i = start + (cta_start + tid) * step; step < 0 ? i > stop : i < stop;
         i += total_threads * step) {
#else
    size_t i;
    %(loop_prep)s;
    for (i = cta_start + tid; i < n; i += total_threads) {
#endif
        %(operation)s;
    }
    %(after_loop)s;
}
