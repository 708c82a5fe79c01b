// Arithmetic on 16-bit floats through their headers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The _rn functions keep the compiler from fusing a product with a sum.
template <typename T> __device__ T combine(T a, T b, T c) {
    T sum = __hadd_rn(__hmul_rn(a, b), __hfma(a, c, __hneg(b)));
    return __hmax(__hsub_rn(sum, __habs(c)), __hmin(a, b));
}

__global__ void compute_with_halves(const float *in, __half *out) {
    unsigned i = gk::thread_index();
    __half a = __float2half(in[i] * 100), b = __float2half_rd(in[255 - i]);
    __half c = __double2half(in[i / 2]);
    __half2 pair = __hfma2(__halves2half2(a, b), __floats2half2_rn(in[i], 3), __half2half2(c));
    pair = __shfl_xor_sync(0xffffffff, __lowhigh2highlow(pair), 1);
    out[4 * i] = combine(a, b, c);
    out[4 * i + 1] = a > b ? __low2half(pair) : __high2half(__hgt2(pair, __half2half2(b)));
    out[4 * i + 2] = __hadd_rn(hfloor(a), __int2half_rz(__half2int_ru(a) * 37));
    out[4 * i + 3] = __hfma_sat(b, c, hrint(b));
}

__global__ void compute_with_bfloats(const float *in, float *out) {
    unsigned i = gk::thread_index();
    __nv_bfloat16 a = __float2bfloat16(in[i] * 100), b = __float2bfloat16_rz(in[255 - i]);
    __nv_bfloat162 pair = __floats2bfloat162_rn(in[i], in[i / 2]);
    pair = __hfma2(pair, pair, __halves2bfloat162(a, b));
    out[2 * i] = __bfloat162float(combine(a, b, __int2bfloat16_rn(i * 3)));
    out[2 * i + 1] = a <= b ? __low2float(pair) : __high2float(pair);
}

__global__ void call_half_functions(const float *in, __half *out) {
    unsigned i = gk::thread_index();
    __half x = __float2half(3 * in[i]), size = __habs(x);
    const __half results[] = {hexp(x),      hexp2(x), hexp10(x), hlog(size),
                              hlog2(size),  hsin(x),  hcos(x),   hsqrt(size),
                              hrsqrt(size), hrcp(x),  htanh(x),  x / hceil(size)};
    for (int n = 0; n < 12; n++) out[12 * i + n] = results[n];
}

// The sums are small whole numbers, so their order does not matter.
__global__ void add_halves_atomically(const unsigned *in, __half *out) {
    unsigned value = in[gk::thread_index()];
    atomicAdd(out + value % 4, __uint2half_rn(value / 4 % 8));
    atomicAdd((__half2 *)out + 2, __floats2half2_rn(value % 2, -1));
}
