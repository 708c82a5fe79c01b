/* Everything the interpreter can do. The translator reduces each PTX instruction, with its
 * modifiers, to a few of these.
 *
 * A register is a row of 32 lanes, each 32 or 64 bits wide. A predicate is 0 or all ones. The bits
 * above an 8- or 16-bit value are arbitrary. */
#ifndef GK_CPU_OPCODES_H
#define GK_CPU_OPCODES_H

/* A computation is X(name, loop, result type, types of a, b and c, meaning). The loop is EVERY
 * lane, for vector instructions, or only the ACTIVE ones. A comparison is inverted by c.
 *
 * In a conversion from an integer, b is zero. Compilers convert by a subtraction, which gives -0
 * for 0 when rounding down, and they would optimise a literal zero away. In a conversion to an
 * integer, b is the result for NaN. */
// clang-format off
#define CPU_BIT_COMPUTATIONS(X, N, U, S)                                                           \
    X(MOVE_##N,          EVERY,  U,   U,   U,   U,   a)                                            \
    X(ADD_##N,           EVERY,  U,   U,   U,   U,   a + b)                                        \
    X(SUBTRACT_##N,      EVERY,  U,   U,   U,   U,   a - b)                                        \
    X(MULTIPLY_##N,      EVERY,  U,   U,   U,   U,   a * b)                                        \
    X(MULTIPLY_ADD_##N,  EVERY,  U,   U,   U,   U,   a * b + c)                                    \
    X(ABSOLUTE_##N,      EVERY,  U,   U,   U,   U,   (S)a < 0 ? 0 - a : a)                         \
    X(AND_##N,           EVERY,  U,   U,   U,   U,   a & b)                                        \
    X(OR_##N,            EVERY,  U,   U,   U,   U,   a | b)                                        \
    X(XOR_##N,           EVERY,  U,   U,   U,   U,   a ^ b)                                        \
    X(MERGE_##N,         EVERY,  U,   U,   U,   U,   (a & c) | (b & ~c))                           \
    X(SELECT_##N,        EVERY,  U,   U,   U,   s32, (a & (U)(S)c) | (b & ~(U)(S)c))               \
    X(SHIFT_LEFT_##N,    EVERY,  U,   U,   u32, U,   (a << ((U)b % (N))) & (0 - (U)(b < (N))))     \
    X(EQUAL_##N,         EVERY,  u32, U,   U,   u32, truth(a == b) ^ c)                            \
    X(COUNT_ONES_##N,    ACTIVE, u32, U,   U,   U,   __builtin_popcountll(a))                      \
    X(LEADING_ZEROS_##N, ACTIVE, u32, U,   U,   U,   a ? __builtin_clzll(a) - (64 - (N)) : (N))    \
    X(REVERSE_##N,       ACTIVE, U,   U,   U,   U,   reverse_bits(a) >> (64 - (N)))

#define CPU_INTEGER_COMPUTATIONS(X, T, I, U, Wide)                                                 \
    X(LESS_##T,          EVERY,  u32, I,   I,   u32, truth(a < b) ^ c)                             \
    X(MINIMUM_##T,       EVERY,  I,   I,   I,   I,   a < b ? a : b)                                \
    X(MAXIMUM_##T,       EVERY,  I,   I,   I,   I,   a > b ? a : b)                                \
    X(SHIFT_RIGHT_##T,   EVERY,  I,   I,   u32, I,   shift_right_##I(a, b))                        \
    X(MULTIPLY_HIGH_##T, EVERY,  I,   I,   I,   I,   (Wide)a * b >> (8 * sizeof a))                \
    X(DIVIDE_##T,        ACTIVE, U,   I,   I,   I,   divide_##I(a, b))                             \
    X(REMAINDER_##T,     ACTIVE, U,   I,   I,   I,   (U)a - (U)divide_##I(a, b) * (U)b)            \
    X(EXTRACT_##T,       EVERY,  I,   I,   u32, u32, extract_##I(a, b & 255, c & 255))             \
    X(TO_F32_##T,        EVERY,  f32, I,   f32, I,   a ? (f32)a : b)                               \
    X(TO_F64_##T,        EVERY,  f64, I,   f64, I,   a ? (f64)a : b)                               \
    X(FROM_F32_##T,      EVERY,  I,   f32, I,   I,   a != a ? b : saturate_##I(a))                 \
    X(FROM_F64_##T,      EVERY,  I,   f64, I,   I,   a != a ? b : saturate_##I(a))

#define CPU_FLOAT_COMPUTATIONS(X, T, F, U, suffix)                                                 \
    X(ADD_##T,           EVERY,  F,   F,   F,   F,   a + b)                                        \
    X(SUBTRACT_##T,      EVERY,  F,   F,   F,   F,   a - b)                                        \
    X(MULTIPLY_##T,      EVERY,  F,   F,   F,   F,   a * b)                                        \
    X(MULTIPLY_ADD_##T,  EVERY,  F,   F,   F,   F,   __builtin_fma##suffix(a, b, c))               \
    X(DIVIDE_##T,        EVERY,  F,   F,   F,   F,   a / b)                                        \
    X(SQUARE_ROOT_##T,   ACTIVE, F,   F,   F,   F,   __builtin_sqrt##suffix(a))                    \
    X(MINIMUM_##T,       EVERY,  U,   F,   F,   F,   extreme_##F(a, b, false, false))              \
    X(MAXIMUM_##T,       EVERY,  U,   F,   F,   F,   extreme_##F(a, b, true, false))               \
    X(MINIMUM_NAN_##T,   EVERY,  U,   F,   F,   F,   extreme_##F(a, b, false, true))               \
    X(MAXIMUM_NAN_##T,   EVERY,  U,   F,   F,   F,   extreme_##F(a, b, true, true))                \
    X(FLUSH_##T,         EVERY,  U,   F,   F,   F,   flush_##F(a))                                 \
    X(SATURATE_##T,      EVERY,  F,   F,   F,   F,   a > 0 ? (a < 1 ? a : 1) : 0)                  \
    X(NEAREST_##T,       EVERY,  F,   F,   F,   F,   __builtin_nearbyint##suffix(a))               \
    X(TOWARD_ZERO_##T,   EVERY,  F,   F,   F,   F,   __builtin_trunc##suffix(a))                   \
    X(FLOOR_##T,         EVERY,  F,   F,   F,   F,   __builtin_floor##suffix(a))                   \
    X(CEILING_##T,       EVERY,  F,   F,   F,   F,   __builtin_ceil##suffix(a))                    \
    X(EQUAL_##T,         EVERY,  u32, F,   F,   u32, truth(a == b) ^ c)                            \
    X(LESS_##T,          EVERY,  u32, F,   F,   u32, truth(a < b) ^ c)                             \
    X(LESS_EQUAL_##T,    EVERY,  u32, F,   F,   u32, truth(a <= b) ^ c)                            \
    X(DIFFERENT_##T,     EVERY,  u32, F,   F,   u32, (truth(a < b) | truth(a > b)) ^ c)            \
    X(UNORDERED_##T,     EVERY,  u32, F,   F,   u32, (truth(a != a) | truth(b != b)) ^ c)          \
    X(EXP2_##T,          ACTIVE, F,   F,   F,   F,   __builtin_exp2##suffix(a))                    \
    X(LOG2_##T,          ACTIVE, F,   F,   F,   F,   __builtin_log2##suffix(a))                    \
    X(SINE_##T,          ACTIVE, F,   F,   F,   F,   __builtin_sin##suffix(a))                     \
    X(COSINE_##T,        ACTIVE, F,   F,   F,   F,   __builtin_cos##suffix(a))                     \
    X(TANH_##T,          ACTIVE, F,   F,   F,   F,   __builtin_tanh##suffix(a))                    \
    X(INVERSE_ROOT_##T,  ACTIVE, F,   F,   F,   F,   1 / __builtin_sqrt(a))

#define CPU_COMPUTATIONS(X)                                                                        \
    CPU_BIT_COMPUTATIONS(X, 32, u32, s32)                                                          \
    CPU_BIT_COMPUTATIONS(X, 64, u64, s64)                                                          \
    CPU_INTEGER_COMPUTATIONS(X, U32, u32, u32, u64)                                                \
    CPU_INTEGER_COMPUTATIONS(X, S32, s32, u32, s64)                                                \
    CPU_INTEGER_COMPUTATIONS(X, U64, u64, u64, u128)                                               \
    CPU_INTEGER_COMPUTATIONS(X, S64, s64, u64, s128)                                               \
    CPU_FLOAT_COMPUTATIONS(X, F32, f32, u32, f)                                                    \
    CPU_FLOAT_COMPUTATIONS(X, F64, f64, u64, )                                                     \
    X(LANE,              EVERY,  u32, u32, u32, u32, lane)                                         \
    X(ACTIVE_LANES,      EVERY,  u32, u32, u32, u32, lanes)                                        \
    X(SIGN_EXTEND,       EVERY,  u32, u32, u32, u32, ((a & (2 * b - 1)) ^ b) - b) /* from bit b */ \
    X(WIDEN_U32,         EVERY,  u64, u32, u32, u32, a)                                            \
    X(WIDEN_S32,         EVERY,  s64, s32, u32, u32, a)                                            \
    X(SHORT_ADDRESS,     EVERY,  u64, u32, u32, u32, (u32)(a + b))                                 \
    X(LOW_WORD,          EVERY,  u32, u64, u32, u32, a)                                            \
    X(HIGH_WORD,         EVERY,  u32, u64, u32, u32, a >> 32)                                      \
    X(JOIN_WORDS,        EVERY,  u64, u32, u32, u32, a | (u64)b << 32)                             \
    X(MULTIPLY_WIDE_U32, EVERY,  u64, u32, u32, u32, (u64)a * b)                                   \
    X(MULTIPLY_WIDE_S32, EVERY,  s64, s32, s32, u32, (s64)a * b)                                   \
    X(FUNNEL_LEFT,       EVERY,  u32, u32, u32, u32, funnel_right(a, b, 32 - (c < 32 ? c : 32)))   \
    X(FUNNEL_RIGHT,      EVERY,  u32, u32, u32, u32, funnel_right(a, b, c < 32 ? c : 32))          \
    X(PERMUTE,           EVERY,  u32, u32, u32, u32, permute_bytes(a, b, c))                       \
    X(FIND_NTH_ONE,      ACTIVE, u32, u32, u32, s32, find_nth_one(a, b, c))                        \
    X(F32_TO_F64,        EVERY,  f64, f32, u32, u32, a)                                            \
    X(F64_TO_F32,        EVERY,  f32, f64, u32, u32, a)                                            \
    X(SMALL_TO_F64,      ACTIVE, f64, u32, u32, u32, cpu_decode_small(a, b))                       \
    X(F64_TO_SMALL,      ACTIVE, u32, f64, u32, u32, cpu_encode_small(a, b, c))                    \
    X(FLUSH_F16,         EVERY,  u32, u32, u32, u32, a & 0x7c00 ? a : a & 0x8000)                  \
    X(ADD_FTZ,           EVERY,  u32, f32, f32, f32, flush_f32(flushed(a) + flushed(b)))           \
    X(SUBTRACT_FTZ,      EVERY,  u32, f32, f32, f32, flush_f32(flushed(a) - flushed(b)))           \
    X(MULTIPLY_FTZ,      EVERY,  u32, f32, f32, f32, product_ftz(flushed(a), flushed(b)))          \
    X(MULTIPLY_ADD_FTZ,  EVERY,  u32, f32, f32, f32, multiply_add_ftz(a, b, c))                    \
    X(DIVIDE_FTZ,        EVERY,  u32, f32, f32, f32, quotient_ftz(flushed(a), flushed(b)))         \
    X(F64_TO_F32_FTZ,    EVERY,  u32, f64, u32, u32, unless_tiny((f32)a, (f32)(2 * a)))            \
    X(MULTIPLY_ADD_ODD,  ACTIVE, f64, f64, f64, f64, cpu_add_to_odd(a * b, c))                     \
    X(DIVIDE_FAST,       EVERY,  f32, f32, f32, f32, divide_fast(a, b))                            \
    X(SOURCE_UP,         EVERY,  u32, u32, u32, u32, source_up(lane, a & 31, b))                   \
    X(SOURCE_DOWN,       EVERY,  u32, u32, u32, u32, source_within(lane, lane + (a & 31), b))      \
    X(SOURCE_BUTTERFLY,  EVERY,  u32, u32, u32, u32, source_within(lane, lane ^ (a & 31), b))      \
    X(SOURCE_INDEX,      EVERY,  u32, u32, u32, u32, source_index(lane, a & 31, b))
// clang-format on

typedef enum {
#define X(name, ...) CPU_##name,
    CPU_COMPUTATIONS(X)
#undef X
        CPU_COMPUTATION_COUNT,

    /* What needs more than registers. The sources are a, b and c here too. */
    CPU_READ_THREAD_INDEX, /* along the axis `immediate` */
    CPU_READ_UNIFORM,      /* the cpu_uniform `immediate` */
    CPU_READ_WARP_INDEX,
    CPU_READ_CLOCK,
    CPU_READ_STACK, /* the local address of this call's first object window */
    CPU_LOAD,       /* `count` results from address a + `immediate` */
    CPU_STORE,      /* the `count` sources after a, to address a + `immediate` */
    CPU_ATOMIC,     /* the cpu_atomic `variant` at address a + `immediate`, with b and c */
    CPU_FENCE,
    CPU_SLEEP,      /* lets other threads run */
    CPU_COLLECTIVE, /* the cpu_collective `variant` of b and c among the lanes in mask a */
    CPU_BARRIER,    /* the cpu_barrier_kind `variant` at barrier a, for b threads, of predicate c */

    /* Those that may go elsewhere come last. */
    CPU_JUMP,   /* by `immediate` instructions */
    CPU_BRANCH, /* the same where a is true, or where it is false if `variant` is set */
    CPU_CALL,   /* the function's call number `immediate`; a is the address if it is indirect */
    CPU_RETURN,
    CPU_EXIT,
    CPU_TRAP,
} cpu_opcode;

#endif
