/* Defines the cpu_lane_loops called LOOPS, for the instruction set in force where it is included.
 */
#include "cpu/lanes.h"
#include "cpu/scalar.h"
#include "cpu/small_floats.h"

#define UNROLLED _Pragma("GCC unroll 8")
/* Rows are the same or apart, so no lane depends on another. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep") UNROLLED
#endif
#define EVERY(lane, lanes) INDEPENDENT for (uint32_t lane = 0; (lane) < GK_WARP_SIZE; (lane)++)
#define ACTIVE(lane, lanes) CPU_FOR_EACH (lane, lanes)

#define X(name, loop, Result, A, B, C, meaning)                                                    \
    static void compute_##name(void *result, const void *first, const void *second,                \
                               const void *third, cpu_lane_mask lanes) {                           \
        (void)lanes;                                                                               \
        loop(lane, lanes) {                                                                        \
            A a = ((const A *)first)[lane];                                                        \
            B b = ((const B *)second)[lane];                                                       \
            C c = ((const C *)third)[lane];                                                        \
            (void)a, (void)b, (void)c;                                                             \
            ((Result *)result)[lane] = (Result)(meaning);                                          \
        }                                                                                          \
    }
CPU_COMPUTATIONS(X)
#undef X

#define FOUR_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
static const uint32_t lane_bits[GK_WARP_SIZE] = {
    FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
    FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28),
};

static cpu_lane_mask where_true(const void *predicate) {
    cpu_lane_mask mask = 0;
    EVERY (lane, CPU_ALL_LANES) mask |= ((const u32 *)predicate)[lane] & lane_bits[lane];
    return mask;
}

#define DEFINE_BLEND(U)                                                                            \
    static void blend_##U(void *to, const void *from, cpu_lane_mask lanes) {                       \
        EVERY (lane, CPU_ALL_LANES) {                                                              \
            U kept = ((U *)to)[lane], given = ((const U *)from)[lane];                             \
            ((U *)to)[lane] = kept ^ ((kept ^ given) & (0 - (U)((lanes & lane_bits[lane]) != 0))); \
        }                                                                                          \
    }
DEFINE_BLEND(u32)
DEFINE_BLEND(u64)

static void broadcast(void *to, uint32_t value) {
    EVERY (lane, CPU_ALL_LANES) ((u32 *)to)[lane] = value;
}

static void shuffle(void *restrict to, const void *from, const void *sources) {
    EVERY (lane, CPU_ALL_LANES)
        ((u32 *)to)[lane] = ((const u32 *)from)[((const u32 *)sources)[lane] % GK_WARP_SIZE];
}

/* Whether each lane's address is `step` past the one before. */
CPU_INLINE bool evenly_spaced(const u64 *addresses, uint64_t step) {
    if (addresses[GK_WARP_SIZE - 1] != addresses[0] + (GK_WARP_SIZE - 1) * step) return false;
    uint64_t differences = 0, expected = addresses[0];
    EVERY (lane, CPU_ALL_LANES) {
        differences |= addresses[lane] ^ expected;
        expected += step;
    }
    return differences == 0;
}

/* Whether every lane's access starts within `last_start` of `start`, and is aligned. */
CPU_INLINE bool all_valid(const u64 *addresses, uint64_t offset, uint64_t start,
                          uint64_t last_start, size_t bytes) {
    uint64_t signs = 0, low_bits = 0;
    EVERY (lane, CPU_ALL_LANES) {
        uint64_t position = addresses[lane] + offset - start;
        signs |= position | (last_start - position);
        low_bits |= addresses[lane] + offset;
    }
    return signs >> 63 == 0 && low_bits % bytes == 0;
}

/* `storing`, `size` and `count` are constants wherever these are inlined. */
CPU_INLINE void move_element(bool storing, size_t size, void *memory, void *row, size_t lane) {
    if (storing) {
        if (size == 1) *(u8 *)memory = (u8)((u32 *)row)[lane];
        if (size == 2) *(u16 *)memory = (u16)((u32 *)row)[lane];
        if (size == 4) *(u32 *)memory = ((u32 *)row)[lane];
        if (size == 8) *(u64 *)memory = ((u64 *)row)[lane];
    } else {
        if (size == 1) ((u32 *)row)[lane] = *(u8 *)memory;
        if (size == 2) ((u32 *)row)[lane] = *(u16 *)memory;
        if (size == 4) ((u32 *)row)[lane] = *(u32 *)memory;
        if (size == 8) ((u64 *)row)[lane] = *(u64 *)memory;
    }
}

CPU_INLINE void move_lane(bool storing, size_t size, size_t count, char *memory, void *const rows[],
                          size_t lane) {
    move_element(storing, size, memory, rows[0], lane);
    if (count > 1) move_element(storing, size, memory + size, rows[1], lane);
    if (count > 2) move_element(storing, size, memory + 2 * size, rows[2], lane);
    if (count > 2) move_element(storing, size, memory + 3 * size, rows[3], lane);
}

/* Fills the row by whole vectors: a processor is slow to read as one what was just stored in
 * pieces. */
CPU_INLINE void gather(size_t size, void *row, uintptr_t origin, const u64 *addresses) {
    typedef uint32_t __attribute__((vector_size(32), may_alias)) narrow_vector;
    typedef uint64_t __attribute__((vector_size(32), may_alias)) wide_vector;
#define AT(U, lane) (*(const U *)(origin + at[lane]))
#define FOUR_AT(U, lane) AT(U, lane), AT(U, (lane) + 1), AT(U, (lane) + 2), AT(U, (lane) + 3)
    for (size_t i = 0; i < size; i++) {
        const u64 *at = addresses + i * (GK_WARP_SIZE / size);
        if (size == 4)
            ((narrow_vector *)row)[i] = (narrow_vector){FOUR_AT(u32, 0), FOUR_AT(u32, 4)};
        if (size == 8) ((wide_vector *)row)[i] = (wide_vector){FOUR_AT(u64, 0)};
    }
}

CPU_INLINE cpu_lane_mask transfer(bool storing, size_t size, size_t count, const cpu_span *span,
                                  const u64 *addresses, uint64_t offset, void *const given_rows[],
                                  cpu_lane_mask lanes) {
    /* Copies, which the stores below cannot be changing. */
    const cpu_span within = *span;
    void *const rows[4] = {given_rows[0], given_rows[1 % count], given_rows[2 % count],
                           given_rows[3 % count]};
    const size_t bytes = size * count;
    const uint64_t first = addresses[0] + offset, last_start = within.bytes - bytes;

    if (lanes == CPU_ALL_LANES && within.lane_stride == 0 && first % bytes == 0 &&
        first - within.start <= last_start) {
        char *memory = within.host + (first - within.start);
        if (cpu_span_holds(&within, first, GK_WARP_SIZE * bytes) &&
            evenly_spaced(addresses, bytes)) {
            INDEPENDENT for (size_t lane = 0; lane < GK_WARP_SIZE; lane++)
                move_lane(storing, size, count, memory + lane * bytes, rows, lane);
            return 0;
        }
        if (!storing && evenly_spaced(addresses, 0)) {
            for (size_t element = 0; element < count; element++) {
                uint64_t value = 0;
                memcpy(&value, memory + element * size, size);
                if (size == 8) {
                    EVERY (lane, CPU_ALL_LANES) ((u64 *)rows[element])[lane] = value;
                } else {
                    broadcast(rows[element], (uint32_t)value);
                }
            }
            return 0;
        }
    }
    if (lanes == CPU_ALL_LANES && all_valid(addresses, offset, within.start, last_start, bytes)) {
        uintptr_t origin = (uintptr_t)within.host + offset - within.start;
        if (!storing && count == 1 && size >= 4 && within.lane_stride == 0) {
            gather(size, rows[0], origin, addresses);
            return 0;
        }

        UNROLLED for (size_t lane = 0; lane < GK_WARP_SIZE; lane++, origin += within.lane_stride)
            move_lane(storing, size, count, (char *)(origin + addresses[lane]), rows, lane);
        return 0;
    }
    for (; lanes; lanes &= lanes - 1) {
        size_t lane = cpu_first(lanes);
        uint64_t address = addresses[lane] + offset, position = address - within.start;
        if (position > last_start || address % bytes != 0) break;
        move_lane(storing, size, count, within.host + position + lane * within.lane_stride, rows,
                  lane);
    }
    return lanes;
}

#define DEFINE_TRANSFER(name, storing, size, count)                                                \
    static cpu_lane_mask name##_##size##_##count(const cpu_span *span, const void *addresses,      \
                                                 uint64_t offset, void *const rows[],              \
                                                 cpu_lane_mask lanes) {                            \
        return transfer(storing, size, count, span, addresses, offset, rows, lanes);               \
    }
#define NAME_TRANSFER(name, storing, size, count)                                                  \
    [__builtin_ctz(size)][__builtin_ctz(count)] = name##_##size##_##count,
#define EACH_COUNT(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 4)
#define EACH_SHAPE(...)                                                                            \
    EACH_COUNT(__VA_ARGS__, 1)                                                                     \
    EACH_COUNT(__VA_ARGS__, 2) EACH_COUNT(__VA_ARGS__, 4) EACH_COUNT(__VA_ARGS__, 8)
EACH_SHAPE(DEFINE_TRANSFER, load, false)
EACH_SHAPE(DEFINE_TRANSFER, store, true)

const cpu_lane_loops LOOPS = {
    .name = LOOPS_NAME,
#define X(name, ...) [CPU_##name] = compute_##name,
    .compute = {CPU_COMPUTATIONS(X)},
#undef X
    .load = {EACH_SHAPE(NAME_TRANSFER, load, false)},
    .store = {EACH_SHAPE(NAME_TRANSFER, store, true)},
    .where_true = where_true,
    .blend = {blend_u32, blend_u64},
    .broadcast = broadcast,
    .shuffle = shuffle,
};
