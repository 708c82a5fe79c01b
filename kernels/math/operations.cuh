// The table of elementwise operations: a function object gk::ufunc_NAME for each of NumPy's ufuncs.
// Its arguments have the types of NumPy's loop, except that float16 is computed as float, and the
// caller casts what it returns to the loop's result.
#pragma once

#include "arithmetic.cuh"
#include "complex_math.cuh"

namespace gk {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GK_UNARY(name, result)                                                                     \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ auto operator()(T x) const { return result; }                \
    };
#define GK_BINARY(name, result)                                                                    \
    struct ufunc_##name {                                                                          \
        template <class T, class U> __device__ auto operator()(T x, U y) const { return result; }  \
    };
// For a function that C++ lacks for integers.
#define GK_UNLESS_INTEGER(name, for_integer, result)                                               \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ auto operator()(T x) const {                                 \
            if constexpr (is_integer<T>)                                                           \
                return for_integer;                                                                \
            else                                                                                   \
                return result;                                                                     \
        }                                                                                          \
    };
// For a function that the prelude has for complex numbers too.
#define GK_ELEMENTARY(name)                                                                        \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ T operator()(T x) const {                                    \
            if constexpr (is_complex<T>)                                                           \
                return edges::name(x);                                                             \
            else                                                                                   \
                return ::name(x);                                                                  \
        }                                                                                          \
    };
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
GK_BINARY(add, wrapping(x) + wrapping(y))
GK_BINARY(subtract, wrapping(x) - wrapping(y))
GK_BINARY(multiply, wrapping(x) * wrapping(y))
GK_BINARY(divide, x / y)
GK_BINARY(floor_divide, floor_division(x, y).first)
GK_BINARY(remainder, floor_division(x, y).second)
GK_BINARY(divmod, floor_division(x, y))
GK_BINARY(fmod, truncated_remainder(x, y))
GK_BINARY(power, power(x, y))
GK_BINARY(float_power, power(x, y))
GK_UNARY(negative, -wrapping(x))
GK_UNARY(positive, x)
GK_UNARY(absolute, absolute(x))
GK_UNARY(fabs, ::fabs(x))
GK_UNARY(sign, sign(x))
GK_UNARY(conjugate, conj(x))
GK_UNARY(square, wrapping(x) * wrapping(x))
GK_UNARY(reciprocal, inverse(x))

GK_ELEMENTARY(sqrt)
GK_UNARY(cbrt, ::cbrt(x))
GK_ELEMENTARY(exp)
GK_UNARY(exp2, exp2(x))
GK_UNARY(expm1, expm1(x))
GK_ELEMENTARY(log)
GK_UNARY(log2, log2(x))
GK_UNARY(log10, log10(x))
GK_UNARY(log1p, log1p(x))
GK_BINARY(logaddexp, log_of_sum(x, y))

GK_ELEMENTARY(sin)
GK_ELEMENTARY(cos)
GK_ELEMENTARY(tan)
GK_UNARY(arcsin, asin(x))
GK_UNARY(arccos, acos(x))
GK_UNARY(arctan, atan(x))
GK_ELEMENTARY(sinh)
GK_ELEMENTARY(cosh)
GK_ELEMENTARY(tanh)
GK_UNARY(arcsinh, asinh(x))
GK_UNARY(arccosh, acosh(x))
GK_UNARY(arctanh, atanh(x))
GK_BINARY(arctan2, ::atan2(x, y))
GK_BINARY(hypot, ::hypot(x, y))
GK_UNARY(deg2rad, x * T(M_PI / 180))
GK_UNARY(rad2deg, x * T(180 / M_PI))

GK_UNARY(rint, rint(x))
GK_UNLESS_INTEGER(floor, x, ::floor(x))
GK_UNLESS_INTEGER(ceil, x, ::ceil(x))
GK_UNLESS_INTEGER(trunc, x, ::trunc(x))
GK_UNLESS_INTEGER(isnan, false, isnan(x))
GK_UNLESS_INTEGER(isinf, false, isinf(x))
GK_UNLESS_INTEGER(isfinite, true, isfinite(x))
GK_UNARY(signbit, ::signbit(x))
GK_BINARY(copysign, ::copysign(x, y))
GK_BINARY(heaviside, x == 0 ? y : x > 0 ? T(1) : x < 0 ? T(0) : x)
GK_BINARY(ldexp, ::ldexp(x, int(gk::max(gk::min(y, U(INT_MAX)), U(-INT_MAX)))))
GK_UNARY(frexp, mantissa_and_exponent(x))
GK_UNARY(modf, fraction_and_whole(x))

GK_BINARY(equal, is_equal(x, y))
GK_BINARY(not_equal, !is_equal(x, y))
GK_BINARY(less, is_less(x, y))
GK_BINARY(greater, is_less(y, x))
GK_BINARY(less_equal, is_less(x, y) || is_equal(x, y))
GK_BINARY(greater_equal, is_less(y, x) || is_equal(x, y))
GK_BINARY(maximum, gk::max(x, y))
GK_BINARY(minimum, gk::min(x, y))
GK_BINARY(fmax, x >= y || y != y ? x : y)
GK_BINARY(fmin, x <= y || y != y ? x : y)

GK_BINARY(logical_and, x != 0 && y != 0)
GK_BINARY(logical_or, x != 0 || y != 0)
GK_BINARY(logical_xor, (x != 0) != (y != 0))
GK_UNARY(logical_not, x == 0)
GK_BINARY(bitwise_and, x & y)
GK_BINARY(bitwise_or, x | y)
GK_BINARY(bitwise_xor, x ^ y)
GK_UNARY(invert, wrapping(x) ^ wrapping(T(-1)))
GK_BINARY(left_shift, is_valid_shift(y) ? wrapping(x) << y : 0)
GK_BINARY(right_shift, is_valid_shift(y) ? T(x >> y) : T(-is_negative(x)))
// clang-format on

#undef GK_UNARY
#undef GK_BINARY
#undef GK_UNLESS_INTEGER
#undef GK_ELEMENTARY

// NumPy takes a scalar exponent of 0.5 for a root, which differs at -0 and at -infinity.
struct ufunc_power_by_scalar {
    template <class T> __device__ T operator()(T x, T y) const {
        return y == 0.5 ? ufunc_sqrt()(x) : power(x, y);
    }
};

struct ufunc_where {
    template <class T> __device__ T operator()(bool condition, T x, T y) const {
        return condition ? x : y;
    }
};

struct ufunc_clip {
    template <class T> __device__ T operator()(T x, T low, T high) const {
        return gk::min(gk::max(x, low), high);
    }
};

} // namespace gk
