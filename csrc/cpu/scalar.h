/* One lane's worth of the computations that need more than an expression. Each is defined for
 * every input, where C's operators are not, and most avoid branches so that loops vectorise. */
#ifndef GK_CPU_SCALAR_H
#define GK_CPU_SCALAR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Registers hold whatever was last written to them. */
typedef uint8_t __attribute__((may_alias)) u8;
typedef uint16_t __attribute__((may_alias)) u16;
typedef uint32_t __attribute__((may_alias)) u32;
typedef int32_t __attribute__((may_alias)) s32;
typedef uint64_t __attribute__((may_alias)) u64;
typedef int64_t __attribute__((may_alias)) s64;
typedef float __attribute__((may_alias)) f32;
typedef double __attribute__((may_alias)) f64;
typedef unsigned __int128 u128;
typedef __int128 s128;

#define CPU_INLINE static inline __attribute__((always_inline))

CPU_INLINE u32 truth(bool condition) { return 0 - (u32)condition; }

/* Division by zero gives all ones. A shift or a field may reach past the top bit. */
#define CPU_INTEGER_HELPERS(I, U, bits, is_signed, lowest, highest)                                \
    CPU_INLINE I shift_right_##I(I value, u32 count) {                                             \
        return value >> (U)(count < (bits) ? count : (bits)-1) >> (U)(count >= (bits));            \
    }                                                                                              \
    CPU_INLINE I divide_##I(I dividend, I divisor) {                                               \
        if (divisor == 0) return (I)-1;                                                            \
        return (is_signed) && divisor == (I)-1 ? (I)(0 - (U)dividend) : dividend / divisor;        \
    }                                                                                              \
    CPU_INLINE I extract_##I(I value, u32 position, u32 length) {                                  \
        U excess = length < (bits) ? ((bits)-length) % (bits) : 0;                                 \
        I field = (I)((U)shift_right_##I(value, position) << excess) >> excess;                    \
        return length ? field : 0;                                                                 \
    }                                                                                              \
    CPU_INLINE I saturate_##I(f64 value) {                                                         \
        return value <= (f64)(lowest) ? (lowest) : value >= (f64)(highest) ? (highest) : (I)value; \
    }
CPU_INTEGER_HELPERS(u32, u32, 32, false, 0, UINT32_MAX)
CPU_INTEGER_HELPERS(s32, u32, 32, true, INT32_MIN, INT32_MAX)
CPU_INTEGER_HELPERS(u64, u64, 64, false, 0, UINT64_MAX)
CPU_INTEGER_HELPERS(s64, u64, 64, true, INT64_MIN, INT64_MAX)

/* In a minimum or maximum, -0 is below +0, and a NaN loses unless `nan_wins`. */
#define CPU_FLOAT_HELPERS(F, U, sign, exponent)                                                    \
    CPU_INLINE U bits_of_##F(F value) {                                                            \
        U bits;                                                                                    \
        memcpy(&bits, &value, sizeof bits);                                                        \
        return bits;                                                                               \
    }                                                                                              \
    CPU_INLINE F F##_from_bits(U bits) {                                                           \
        F value;                                                                                   \
        memcpy(&value, &bits, sizeof value);                                                       \
        return value;                                                                              \
    }                                                                                              \
    CPU_INLINE U flush_##F(F value) {                                                              \
        U bits = bits_of_##F(value);                                                               \
        return bits & (exponent) ? bits : bits & (sign);                                           \
    }                                                                                              \
    CPU_INLINE U extreme_##F(F a, F b, bool maximum, bool nan_wins) {                              \
        U x = bits_of_##F(a), y = bits_of_##F(b);                                                  \
        U best = ((maximum ? a > b : a < b) | (b != b)) ? x : y;                                   \
        best = a == b ? (maximum ? x & y : x | y) : best;                                          \
        return (nan_wins ? (a != a) | (b != b) : (a != a) & (b != b)) ? ~(U)(sign) : best;         \
    }
CPU_FLOAT_HELPERS(f32, u32, 0x80000000U, 0x7f800000U)
CPU_FLOAT_HELPERS(f64, u64, 0x8000000000000000U, 0x7ff0000000000000U)

CPU_INLINE f32 flushed(f32 value) { return f32_from_bits(flush_f32(value)); }

/* `.ftz` also flushes a result that only the coarser rounding of subnormals made normal. The same
 * computation at twice the scale shows which those are. */
CPU_INLINE u32 unless_tiny(f32 result, f32 doubled) {
    bool is_tiny = (__builtin_fabsf(result) <= 0x1p-126F) & (__builtin_fabsf(doubled) < 0x1p-125F);
    return is_tiny ? bits_of_f32(result) & 0x80000000U : bits_of_f32(result);
}

CPU_INLINE u32 product_ftz(f32 a, f32 b) { return unless_tiny(a * b, 2 * a * b); }

CPU_INLINE u32 quotient_ftz(f32 a, f32 b) { return unless_tiny(a / b, 2 * a / b); }

CPU_INLINE u32 multiply_add_ftz(f32 a, f32 b, f32 c) {
    f32 x = flushed(a), y = flushed(b), z = flushed(c);
    return unless_tiny(__builtin_fmaf(x, y, z), __builtin_fmaf(2 * x, y, 2 * z));
}

/* `div.approx` multiplies by a reciprocal, which underflows to zero for a huge divisor. */
CPU_INLINE f32 divide_fast(f32 dividend, f32 divisor) {
    return dividend / (__builtin_fabsf(divisor) > 0x1p126F ? divisor * __builtin_inff() : divisor);
}

CPU_INLINE u64 reverse_bits(u64 value) {
    value = (value & 0x5555555555555555U) << 1 | (value >> 1 & 0x5555555555555555U);
    value = (value & 0x3333333333333333U) << 2 | (value >> 2 & 0x3333333333333333U);
    value = (value & 0x0f0f0f0f0f0f0f0fU) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0fU);
    return __builtin_bswap64(value);
}

/* `count` is at most 32. */
CPU_INLINE u32 funnel_right(u32 low, u32 high, u32 count) {
    return (low >> count % 32 & truth(count < 32)) | (high << (32 - count) % 32 & truth(count > 0));
}

/* The selector's low three bits pick one of eight bytes; the fourth spreads that byte's sign. */
CPU_INLINE u32 pick_byte(u32 low, u32 high, u32 selector) {
    u32 byte = (selector & 4 ? high : low) >> (selector & 3) * 8 & 255;
    return selector & 8 ? truth(byte > 127) & 255 : byte;
}

CPU_INLINE u32 permute_bytes(u32 low, u32 high, u32 selectors) {
    return pick_byte(low, high, selectors) | pick_byte(low, high, selectors >> 4) << 8 |
           pick_byte(low, high, selectors >> 8) << 16 | pick_byte(low, high, selectors >> 12) << 24;
}

/* The position of the nth set bit from `base`, downwards if n is negative; all ones if none. */
CPU_INLINE u32 find_nth_one(u32 mask, u32 base, s32 n) {
    if (n == 0) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    s32 step = n > 0 ? 1 : -1;
    for (u32 position = base; position < 32; position += (u32)step) {
        if (mask >> position & 1) n -= step;
        if (n == 0) return position;
    }
    return UINT32_MAX;
}

/* The lane that a shuffle reads. Out of range, it is the lane itself plus 32. `control` has the
 * clamp in bits 0 to 4, and in bits 8 to 12 the mask that splits the warp into segments. */
CPU_INLINE u32 within_segment(u32 lane, u32 index, u32 control) {
    u32 segment = control >> 8 & 31;
    return (lane & segment) | (index & 31 & ~segment);
}

CPU_INLINE u32 source_within(u32 lane, u32 source, u32 control) {
    return source <= within_segment(lane, control, control) ? source : lane + 32;
}

CPU_INLINE u32 source_up(u32 lane, u32 distance, u32 control) {
    return lane >= within_segment(lane, control, control) + distance ? lane - distance : lane + 32;
}

CPU_INLINE u32 source_index(u32 lane, u32 index, u32 control) {
    return source_within(lane, within_segment(lane, index, control), control);
}

#endif
