// The math library. The tests take each row's name, and whether it is exact, from these lines.
#define EXACT(expression) (*row = (expression), row += blockDim.x)
#define CLOSE(expression) EXACT(expression)

// For the functions with a second result.
#define SECOND_RESULT(name, Type, call)                                                            \
    template <typename T> __device__ T name(T x, T y = 0) {                                        \
        Type result;                                                                               \
        [[maybe_unused]] T other;                                                                  \
        call;                                                                                      \
        return result;                                                                             \
    }
SECOND_RESULT(sine_of_pair, T, sincos(x, &result, &other))
SECOND_RESULT(cosine_of_pair, T, sincos(x, &other, &result))
SECOND_RESULT(sine_pi_of_pair, T, sincospi(x, &result, &other))
SECOND_RESULT(whole_part, T, modf(x, &result))
SECOND_RESULT(exponent_part, int, frexp(isfinite(x) ? x : 0, &result))
SECOND_RESULT(quotient_bits, int, other = remquo(x, y, &result);
              result = isnan(other) ? 0 : result % 8)

// C++ has no float overloads of these.
#define OVERLOAD(name)                                                                             \
    template <typename... T> __device__ auto name##_of(T... x) {                                   \
        if constexpr (((sizeof(T) == 4) && ...))                                                   \
            return name##f(x...);                                                                  \
        else                                                                                       \
            return name(x...);                                                                     \
    }
OVERLOAD(rhypot)
OVERLOAD(norm3d)
OVERLOAD(rnorm3d)
OVERLOAD(norm4d)
OVERLOAD(rnorm4d)
__device__ float norm_of(const float (&vector)[3]) { return normf(3, vector); }
__device__ double norm_of(const double (&vector)[3]) { return norm(3, vector); }
__device__ float rnorm_of(const float (&vector)[3]) { return rnormf(3, vector); }
__device__ double rnorm_of(const double (&vector)[3]) { return rnorm(3, vector); }

template <typename T> __device__ void call_library(const T *in, T *out) {
    T x = in[threadIdx.x], y = in[blockDim.x + threadIdx.x], z = in[2 * blockDim.x + threadIdx.x];
    T unit = in[3 * blockDim.x + threadIdx.x], size = fabs(x), *row = out + threadIdx.x, whole;
    T bounded = fabs(x) < 1e9f ? x : 0; // Converting more to an integer is undefined.
    T off_zero = size < 1e-30f ? 1 : x; // Up to NVRTC 13.0, jn is NaN at zero; later it is 0.
    int n = (int)threadIdx.x % 9 - 4, exponent;

    EXACT(ceil(x));
    EXACT(floor(x));
    EXACT(trunc(x));
    EXACT(round(x));
    EXACT(rint(x));
    EXACT(nearbyint(x));
    EXACT(lrint(bounded));
    EXACT(llrint(bounded));
    EXACT(lround(bounded));
    EXACT(llround(bounded));
    EXACT(copysign(x, isnan(y) ? 1 : y));
    EXACT(fmax(x, y));
    EXACT(fmin(x, y));
    EXACT(fdim(x, y));
    EXACT(fma(x, y, z));
    EXACT(nextafter(x, y));
    EXACT(ldexp(x, 40 * n));
    EXACT(scalbn(x, n));
    EXACT(scalbln(x, 300L * n));
    EXACT(logb(x));
    EXACT(ilogb(x));
    EXACT(frexp(x, &exponent));
    EXACT(exponent_part(x));
    EXACT(modf(x, &whole));
    EXACT(whole_part(x));
    EXACT(isnan(x) ? 8 : !!isinf(x) + 2 * !!isfinite(x) + 4 * !!signbit(x));
    EXACT(fmod(x, y));
    EXACT(remainder(x, y));
    EXACT(quotient_bits(x, y));

    CLOSE(x / y);
    CLOSE(sqrt(size));
    CLOSE(rsqrt(size));
    CLOSE(cbrt(x));
    CLOSE(rcbrt(x));
    CLOSE(hypot(x, y));
    CLOSE(rhypot_of(x, y));
    CLOSE(norm3d_of(x, y, z));
    CLOSE(rnorm3d_of(x, y, z));
    CLOSE(norm4d_of(x, y, z, unit));
    CLOSE(rnorm4d_of(x, y, z, unit));
    CLOSE(norm_of({x, y, z}));
    CLOSE(rnorm_of({x, y, z}));
    CLOSE(exp(x));
    CLOSE(exp2(x));
    CLOSE(exp10(x));
    CLOSE(expm1(x));
    CLOSE(log(size));
    CLOSE(log2(size));
    CLOSE(log10(size));
    CLOSE(log1p(x));
    CLOSE(pow(size, y));
    CLOSE(pow(x, (T)n));
    CLOSE(sin(x));
    CLOSE(cos(x));
    CLOSE(tan(x));
    CLOSE(sine_of_pair(x));
    CLOSE(cosine_of_pair(x));
    CLOSE(sinpi(x));
    CLOSE(cospi(x));
    CLOSE(sine_pi_of_pair(x));
    CLOSE(asin(unit));
    CLOSE(acos(unit));
    CLOSE(atan(x));
    CLOSE(atan2(x, y));
    CLOSE(sinh(x));
    CLOSE(cosh(x));
    CLOSE(tanh(x));
    CLOSE(asinh(x));
    CLOSE(acosh(size));
    CLOSE(atanh(unit));
    CLOSE(erf(x));
    CLOSE(erfc(x));
    CLOSE(erfcx(x));
    CLOSE(erfinv(unit));
    CLOSE(erfcinv(fabs(unit)));
    CLOSE(normcdf(x));
    CLOSE(normcdfinv(fabs(unit)));
    CLOSE(lgamma(x));
    CLOSE(tgamma(x));
    CLOSE(j0(x));
    CLOSE(j1(x));
    CLOSE(jn(3, off_zero));
    CLOSE(y0(size));
    CLOSE(y1(size));
    CLOSE(yn(3, size));
    CLOSE(cyl_bessel_i0(x));
    CLOSE(cyl_bessel_i1(x));
}

__global__ void call_float_library(const float *in, float *out) { call_library(in, out); }
__global__ void call_double_library(const double *in, double *out) { call_library(in, out); }
