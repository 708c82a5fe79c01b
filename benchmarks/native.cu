// The same work from C++, with no Python in the way.
#include <cub/device/device_reduce.cuh>
#include <cuda.h>

#include "add.cu"

extern "C" void launch_from_c(float *out, const float *a, const float *b, int n, int launches) {
    CUfunction function;
    cudaGetFuncBySymbol(&function, (void *)add);
    void *parameters[] = {&out, &a, &b, &n};
    for (int i = 0; i < launches; ++i)
        cuLaunchKernel(function, (n + 255) / 256, 1, 1, 256, 1, 1, 0, nullptr, parameters, nullptr);
}

// `scratch` is a mebibyte of device memory.
extern "C" float cub_max(const float *x, int n, float *scratch) {
    size_t bytes = (1 << 20) - 256;
    float result = 0;
    cub::DeviceReduce::Max(scratch + 64, bytes, x, scratch, n);
    cudaMemcpy(&result, scratch, sizeof result, cudaMemcpyDeviceToHost);
    return result;
}
