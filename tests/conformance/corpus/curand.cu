// cuRAND's device interface.

// cuRAND's headers may come from CUDA 13 while the runtime's, which define these, come from 12.
#if __CUDACC_VER_MAJOR__ < 13
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
#endif
#include <curand_kernel.h>

template <typename State> __device__ State start() {
    State state;
    curand_init(2024, threadIdx.x, threadIdx.x % 5, &state);
    return state;
}

__global__ void draw_integers(unsigned *out) {
    auto xorwow = start<curandStateXORWOW_t>();
    auto philox = start<curandStatePhilox4_32_10_t>();
    auto recursive = start<curandStateMRG32k3a_t>();
    for (unsigned *row = out + 8 * threadIdx.x, n = 0; n < 2; n++, row += 4) {
        row[0] = curand(&xorwow);
        row[1] = curand(&philox);
        row[2] = curand4(&philox).w;
        row[3] = curand(&recursive);
    }
}

__global__ void draw_reals(float *singles, double *doubles) {
    auto state = start<curandStatePhilox4_32_10_t>();
    singles[2 * threadIdx.x] = curand_uniform(&state);
    singles[2 * threadIdx.x + 1] = curand_normal(&state);
    doubles[2 * threadIdx.x] = curand_uniform_double(&state);
    doubles[2 * threadIdx.x + 1] = curand_log_normal_double(&state, 0, 0.5);
}
