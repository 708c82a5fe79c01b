/* %tid and its kin. */
#include <string.h>

#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

static cpu_operand read_word(ptx_translator *t, cpu_opcode opcode, int which) {
    return ptx_emit_value(t, false, (cpu_instruction){.opcode = opcode, .immediate = which});
}

static bool starts_with(cpu_text name, const char *prefix) {
    return name.length >= strlen(prefix) && memcmp(name.start, prefix, strlen(prefix)) == 0;
}

static cpu_operand read_lane_mask(ptx_translator *t, int relation) {
    static const uint32_t at_lane_zero[] = {1, ~0U, ~1U, ~0U, ~1U}; /* the last two are inverted */
    cpu_operand mask = PTX_COMPUTE(t, CPU_SHIFT_LEFT_32, ptx_word(t, at_lane_zero[relation]),
                                   PTX_COMPUTE(t, CPU_LANE, PTX_ZERO));
    return relation >= 3 ? ptx_not(t, mask) : mask;
}

static cpu_operand read_index(ptx_translator *t, const ptx_term *term, int which) {
    static const cpu_uniform uniforms[] = {CPU_BLOCK_SIZE, CPU_GRID_SIZE, CPU_BLOCK_INDEX};
    int axis = ptx_text_among(term->component, "x y z");
    if (axis < 0) ptx_malformed(t, "'%.*s' needs '.x', '.y' or '.z'", PTX_SHOW(term->name));
    return which == 3 ? read_word(t, CPU_READ_THREAD_INDEX, axis)
                      : read_word(t, CPU_READ_UNIFORM, (int)uniforms[which] + axis);
}

static void refuse_known(ptx_translator *t, cpu_text name) {
    if (starts_with(name, "%cluster") || starts_with(name, "%ncluster") ||
        ptx_text_is(name, "%is_explicit_cluster")) {
        ptx_mark_refused(t, name, "thread block clusters");
    } else if (starts_with(name, "%pm") || starts_with(name, "%envreg") ||
               starts_with(name, "%reserved_smem") ||
               ptx_text_among(name, "%gridid %aggr_smem_size %current_graph_exec") >= 0) {
        ptx_mark_refused(t, name, "this special register");
    } else {
        return;
    }
    ptx_refuse(t, NULL);
}

bool ptx_read_special(ptx_translator *t, const ptx_term *term, cpu_operand *value, cpu_type *type) {
    cpu_text name = term->name;
    int found;
    *type = CPU_U32;
    if ((found = ptx_text_among(name, "%ntid %nctaid %ctaid %tid")) >= 0) {
        *value = read_index(t, term, found);
    } else if ((found = ptx_text_among(name, "%smid %nsmid %dynamic_smem_size %total_smem_size "
                                             "%envreg1 %envreg2")) >= 0) {
        *value = read_word(t, CPU_READ_UNIFORM, CPU_WORKER_INDEX + found);
        t->body.function->uses_workspace |= CPU_WORKER_INDEX + found >= CPU_WORKSPACE_HIGH;
    } else if ((found = ptx_text_among(name, "%lanemask_eq %lanemask_ge %lanemask_gt %lanemask_lt "
                                             "%lanemask_le")) >= 0) {
        *value = read_lane_mask(t, found);
    } else if ((found = ptx_text_among(name, "%clock %clock64 %globaltimer %globaltimer_lo "
                                             "%clock_hi %globaltimer_hi")) >= 0) {
        *value = ptx_emit_value(t, true, (cpu_instruction){.opcode = CPU_READ_CLOCK});
        if (found >= 4) *value = PTX_COMPUTE(t, CPU_HIGH_WORD, *value);
        *type = found >= 4 ? CPU_U32 : CPU_U64;
    } else if (ptx_text_is(name, "%laneid")) {
        *value = PTX_COMPUTE(t, CPU_LANE, PTX_ZERO);
    } else if (ptx_text_is(name, "%warpid")) {
        *value = read_word(t, CPU_READ_WARP_INDEX, 0);
    } else if (ptx_text_is(name, "%nwarpid")) {
        *value = ptx_word(t, CPU_MAX_THREADS_PER_BLOCK / GK_WARP_SIZE);
    } else if (ptx_text_is(name, "%reserved_smem_offset_1")) {
        PTX_APPEND(t, t->body.shared_windows, CPU_RESERVED_WINDOW);
        *value = ptx_word(t, (uint32_t)cpu_window_address(CPU_RESERVED_WINDOW));
    } else {
        refuse_known(t, name);
        return false;
    }
    return true;
}
