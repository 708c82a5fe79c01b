/* Builds instructions out of values. */
#include "cpu/ptx/lower.h"
#include "cpu/scalar.h"

static cpu_operand add_register(ptx_translator *t, ptx_register added) {
    if (t->body.registers.count == PTX_MAX_INSTRUCTIONS)
        ptx_malformed(t, "a function has more than %d registers", PTX_MAX_INSTRUCTIONS);
    PTX_APPEND(t, t->body.registers, added);
    return 2 * (cpu_operand)t->body.registers.count - 1;
}

cpu_operand ptx_new_register(ptx_translator *t, bool wide) {
    return add_register(t, (ptx_register){.wide = wide});
}

cpu_operand ptx_new_temporary(ptx_translator *t, bool wide) {
    return add_register(t, (ptx_register){.wide = wide, .temporary = true});
}

cpu_operand ptx_constant(ptx_translator *t, cpu_type type, uint64_t bits) {
    bool wide = ptx_is_wide(type);
    if (!wide) bits = (uint32_t)bits | bits << 32;
    if (bits == 0) return PTX_ZERO;
    cpu_entry *entry = ptx_enter(t, &t->known, wide ? CPU_TEXT(".b64") : CPU_TEXT(".b32"), bits);
    if (entry->index == 0) {
        entry->index = t->constants.count * sizeof bits;
        if (entry->index > PTX_MAX_CONSTANT_BYTES)
            ptx_malformed(t, "the module's literals need more than %zu bytes",
                          PTX_MAX_CONSTANT_BYTES);
        size_t row_bytes = wide ? CPU_WIDE_ROW_BYTES : CPU_NARROW_ROW_BYTES;
        for (size_t i = 0; i < row_bytes / sizeof bits; i++) PTX_APPEND(t, t->constants, bits);
    }
    return (cpu_operand)entry->index;
}

cpu_operand ptx_word(ptx_translator *t, uint32_t bits) { return ptx_constant(t, CPU_B32, bits); }

cpu_operand ptx_truth(ptx_translator *t, bool value) { return ptx_word(t, truth(value)); }

void ptx_emit(ptx_translator *t, cpu_instruction instruction) {
    if (t->instruction_count++ == PTX_MAX_INSTRUCTIONS)
        ptx_malformed(t, "the module has more than %d operations", PTX_MAX_INSTRUCTIONS);
    instruction.location = ptx_current_location(t);
    PTX_APPEND(t, t->body.code, instruction);
}

cpu_operand ptx_emit_value(ptx_translator *t, bool wide, cpu_instruction instruction) {
    instruction.results[0] = ptx_new_temporary(t, wide);
    if (wide) instruction.flags |= CPU_WIDE;
    ptx_emit(t, instruction);
    return instruction.results[0];
}

cpu_operand ptx_compute(ptx_translator *t, cpu_opcode opcode, const cpu_operand sources[3]) {
    static const uint8_t result_bytes[] = {
#define X(name, loop, Result, ...) sizeof(Result),
        CPU_COMPUTATIONS(X)
#undef X
    };
    return ptx_emit_value(t, result_bytes[opcode] == 8,
                          (cpu_instruction){.opcode = opcode,
                                            .compute = t->loops->compute[opcode],
                                            .sources = {sources[0], sources[1], sources[2]}});
}

static cpu_instruction *last_instruction(ptx_translator *t) {
    return &t->body.code.items[t->body.code.count - 1];
}

cpu_operand ptx_rounded(ptx_translator *t, cpu_rounding rounding, cpu_operand value) {
    if (rounding != CPU_ROUND_NEAREST) {
        last_instruction(t)->variant = rounding;
        last_instruction(t)->compute = NULL;
    }
    return value;
}

void ptx_assign(ptx_translator *t, cpu_operand target, cpu_operand value) {
    const ptx_register *registers = t->body.registers.items;
    bool wide = registers[target / 2].wide;
    bool just_computed = cpu_is_register(value) && registers[value / 2].temporary &&
                         registers[value / 2].wide == wide &&
                         last_instruction(t)->results[0] == value;
    if (!just_computed) PTX_COMPUTE(t, wide ? CPU_MOVE_64 : CPU_MOVE_32, value);
    last_instruction(t)->results[0] = target;
}

cpu_operand ptx_not(ptx_translator *t, cpu_operand predicate) {
    return PTX_COMPUTE(t, CPU_XOR_32, predicate, ptx_truth(t, true));
}

cpu_operand ptx_mask(ptx_translator *t, cpu_operand word, uint32_t mask) {
    return PTX_COMPUTE(t, CPU_AND_32, word, ptx_word(t, mask));
}

cpu_operand ptx_shift_down(ptx_translator *t, cpu_operand word, uint32_t count) {
    return count ? PTX_COMPUTE(t, CPU_SHIFT_RIGHT_U32, word, ptx_word(t, count)) : word;
}

cpu_operand ptx_pack(ptx_translator *t, cpu_operand low, cpu_operand high, uint32_t bits) {
    if (bits == 32) return PTX_COMPUTE(t, CPU_JOIN_WORDS, low, high);
    cpu_operand raised = PTX_COMPUTE(t, CPU_SHIFT_LEFT_32, high, ptx_word(t, bits));
    return PTX_COMPUTE(t, CPU_MERGE_32, low, raised, ptx_word(t, (1U << bits) - 1));
}

cpu_operand ptx_resize(ptx_translator *t, cpu_operand value, cpu_type from, cpu_type to) {
    uint32_t bits = ptx_bits_of(from);
    if (ptx_bits_of(to) <= bits)
        return bits == 64 && !ptx_is_wide(to) ? PTX_COMPUTE(t, CPU_LOW_WORD, value) : value;
    if (bits < 32)
        value = ptx_is_signed(from)
                    ? PTX_COMPUTE(t, CPU_SIGN_EXTEND, value, ptx_word(t, 1U << (bits - 1)))
                    : ptx_mask(t, value, (1U << bits) - 1);
    if (!ptx_is_wide(to)) return value;
    return PTX_COMPUTE(t, ptx_is_signed(from) ? CPU_WIDEN_S32 : CPU_WIDEN_U32, value);
}
