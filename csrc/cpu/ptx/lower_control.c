/* Branches, calls and ways to end. */
#include "cpu/ptx/lower.h"

void ptx_emit_branch(ptx_translator *t, cpu_text label, const cpu_operand *condition,
                     bool negated) {
    if (label.length == 0) ptx_malformed(t, "a branch needs a label");
    PTX_APPEND(t, t->body.jumps, {t->body.code.count, t->scope, label, t->line});
    ptx_emit(t, (cpu_instruction){.opcode = condition ? CPU_BRANCH : CPU_JUMP,
                                  .sources = {condition ? *condition : PTX_ZERO},
                                  .variant = negated});
}

void ptx_emit_return(ptx_translator *t) {
    const ptx_register_slot *result = &t->body.result;
    if (result->symbol)
        ptx_store_slot(t, result->slot, result->symbol->type, result->symbol->value);
    ptx_emit(t, (cpu_instruction){.opcode = t->body.function->is_kernel ? CPU_EXIT : CPU_RETURN});
}

static void lower_jump(ptx_translator *t, int variant) {
    (void)variant;
    ptx_take_modifier(t, "uni");
    ptx_emit_branch(t, ptx_term_at(t, 0)->name, NULL, false);
}

static void lower_indexed_jump(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "idx");
    ptx_take_modifier(t, "uni");
    cpu_operand index = ptx_read(t, 0, CPU_U32);
    const ptx_symbol *table = ptx_symbol_of(t, ptx_term_at(t, 1));
    if (table->kind != PTX_BRANCH_TABLE) ptx_malformed(t, "'brx' needs a list of branch targets");
    for (uint32_t i = 0; i < table->count; i++) {
        cpu_operand chosen = PTX_COMPUTE(t, CPU_EQUAL_32, index, ptx_word(t, i));
        ptx_emit_branch(t, table->targets[i], &chosen, false);
    }
    ptx_emit(t, (cpu_instruction){.opcode = CPU_TRAP});
}

/* The `.param` variable that a term names, or else a new slot for a value of `type`. */
static bool find_slot(ptx_translator *t, const ptx_term *term, size_t bytes_expected,
                      cpu_slot *slot, cpu_type *type) {
    const ptx_symbol *symbol = term->kind == PTX_NAME ? ptx_symbol_of(t, term) : NULL;
    if (symbol && symbol->kind == PTX_VARIABLE && symbol->space == CPU_FRAME) {
        *slot = symbol->slot;
        return true;
    }
    bool in_register = symbol && symbol->kind == PTX_REGISTER;
    *type = in_register ? symbol->type : bytes_expected == 4 ? CPU_B32 : CPU_B64;
    *slot = ptx_reserve_slot(t, CPU_FRAME, ptx_size_of(*type), ptx_size_of(*type));
    return false;
}

static const ptx_operand *take_list(ptx_translator *t, size_t *index) {
    if (*index >= t->statement.operand_count ||
        t->statement.operands[*index].shape != PTX_ARGUMENTS)
        return NULL;
    return ptx_operand_at(t, (*index)++);
}

static void pass_arguments(ptx_translator *t, const ptx_operand *arguments, cpu_call *call) {
    const cpu_signature *expected = call->callee ? &call->callee->signature : &(cpu_signature){0};
    cpu_slot *slots = ptx_take(t, &t->module->arena, arguments->count, sizeof *slots);
    for (size_t i = 0; i < arguments->count; i++) {
        const ptx_term *term = &arguments->terms[i];
        size_t bytes = i < expected->parameter_count ? expected->parameters[i].bytes : 0;
        cpu_type type;
        if (!find_slot(t, term, bytes, &slots[i], &type))
            ptx_store_slot(t, slots[i], type, ptx_read_term(t, term, type));
    }
    call->slots.parameters = slots;
    call->slots.parameter_count = arguments->count;
}

static void lower_call(ptx_translator *t, int variant) {
    (void)variant;
    ptx_take_modifier(t, "uni");
    size_t index = 0, frame_bytes = t->body.frame_bytes;
    const ptx_operand *results = take_list(t, &index);
    const ptx_term *target = ptx_term_at(t, index++);
    const ptx_operand *arguments = take_list(t, &index);
    if (results && results->count > 1) ptx_refuse(t, "functions with several results");

    cpu_call call = {0};
    cpu_instruction instruction = {.opcode = CPU_CALL, .immediate = (int32_t)t->body.calls.count};
    const ptx_symbol *symbol = ptx_symbol_of(t, target);
    if (symbol->kind == PTX_FUNCTION) {
        call.callee = symbol->function;
        if (call.callee->is_kernel) ptx_malformed(t, "a kernel cannot be called");
    } else {
        instruction.sources[0] = ptx_read_term(t, target, CPU_U64);
        ptx_symbol_of(t, ptx_term_at(t, index)); /* the prototype */
    }
    if (arguments) pass_arguments(t, arguments, &call);
    cpu_type type = CPU_B64;
    bool into_register = results && results->count == 1 &&
                         !find_slot(t, results->terms, 0, &call.slots.result, &type);
    PTX_APPEND(t, t->body.calls, call);
    ptx_emit(t, instruction);
    if (into_register)
        ptx_write_term(t, results->terms, type, ptx_load_slot(t, call.slots.result, type));
    t->body.frame_bytes = frame_bytes;
}

static void lower_end(ptx_translator *t, int variant) {
    enum { RETURN, EXIT };
    if (variant == RETURN) {
        ptx_take_modifier(t, "uni");
        ptx_emit_return(t);
    } else {
        ptx_emit(t, (cpu_instruction){.opcode = variant == EXIT ? CPU_EXIT : CPU_TRAP});
    }
}

static void lower_sleep(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "u32");
    ptx_read(t, 0, CPU_U32); /* PTX allows any duration from zero */
    ptx_emit(t, (cpu_instruction){.opcode = CPU_SLEEP});
}

const ptx_mnemonics ptx_control_mnemonics[] = {
    {"bra", .lower = lower_jump},        {"brx", .lower = lower_indexed_jump},
    {"call", .lower = lower_call},       {"ret exit trap brkpt", .lower = lower_end},
    {"nanosleep", .lower = lower_sleep}, {0},
};
