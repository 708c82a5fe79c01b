extern "C" __global__ void add(float *out, const float *a, const float *b, int n) {
    int i = int(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) out[i] = a[i] + b[i];
}
