#include "cpu/small_floats.h"

#include <math.h>

#include "cpu/scalar.h"

static const struct {
    int exponent_bits, fraction_bits;
    uint32_t largest; /* finite */
    bool has_infinity;
} formats[] = {
    [CPU_HALF] = {5, 10, 0x7bff, true},
    [CPU_BFLOAT] = {8, 7, 0x7f7f, true},
    [CPU_TENSOR_FLOAT] = {8, 10, 0x3fbff, true},
    [CPU_E4M3] = {4, 3, 0x7e, false},
    [CPU_E5M2] = {5, 2, 0x7b, true},
};

static uint32_t sign_bit(cpu_small_format format) {
    return 1U << (formats[format].exponent_bits + formats[format].fraction_bits);
}

static int lowest_exponent(cpu_small_format format) {
    return 2 - (1 << (formats[format].exponent_bits - 1));
}

static double power_of_two(int exponent) { return f64_from_bits((u64)(exponent + 1023) << 52); }

double cpu_decode_small(uint32_t bits, cpu_small_format format) {
    int fraction_bits = formats[format].fraction_bits;
    uint32_t magnitude = bits & (sign_bit(format) - 1);
    double value;
    if (magnitude > formats[format].largest) {
        bool infinite = formats[format].has_infinity && magnitude == formats[format].largest + 1;
        if (!infinite) return f64_from_bits(INT64_MAX);
        value = INFINITY;
    } else {
        int binade = (int)(magnitude >> fraction_bits);
        if (binade > 0) binade--; /* subnormals share the first normal binade's spacing */
        value = (magnitude - ((uint32_t)binade << fraction_bits)) *
                power_of_two(binade + lowest_exponent(format) - fraction_bits);
    }
    return bits & sign_bit(format) ? -value : value;
}

/* Whether a magnitude of `whole` + `rest` units in the last place rounds to the next one. */
static bool rounds_outwards(cpu_rounding rounding, bool negative, uint32_t whole, double rest) {
    switch (rounding) {
    case CPU_ROUND_NEAREST: return rest > 0.5 || (rest == 0.5 && whole % 2 == 1);

    case CPU_ROUND_DOWN: return negative && rest > 0;
    case CPU_ROUND_UP: return !negative && rest > 0;
    default: return false;
    }
}

/* The magnitude of `value` times 2 to the `scale`, as a whole number. */
static uint32_t round_to_units(double value, int scale, cpu_rounding rounding) {
    double units = fabs(value) * power_of_two(scale);
    uint32_t whole = (uint32_t)units;
    return whole + rounds_outwards(rounding, signbit(value), whole, units - whole);
}

uint32_t cpu_encode_small(double value, cpu_small_format format, unsigned rounding) {
    if (isnan(value)) return sign_bit(format) - 1;
    bool negative = signbit(value), stay_finite = rounding & CPU_STAY_FINITE;
    cpu_rounding direction = rounding & ~(CPU_STAY_FINITE | CPU_FLUSH_TINY);
    int fraction_bits = formats[format].fraction_bits, lowest = lowest_exponent(format);
    uint32_t sign = negative ? sign_bit(format) : 0, largest = formats[format].largest;
    if (isinf(value)) return sign | (largest + !stay_finite);

    int exponent = (int)(bits_of_f64(value) >> 52 & 0x7ff) - 1023;
    if (exponent < lowest && rounding & CPU_FLUSH_TINY)
        return sign | (round_to_units(value, fraction_bits - lowest + 1, direction) >> 1 &
                       1U << fraction_bits);
    if (exponent < lowest) exponent = lowest;
    /* A carry out of the fraction lands in the exponent, which is what it should do. */
    uint32_t magnitude = ((uint32_t)(exponent - lowest) << fraction_bits) +
                         round_to_units(value, fraction_bits - exponent, direction);
    if (magnitude > largest)
        magnitude = largest + (!stay_finite && rounds_outwards(direction, negative, 0, 1));
    return sign | magnitude;
}

double cpu_add_to_odd(double a, double b) {
    double sum = a + b, from_b = sum - a;
    double error = (a - (sum - from_b)) + (b - from_b);
    u64 bits = bits_of_f64(sum);
    if (!isfinite(sum) || error == 0 || bits % 2 == 1) return sum;
    return f64_from_bits((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}
