// NumPy's ufuncs as bodies of the elementwise kernel. gpukern/_array/_ufuncs.py asks NumPy
// which types each computes in, and names the instances.
#include "arithmetic.cuh"
#include "complex_math.cuh"
#include "elementwise.cuh"

namespace gk {

// As `scalars` in csrc/python/compute/ufunc.c.
struct Scalars {
    Vector<16> slots[3];

    template <class T> __device__ T value_of(T element) const { return element; }
    template <class T, int Slot> __device__ T value_of(Scalar<T, Slot>) const {
        T value;
        memcpy(&value, &slots[Slot], sizeof value);
        return value;
    }

    template <class T, class Element> __device__ auto input(Element element) const {
        auto value = cast<T>(value_of(element));
        if constexpr (is_same<T, Half>) // Widening alone loses the sign of a NaN.
            return ::copysign(cast<float>(value), value.bits >> 15 ? -1.0f : 1.0f);
        else
            return value;
    }
};

// `Result` and `Inputs` are the types of NumPy's loop; the operands may have others.
template <class Function, class Result, class... Inputs> struct Ufunc : Scalars {
    template <class Out, class... Elements>
    __device__ void operator()(Out &out, Elements... elements) const {
        out = cast<Out>(cast<Result>(Function()(input<Inputs>(elements)...)));
    }
};

template <class Function, class First, class Second, class... Inputs> struct PairUfunc : Scalars {
    template <class A, class B, class... Elements>
    __device__ void operator()(A &first, B &second, Elements... elements) const {
        auto results = Function()(input<Inputs>(elements)...);
        first = cast<A>(cast<First>(results.first));
        second = cast<B>(cast<Second>(results.second));
    }
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNARY(name, result)                                                                        \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ auto operator()(T x) const { return result; }                \
    };
#define BINARY(name, result)                                                                       \
    struct ufunc_##name {                                                                          \
        template <class T, class U> __device__ auto operator()(T x, U y) const { return result; }  \
    };
// For a function that C++ lacks for integers.
#define UNLESS_INTEGER(name, for_integer, result)                                                  \
    struct ufunc_##name {                                                                          \
        template <class T> __device__ auto operator()(T x) const {                                 \
            if constexpr (is_integer<T>)                                                           \
                return for_integer;                                                                \
            else                                                                                   \
                return result;                                                                     \
        }                                                                                          \
    };
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
BINARY(add, wrapping(x) + wrapping(y))
BINARY(subtract, wrapping(x) - wrapping(y))
BINARY(multiply, wrapping(x) * wrapping(y))
BINARY(divide, x / y)
BINARY(floor_divide, floor_division(x, y).first)
BINARY(remainder, floor_division(x, y).second)
BINARY(divmod, floor_division(x, y))
BINARY(fmod, truncated_remainder(x, y))
BINARY(power, power(x, y))
BINARY(float_power, power(x, y))
UNARY(negative, -wrapping(x))
UNARY(positive, x)
UNARY(absolute, absolute(x))
UNARY(fabs, ::fabs(x))
UNARY(sign, sign(x))
UNARY(conjugate, conj(x))
UNARY(square, wrapping(x) * wrapping(x))
UNARY(reciprocal, inverse(x))

UNARY(sqrt, sqrt(x))
UNARY(cbrt, ::cbrt(x))
UNARY(exp, exp(x))
UNARY(exp2, exp2(x))
UNARY(expm1, expm1(x))
UNARY(log, log(x))
UNARY(log2, log2(x))
UNARY(log10, log10(x))
UNARY(log1p, log1p(x))
BINARY(logaddexp, log_of_sum(x, y))

UNARY(sin, sin(x))
UNARY(cos, cos(x))
UNARY(tan, tan(x))
UNARY(arcsin, asin(x))
UNARY(arccos, acos(x))
UNARY(arctan, atan(x))
UNARY(sinh, sinh(x))
UNARY(cosh, cosh(x))
UNARY(tanh, tanh(x))
UNARY(arcsinh, asinh(x))
UNARY(arccosh, acosh(x))
UNARY(arctanh, atanh(x))
BINARY(arctan2, ::atan2(x, y))
BINARY(hypot, ::hypot(x, y))
UNARY(deg2rad, x * T(M_PI / 180))
UNARY(rad2deg, x * T(180 / M_PI))

UNARY(rint, rint(x))
UNLESS_INTEGER(floor, x, ::floor(x))
UNLESS_INTEGER(ceil, x, ::ceil(x))
UNLESS_INTEGER(trunc, x, ::trunc(x))
UNLESS_INTEGER(isnan, false, isnan(x))
UNLESS_INTEGER(isinf, false, isinf(x))
UNLESS_INTEGER(isfinite, true, isfinite(x))
UNARY(signbit, ::signbit(x))
BINARY(copysign, ::copysign(x, y))
BINARY(heaviside, x == 0 ? y : x > 0 ? T(1) : x < 0 ? T(0) : x)
BINARY(ldexp, ::ldexp(x, int(gk::max(gk::min(y, U(INT_MAX)), U(-INT_MAX)))))
UNARY(frexp, mantissa_and_exponent(x))
UNARY(modf, fraction_and_whole(x))

BINARY(equal, is_equal(x, y))
BINARY(not_equal, !is_equal(x, y))
BINARY(less, is_less(x, y))
BINARY(greater, is_less(y, x))
BINARY(less_equal, is_less(x, y) || is_equal(x, y))
BINARY(greater_equal, is_less(y, x) || is_equal(x, y))
BINARY(maximum, gk::max(x, y))
BINARY(minimum, gk::min(x, y))
BINARY(fmax, x >= y || y != y ? x : y)
BINARY(fmin, x <= y || y != y ? x : y)

BINARY(logical_and, x != 0 && y != 0)
BINARY(logical_or, x != 0 || y != 0)
BINARY(logical_xor, (x != 0) != (y != 0))
UNARY(logical_not, x == 0)
BINARY(bitwise_and, x & y)
BINARY(bitwise_or, x | y)
BINARY(bitwise_xor, x ^ y)
UNARY(invert, wrapping(x) ^ wrapping(T(-1)))
BINARY(left_shift, is_valid_shift(y) ? wrapping(x) << y : 0)
BINARY(right_shift, is_valid_shift(y) ? T(x >> y) : T(-is_negative(x)))
// clang-format on

// NumPy takes a scalar exponent of 0.5 for a root, which differs at -0 and at -infinity.
struct ufunc_power_by_scalar {
    template <class T> __device__ T operator()(T x, T y) const {
        return y == 0.5 ? sqrt(x) : power(x, y);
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
