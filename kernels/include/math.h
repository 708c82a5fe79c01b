// Stands in for the host's header, which NVRTC cannot read.
#pragma once

// These two are NVRTC's own. 0.0f / 0.0f would be divided at run time.
#define INFINITY ((float)__INFINITY__)
#define NAN ((float)__NAN__)
#define HUGE_VAL ((double)__INFINITY__)
#define HUGE_VALF INFINITY
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

// NVRTC has the functions, but finds sqrt(2) and pow(1.0f, 0.5) ambiguous. As in C++, integer and
// mixed arguments are promoted to double. Being in a namespace, these stay out of libcu++'s way.
// A source may define macros before it includes this, so the names here are unlikely ones.
namespace gk::detail {
template <bool> struct only_if {};
template <> struct only_if<true> { using type = int; };
template <class GkValue>
using if_number = typename only_if<!__is_class(GkValue) && !__is_union(GkValue) &&
                                   sizeof(decltype(GkValue() * GkValue())) != 0>::type;
} // namespace gk::detail

namespace gk::promoted {
#define GK_UNARY(name)                                                                             \
    template <class GkFirst, detail::if_number<GkFirst> = 0>                                       \
    __device__ double name(GkFirst gk_first) {                                                     \
        return ::name(double(gk_first));                                                           \
    }
#define GK_BINARY(name)                                                                            \
    template <class GkFirst, class GkSecond, detail::if_number<GkFirst> = 0,                       \
              detail::if_number<GkSecond> = 0>                                                     \
    __device__ double name(GkFirst gk_first, GkSecond gk_second) {                                 \
        return ::name(double(gk_first), double(gk_second));                                        \
    }
// clang-format off
GK_UNARY(sqrt) GK_UNARY(cbrt) GK_UNARY(exp) GK_UNARY(exp2) GK_UNARY(log) GK_UNARY(log2)
GK_UNARY(log10) GK_UNARY(sin) GK_UNARY(cos) GK_UNARY(tan) GK_UNARY(asin) GK_UNARY(acos)
GK_UNARY(atan) GK_UNARY(sinh) GK_UNARY(cosh) GK_UNARY(tanh) GK_UNARY(fabs) GK_UNARY(floor)
GK_UNARY(ceil) GK_UNARY(round) GK_UNARY(tgamma) GK_UNARY(lgamma)
GK_BINARY(pow) GK_BINARY(atan2) GK_BINARY(hypot) GK_BINARY(fmod) GK_BINARY(fmax) GK_BINARY(fmin)
GK_BINARY(copysign)
// clang-format on
#undef GK_UNARY
#undef GK_BINARY
} // namespace gk::promoted

using namespace gk::promoted;
