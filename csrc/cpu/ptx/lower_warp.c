/* Barriers, and the instructions through which a warp's lanes exchange values. */
#include "cpu/ptx/lower.h"

static cpu_operand active_lanes(ptx_translator *t) {
    return PTX_COMPUTE(t, CPU_ACTIVE_LANES, PTX_ZERO);
}

/* Before sm_70 there was no `.sync`, and whichever lanes were there took part. */
static cpu_operand take_members(ptx_translator *t, size_t index) {
    return ptx_take_modifier(t, "sync") ? ptx_read(t, index, CPU_B32) : active_lanes(t);
}

static cpu_operand collective(ptx_translator *t, cpu_collective kind, cpu_operand members,
                              cpu_operand b, cpu_operand c) {
    return ptx_emit_value(
        t, false,
        (cpu_instruction){.opcode = CPU_COLLECTIVE, .variant = kind, .sources = {members, b, c}});
}

static void lower_shuffle(ptx_translator *t, int variant) {
    (void)variant;
    static const cpu_opcode modes[] = {CPU_SOURCE_UP, CPU_SOURCE_DOWN, CPU_SOURCE_BUTTERFLY,
                                       CPU_SOURCE_INDEX};
    cpu_opcode mode = modes[ptx_require_among(t, "up down bfly idx")];
    ptx_require_among(t, "b32");
    const ptx_term *in_range, *target = ptx_pair_at(t, 0, &in_range);
    cpu_operand source = PTX_COMPUTE(t, mode, ptx_read(t, 2, CPU_B32), ptx_read(t, 3, CPU_B32));
    ptx_write_term(t, target, CPU_B32,
                   collective(t, CPU_SHUFFLE, take_members(t, 4), ptx_read(t, 1, CPU_B32), source));
    if (in_range)
        ptx_write_term(t, in_range, CPU_PRED,
                       PTX_COMPUTE(t, CPU_LESS_U32, source, ptx_word(t, GK_WARP_SIZE)));
}

static cpu_operand ballot(ptx_translator *t, cpu_operand members, cpu_operand predicate) {
    return collective(t, CPU_BALLOT, members, predicate, PTX_ZERO);
}

static cpu_operand holds_nowhere(ptx_translator *t, cpu_operand members, cpu_operand predicate) {
    return PTX_COMPUTE(t, CPU_EQUAL_32, ballot(t, members, predicate));
}

static void lower_vote(ptx_translator *t, int variant) {
    (void)variant;
    enum { BALLOT, ANY, ALL, UNIFORM };
    int mode = ptx_require_among(t, "ballot any all uni");
    ptx_require_among(t, mode == BALLOT ? "b32" : "pred");
    cpu_operand members = take_members(t, 2), predicate = ptx_read(t, 1, CPU_PRED);
    if (mode == BALLOT) {
        ptx_write(t, CPU_B32, ballot(t, members, predicate));
    } else if (mode == ANY) {
        ptx_write(t, CPU_PRED, ptx_not(t, holds_nowhere(t, members, predicate)));
    } else {
        cpu_operand result = holds_nowhere(t, members, ptx_not(t, predicate));
        if (mode == UNIFORM)
            result = PTX_COMPUTE(t, CPU_OR_32, result, holds_nowhere(t, members, predicate));
        ptx_write(t, CPU_PRED, result);
    }
}

static void lower_match(ptx_translator *t, int variant) {
    (void)variant;
    bool needs_all = ptx_require_among(t, "any all");
    cpu_type type = ptx_require_among(t, "b32 b64") ? CPU_B64 : CPU_B32;
    const ptx_term *flag, *target = ptx_pair_at(t, 0, &flag);
    cpu_operand members = take_members(t, 2), value = ptx_read(t, 1, type);
    cpu_operand high = type == CPU_B64 ? PTX_COMPUTE(t, CPU_HIGH_WORD, value) : PTX_ZERO;
    cpu_operand same = collective(t, CPU_MATCH, members, ptx_resize(t, value, type, CPU_B32), high);
    if (!needs_all) {
        ptx_write_term(t, target, CPU_B32, same);
        return;
    }
    cpu_operand agree = PTX_COMPUTE(t, CPU_EQUAL_32, same, ballot(t, members, ptx_truth(t, true)));
    ptx_write_term(t, target, CPU_B32, PTX_COMPUTE(t, CPU_AND_32, same, agree));
    if (flag) ptx_write_term(t, flag, CPU_PRED, agree);
}

static void lower_reduce(ptx_translator *t, int variant) {
    (void)variant;
    cpu_instruction reduce = {.opcode = CPU_COLLECTIVE, .variant = CPU_REDUCE};
    reduce.immediate = ptx_require_among(t, "add min max and or xor");
    reduce.type = (cpu_type[]){CPU_B32, CPU_U32, CPU_S32}[ptx_require_among(t, "b32 u32 s32")];
    reduce.sources[0] = take_members(t, 2);
    reduce.sources[1] = ptx_read(t, 1, reduce.type);
    ptx_write(t, reduce.type, ptx_emit_value(t, false, reduce));
}

static void lower_elect(ptx_translator *t, int variant) {
    (void)variant;
    const ptx_term *flag, *target = ptx_pair_at(t, 0, &flag);
    cpu_operand present = ballot(t, take_members(t, 1), ptx_truth(t, true));
    cpu_operand leader = PTX_COMPUTE(t, CPU_FIND_NTH_ONE, present, PTX_ZERO, ptx_word(t, 1));
    if (flag)
        ptx_write_term(t, flag, CPU_PRED,
                       PTX_COMPUTE(t, CPU_EQUAL_32, leader, PTX_COMPUTE(t, CPU_LANE, PTX_ZERO)));
    ptx_write_term(t, target, CPU_B32, leader);
}

static void lower_active_mask(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "b32");
    ptx_write(t, CPU_B32, active_lanes(t));
}

static void lower_barrier_reduction(ptx_translator *t) {
    enum { COUNT, AND, OR };
    int operation = ptx_require_among(t, "popc and or");
    ptx_require_among(t, operation == COUNT ? "u32" : "pred");
    bool is_counted = t->statement.operand_count > 3;
    cpu_operand predicate = ptx_read(t, is_counted ? 3 : 2, CPU_PRED);
    cpu_instruction barrier = {.opcode = CPU_BARRIER, .variant = CPU_BARRIER_COUNT_TRUE};
    barrier.sources[0] = ptx_read(t, 1, CPU_U32);
    barrier.sources[1] = is_counted ? ptx_read(t, 2, CPU_U32) : PTX_ZERO;
    barrier.sources[2] = operation == AND ? ptx_not(t, predicate) : predicate;
    cpu_operand count = ptx_emit_value(t, false, barrier);
    if (operation == COUNT) {
        ptx_write(t, CPU_U32, count);
    } else {
        ptx_write(t, CPU_PRED,
                  PTX_COMPUTE(t, CPU_EQUAL_32, count, PTX_ZERO, ptx_truth(t, operation == OR)));
    }
}

static void lower_barrier(ptx_translator *t, int variant) {
    (void)variant;
    if (ptx_take_modifier(t, "warp")) {
        collective(t, CPU_SYNCHRONIZE, take_members(t, 0), PTX_ZERO, PTX_ZERO);
        return;
    }
    ptx_take_modifier(t, "cta");
    ptx_take_modifier(t, "aligned");
    cpu_barrier_kind kind = (cpu_barrier_kind)ptx_require_among(t, "sync arrive red");
    if (kind == CPU_BARRIER_COUNT_TRUE) {
        lower_barrier_reduction(t);
        return;
    }
    cpu_instruction barrier = {.opcode = CPU_BARRIER, .variant = kind};
    barrier.sources[0] = ptx_read(t, 0, CPU_U32);
    if (t->statement.operand_count > 1) barrier.sources[1] = ptx_read(t, 1, CPU_U32);
    ptx_emit(t, barrier);
}

const ptx_mnemonics ptx_warp_mnemonics[] = {
    {"shfl", .lower = lower_shuffle},        {"vote", .lower = lower_vote},
    {"match", .lower = lower_match},         {"redux", .lower = lower_reduce},
    {"elect", .lower = lower_elect},         {"activemask", .lower = lower_active_mask},
    {"bar barrier", .lower = lower_barrier}, {0},
};
