/* Atomic updates of memory. */
#include "cpu/run/sanitizer.h"
#include "cpu/scalar.h"
#include "cpu/small_floats.h"

static uint64_t combine_small(cpu_atomic operation, cpu_small_format format, uint64_t old,
                              uint64_t b) {
    double x = cpu_decode_small((u32)old, format), y = cpu_decode_small((u32)b, format);
    double result = operation == CPU_ATOMIC_ADD
                        ? x + y
                        : f64_from_bits(extreme_f64(x, y, operation == CPU_ATOMIC_MAXIMUM, false));
    return cpu_encode_small(result, format, CPU_ROUND_NEAREST);
}

static uint64_t combine_numbers(cpu_atomic operation, cpu_type type, uint64_t old, uint64_t b) {
    bool adds = operation == CPU_ATOMIC_ADD, maximum = operation == CPU_ATOMIC_MAXIMUM;
    cpu_small_format format = type == CPU_F16 || type == CPU_F16X2 ? CPU_HALF : CPU_BFLOAT;
    switch (type) {
    case CPU_F32: {
        f32 x = f32_from_bits((u32)old), y = f32_from_bits((u32)b);
        return adds ? bits_of_f32(x + y) : extreme_f32(x, y, maximum, false);
    }
    case CPU_F64: {
        f64 x = f64_from_bits(old), y = f64_from_bits(b);
        return adds ? bits_of_f64(x + y) : extreme_f64(x, y, maximum, false);
    }
    case CPU_F16:
    case CPU_BF16: return combine_small(operation, format, old, b);
    case CPU_F16X2:
    case CPU_BF16X2:
        return combine_small(operation, format, old, b) |
               combine_small(operation, format, old >> 16, b >> 16) << 16;
    default: break;
    }
    if (adds) return old + b;
    bool is_below = type == CPU_S32   ? (s32)old < (s32)b
                    : type == CPU_S64 ? (s64)old < (s64)b
                                      : old < b;
    return is_below == maximum ? b : old;
}

uint64_t cpu_combine(cpu_atomic operation, cpu_type type, uint64_t old, uint64_t b, uint64_t c) {
    switch (operation) {
    case CPU_ATOMIC_AND: return old & b;
    case CPU_ATOMIC_OR: return old | b;
    case CPU_ATOMIC_XOR: return old ^ b;
    case CPU_ATOMIC_INCREMENT: return old >= b ? 0 : old + 1;
    case CPU_ATOMIC_DECREMENT: return old == 0 || old > b ? b : old - 1;
    case CPU_ATOMIC_EXCHANGE: return b;
    case CPU_ATOMIC_COMPARE_AND_SWAP: return old == b ? c : old;
    default: return combine_numbers(operation, type, old, b);
    }
}

static uint64_t updated(const cpu_instruction *atomic, bool is_global, uint64_t old, uint64_t b,
                        uint64_t c) {
    /* A GPU adds float32 in global memory without subnormals. */
    if (is_global && atomic->type == CPU_F32 && atomic->variant == CPU_ATOMIC_ADD)
        return flush_f32(flushed(f32_from_bits((u32)old)) + flushed(f32_from_bits((u32)b)));
    return cpu_combine(atomic->variant, atomic->type, old, b, c);
}

/* Only global memory can be reached from another host thread. An update that changes nothing does
 * not write, so that waiting threads leave the cache line alone. */
#define DEFINE_UPDATE(U)                                                                           \
    static uint64_t update_##U(const cpu_instruction *atomic, bool is_global, void *memory, U b,   \
                               U c, bool *changed) {                                               \
        U old = __atomic_load_n((U *)memory, __ATOMIC_SEQ_CST), fresh;                             \
        do fresh = (U)updated(atomic, is_global, old, b, c);                                       \
        while (is_global && fresh != old &&                                                        \
               !__atomic_compare_exchange_n((U *)memory, &old, fresh, true, __ATOMIC_SEQ_CST,      \
                                            __ATOMIC_SEQ_CST));                                    \
        if (!is_global) *(U *)memory = fresh;                                                      \
        *changed = fresh != old;                                                                   \
        return old;                                                                                \
    }
DEFINE_UPDATE(u16)
DEFINE_UPDATE(u32)
DEFINE_UPDATE(u64)

static void update_lane(const cpu_warp *warp, bool is_global, void *memory, uint32_t lane,
                        bool *changed) {
    const cpu_path *path = warp->paths;
    const cpu_instruction *atomic = path->next;
    const void *b = cpu_source(warp, path, 1), *c = cpu_source(warp, path, 2);
    void *result = cpu_row(warp, path, atomic->results[0]);
    if (atomic->size == 8) {
        ((u64 *)result)[lane] = update_u64(atomic, is_global, memory, ((const u64 *)b)[lane],
                                           ((const u64 *)c)[lane], changed);
        return;
    }
    u32 first = ((const u32 *)b)[lane], second = ((const u32 *)c)[lane];
    ((u32 *)result)[lane] =
        (u32)(atomic->size == 4
                  ? update_u32(atomic, is_global, memory, first, second, changed)
                  : update_u16(atomic, is_global, memory, (u16)first, (u16)second, changed));
}

bool cpu_do_atomic(cpu_warp *warp) {
    const cpu_path *path = warp->paths;
    const cpu_instruction *atomic = path->next;
    const u64 *addresses = cpu_row(warp, path, atomic->sources[0]);
    cpu_access access = {.bytes = atomic->size, .space = atomic->space, .action = CPU_UPDATES};
    cpu_area area = {0};
    bool any_changed = false;
    if (atomic->flags & CPU_RELEASES) cpu_fence(warp);
    CPU_FOR_EACH (lane, path->lanes) {
        access.address = addresses[lane] + (uint64_t)atomic->immediate;
        access.lane = lane;
        bool is_known = cpu_span_holds(&area.span, access.address, access.bytes) &&
                        (access.address & (access.bytes - 1)) == 0;
        if (!is_known && !cpu_locate(warp, &access, &area)) return false;
        bool is_sanitized = cpu_is_sanitized(warp, &area), changed;
        if (is_sanitized && !cpu_check_written(warp, &access, &area, 0)) return false;
        update_lane(warp, area.space == CPU_GLOBAL, cpu_host_address(&area, &access), lane,
                    &changed);
        if (is_sanitized && !cpu_check_order(warp, &access, &area, changed)) return false;
        any_changed |= changed;
    }
    gk_address workspace = warp->worker->grid->workspace;
    if (workspace && area.span.start == workspace) warp->block->grid_arrivals += any_changed;
    cpu_note_poll(warp, access.address, any_changed);
    return true;
}
