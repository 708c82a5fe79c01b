/* Floating-point formats narrower than float32. Arithmetic on them goes through float64. */
#ifndef GK_CPU_SMALL_FLOATS_H
#define GK_CPU_SMALL_FLOATS_H

#include <stdint.h>

typedef enum { CPU_HALF, CPU_BFLOAT, CPU_TENSOR_FLOAT, CPU_E4M3, CPU_E5M2 } cpu_small_format;

/* In the order of PTX's rn, rz, rm and rp. */
typedef enum { CPU_ROUND_NEAREST, CPU_ROUND_TO_ZERO, CPU_ROUND_DOWN, CPU_ROUND_UP } cpu_rounding;

/* Added to a rounding. */
#define CPU_STAY_FINITE 4 /* what is too large becomes the largest finite value */
#define CPU_FLUSH_TINY 8  /* what would be below the normal range at full precision becomes zero */

/* Ignores the bits above the format's. */
double cpu_decode_small(uint32_t bits, cpu_small_format format);
uint32_t cpu_encode_small(double value, cpu_small_format format, unsigned rounding);

/* a + b, with an odd last bit if it is inexact, so that rounding it again rounds only once. */
double cpu_add_to_odd(double a, double b);

#endif
