/* The passes over a whole function, once its statements are lowered. */
#ifndef GK_PTX_FLOW_H
#define GK_PTX_FLOW_H

#include "cpu/ptx/translator.h"

/* A pass whose cost can be quadratic takes at most this many steps for each instruction, and then
 * settles for an answer that is safe but runs more slowly. */
#define PTX_STEPS_PER_INSTRUCTION 512

typedef struct {
    uint32_t first, end;    /* instructions */
    uint32_t successors[2]; /* the next block first, if control can fall through to it */
    uint32_t successor_count;
    uint32_t *predecessors;
    uint32_t predecessor_count;
} ptx_block;

typedef struct {
    ptx_block *blocks;
    uint32_t count;
    uint32_t *block_of; /* each instruction */
} ptx_flow;

static inline bool ptx_is_jump(const cpu_instruction *instruction) {
    return instruction->opcode == CPU_JUMP || instruction->opcode == CPU_BRANCH;
}

/* flow.c */
ptx_flow ptx_find_flow(ptx_translator *t);
/* Reorders the code, which makes `flow` stale. */
void ptx_lay_out(ptx_translator *t, const ptx_flow *flow);

/* usage.c: sets `used` and `consumed` in every load. */
void ptx_mark_load_usage(ptx_translator *t);

/* registers.c: gives each register a row, and returns the bytes that a frame needs for them. */
size_t ptx_assign_registers(ptx_translator *t, const ptx_flow *flow);

#endif
