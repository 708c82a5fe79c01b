/* A module as the interpreter sees it. The translator (ptx/) builds it; nothing changes it after.
 */
#ifndef GK_CPU_PROGRAM_H
#define GK_CPU_PROGRAM_H

#include <stdatomic.h>

#include "cpu/arena.h"
#include "cpu/lanes.h"

/* A generic address is an address within a space, with the space's number in its top byte. Global
 * and constant addresses are the host's. */
typedef enum {
    CPU_GLOBAL,
    CPU_SHARED,
    CPU_LOCAL,
    CPU_CONSTANT,
    CPU_PARAMETER, /* of the kernel */
    CPU_CODE,
    CPU_FRAME, /* a device function's parameters and results, at offsets checked beforehand */
    CPU_GENERIC,
} cpu_space;
#define CPU_SPACE_SHIFT 56

static inline uint64_t cpu_space_base(cpu_space space) {
    return (uint64_t)space << CPU_SPACE_SHIFT;
}

/* Each shared or local object sits alone inside a window of its space, so an overrun in either
 * direction hits nothing, and an address tells which object was meant. */
#define CPU_WINDOW_SHIFT 20
#define CPU_WINDOW_ORIGIN 0x40000

static inline uint64_t cpu_window_address(uint64_t window) {
    return (window << CPU_WINDOW_SHIFT) + CPU_WINDOW_ORIGIN;
}

/* The first shared windows. Window 0 stays empty, for null pointers. */
enum { CPU_DYNAMIC_WINDOW = 1, CPU_RESERVED_WINDOW, CPU_FIRST_STATIC_WINDOW };
#define CPU_RESERVED_SHARED_BYTES 1024 /* scratch for cooperative groups, as on a GPU */

#define CPU_MAX_THREADS_PER_BLOCK 1024
#define CPU_MAX_STATIC_SHARED_BYTES 49152
#define CPU_MAX_SHARED_BYTES 232448
#define CPU_MAX_LOCAL_BYTES 524288
#define CPU_MAX_CONSTANT_BYTES 65536
#define CPU_BARRIER_COUNT 16

/* X(name, spelling, bytes, kind) */
#define CPU_TYPES(X)                                                                               \
    X(PRED, "pred", 4, PREDICATE)                                                                  \
    X(B8, "b8", 1, BITS)                                                                           \
    X(B16, "b16", 2, BITS)                                                                         \
    X(B32, "b32", 4, BITS)                                                                         \
    X(B64, "b64", 8, BITS)                                                                         \
    X(U8, "u8", 1, UNSIGNED)                                                                       \
    X(U16, "u16", 2, UNSIGNED)                                                                     \
    X(U32, "u32", 4, UNSIGNED)                                                                     \
    X(U64, "u64", 8, UNSIGNED)                                                                     \
    X(S8, "s8", 1, SIGNED)                                                                         \
    X(S16, "s16", 2, SIGNED)                                                                       \
    X(S32, "s32", 4, SIGNED)                                                                       \
    X(S64, "s64", 8, SIGNED)                                                                       \
    X(U16X2, "u16x2", 4, INTEGER_PAIR)                                                             \
    X(S16X2, "s16x2", 4, INTEGER_PAIR)                                                             \
    X(F32, "f32", 4, FLOAT)                                                                        \
    X(F64, "f64", 8, FLOAT)                                                                        \
    X(F16, "f16", 2, SMALL_FLOAT)                                                                  \
    X(BF16, "bf16", 2, SMALL_FLOAT)                                                                \
    X(TF32, "tf32", 4, SMALL_FLOAT)                                                                \
    X(F16X2, "f16x2", 4, FLOAT_PAIR)                                                               \
    X(BF16X2, "bf16x2", 4, FLOAT_PAIR)                                                             \
    X(E4M3X2, "e4m3x2", 2, FLOAT_PAIR)                                                             \
    X(E5M2X2, "e5m2x2", 2, FLOAT_PAIR)

typedef enum {
#define X(name, ...) CPU_##name,
    CPU_TYPES(X)
#undef X
        CPU_TYPE_COUNT
} cpu_type;

/* Values that every thread of a block shares. The first three have an x, a y and a z. */
typedef enum {
    CPU_BLOCK_SIZE = 0,
    CPU_GRID_SIZE = 3,
    CPU_BLOCK_INDEX = 6,
    CPU_WORKER_INDEX = 9,
    CPU_WORKER_LIMIT,
    CPU_DYNAMIC_SHARED_BYTES,
    CPU_TOTAL_SHARED_BYTES,
    CPU_WORKSPACE_HIGH, /* the address of what grid.sync() counts in */
    CPU_WORKSPACE_LOW,
    CPU_UNIFORM_COUNT,
} cpu_uniform;

typedef enum {
    CPU_ATOMIC_ADD,
    CPU_ATOMIC_MINIMUM,
    CPU_ATOMIC_MAXIMUM,
    CPU_ATOMIC_AND,
    CPU_ATOMIC_OR,
    CPU_ATOMIC_XOR,
    CPU_ATOMIC_INCREMENT,
    CPU_ATOMIC_DECREMENT,
    CPU_ATOMIC_EXCHANGE,
    CPU_ATOMIC_COMPARE_AND_SWAP,
} cpu_atomic;

typedef enum {
    CPU_SYNCHRONIZE,
    CPU_SHUFFLE, /* b from lane c */
    CPU_BALLOT,
    CPU_MATCH,  /* the lanes whose b and c both equal this lane's */
    CPU_REDUCE, /* by the cpu_atomic `immediate` */
} cpu_collective;

typedef enum {
    CPU_BARRIER_WAIT,
    CPU_BARRIER_ARRIVE,
    CPU_BARRIER_COUNT_TRUE, /* waits, and yields the number of true predicates */
} cpu_barrier_kind;

enum {
    CPU_STRONG = 1,   /* volatile or atomic, so meant to be seen by running threads */
    CPU_POLLS = 2,    /* a loop around it may be waiting for another thread */
    CPU_RELEASES = 4, /* has a fence before it */
    CPU_WIDE = 8,     /* the result has 64 bits */
};

/* A row's offset among the module's constants, or that in the frame's registers plus one. The
 * constant at 0 is zero, which fills the operands that an instruction does not have. Until
 * registers are assigned, the offset of one is twice its number. */
typedef uint32_t cpu_operand;

static inline bool cpu_is_register(cpu_operand operand) { return operand & 1; }

#define CPU_MAX_ELEMENTS 4

typedef struct {
    cpu_compute compute; /* set for computations that round to nearest */
    cpu_operand results[CPU_MAX_ELEMENTS], sources[1 + CPU_MAX_ELEMENTS];
    int32_t immediate;
    uint32_t location;
    uint16_t opcode;
    uint8_t variant; /* for a computation, its cpu_rounding */
    uint8_t flags;
    uint8_t space, type, size, count; /* of an access: `count` elements of `size` bytes */
    /* Bit masks of a load's elements: those that something reads, and those of them that are
     * computed with rather than only copied. */
    uint8_t used, consumed;
} cpu_instruction;

/* Location 0 is nowhere. */
typedef struct {
    const char *file;
    int line;
    uint32_t inlined_at;
} cpu_location;

/* Bytes of a thread's frame, or of the kernel's parameters. */
typedef struct {
    uint32_t offset, bytes;
} cpu_slot;

/* The part of a frame that one local window shows, from `skipped` bytes past its origin. */
typedef struct {
    cpu_slot slot;
    uint32_t skipped;
} cpu_local_object;

typedef struct {
    const cpu_slot *parameters;
    size_t parameter_count;
    cpu_slot result;
} cpu_signature;

typedef struct cpu_function cpu_function;

typedef struct {
    const cpu_function *callee; /* NULL if indirect */
    cpu_signature slots;        /* in the caller's frame */
} cpu_call;

typedef enum { CPU_NOT_BUILT_IN, CPU_PRINTF, CPU_ASSERT, CPU_MALLOC, CPU_FREE } cpu_built_in;

struct cpu_function {
    const char *name;
    size_t index;
    bool is_kernel, address_taken, uses_workspace;
    cpu_built_in built_in;
    const char *refusal; /* the first thing in it that this device lacks */
    cpu_signature signature;

    const cpu_instruction
        *code; /* NULL if only declared; sorted so that joins follow their paths */
    size_t code_count;
    size_t register_bytes; /* per warp */
    size_t local_bytes;    /* per thread */
    const cpu_local_object *objects;
    size_t object_count;
    const cpu_call *calls;
    size_t call_count;
    const uint32_t *shared_windows; /* that it names */
    size_t shared_window_count;

    size_t parameter_bytes;
    uint32_t max_threads, required_block[3]; /* 0 if not stated */
    _Atomic(struct cpu_kernel *) kernel;     /* once it has been asked for */
};

typedef struct {
    const char *name;
    gk_address address; /* 0 in shared memory */
    size_t bytes, alignment;
} cpu_variable;

typedef struct {
    cpu_arena arena; /* holds everything below */
    atomic_int references;
    uint64_t code_address; /* function i has this address plus i */
    const char *constants;
    cpu_function **functions;
    size_t function_count;
    const cpu_variable *variables; /* global and constant */
    size_t variable_count;
    const cpu_variable *shared; /* by window */
    size_t shared_count;
    const cpu_location *locations;
} cpu_module;

#endif
