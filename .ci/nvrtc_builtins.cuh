// What NVRTC has built in and our kernels use, declared so that clang-tidy can read them.
#pragma once

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __INFINITY__ __builtin_inff()
#define __NAN__ __builtin_nanf("")

#pragma clang force_cuda_host_device begin
using size_t = unsigned long;
struct double2 {
    double x, y;
};
struct int2 {
    int x, y;
};
struct uint3 {
    unsigned x, y, z;
};
extern const __device__ uint3 threadIdx, blockIdx, blockDim, gridDim;

#define UNARY(name)                                                                                \
    float name(float);                                                                             \
    double name(double);
#define BINARY(name)                                                                               \
    float name(float, float);                                                                      \
    double name(double, double);
// clang-format off
UNARY(abs) UNARY(fabs) UNARY(sqrt) UNARY(cbrt) UNARY(exp) UNARY(exp2) UNARY(log) UNARY(log2)
UNARY(log10) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh)
UNARY(cosh) UNARY(tanh) UNARY(floor) UNARY(ceil) UNARY(round) UNARY(tgamma) UNARY(lgamma)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(fmax) BINARY(fmin) BINARY(copysign)
BINARY(nextafter) UNARY(expm1) UNARY(log1p) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(rint)
UNARY(trunc)
    // clang-format on
    template <class T>
    bool isnan(T);
template <class T> bool isinf(T);
template <class T> bool signbit(T);
template <class T> T frexp(T, int *);
template <class T> T ldexp(T, int);
unsigned __umulhi(unsigned, unsigned);
unsigned long long __umul64hi(unsigned long long, unsigned long long);
template <class T> bool isfinite(T);
template <class T> void sincos(T, T *, T *);
void sincospi(double, double *, double *);
template <class T> T fma(T, T, T);
float __sinf(float), __cosf(float), logf(float), fmaf(float, float, float);
template <class T> T min(T, T);
template <class T> T max(T, T);
void *memcpy(void *, const void *, size_t);

template <class T> T __shfl_sync(unsigned, T, int);
template <class T> T __shfl_down_sync(unsigned, T, unsigned);
template <class T> T __ldcg(const T *);
template <class T> T atomicInc(T *, T);
template <class T> T atomicAdd(T *, int);
template <class T> T atomicExch(T *, T);
template <class T> T __shfl_xor_sync(unsigned, T, int);
int __all_sync(unsigned, int);
void __syncwarp();
int __clz(int);
int __popc(unsigned);
template <class T> T atomicCAS(T *, T, T);
template <class T> T atomicMax(T *, T);
double atomicAdd(double *, double);
unsigned atomicAdd(unsigned *, unsigned);
unsigned long long atomicAdd(unsigned long long *, unsigned long long);
int __ffs(int);
unsigned __ballot_sync(unsigned, int);
unsigned __float_as_uint(float);
int __float_as_int(float);
float __int_as_float(int);
int __double2hiint(double);
int __double2loint(double);
double __hiloint2double(int, int);
long long __double_as_longlong(double);
double __longlong_as_double(long long);
float sqrtf(float);
float fmaxf(float, float);
float fminf(float, float);
float __expf(float);
float __fdividef(float, float);
float __powf(float, float);
int __syncthreads_or(int);
void __threadfence();
#pragma clang force_cuda_host_device end

#include <gpukern.cuh>
