/* From a statement's operands to values, and back. */
#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

const ptx_operand *ptx_operand_at(ptx_translator *t, size_t index) {
    ptx_statement *statement = &t->statement;
    if (index >= statement->operand_count)
        ptx_malformed(t, "'%.*s' has too few operands", PTX_SHOW(statement->spelling));
    if (index >= statement->operands_used) statement->operands_used = index + 1;
    return &statement->operands[index];
}

const ptx_term *ptx_elements_at(ptx_translator *t, size_t index, size_t count) {
    const ptx_operand *operand = ptx_operand_at(t, index);
    if (operand->count != count || (operand->shape != PTX_PLAIN && operand->shape != PTX_VECTOR))
        ptx_malformed(t, "operand %zu of '%.*s' must be %s", index + 1,
                      PTX_SHOW(t->statement.spelling),
                      count == 1 ? "a register or a number" : "a vector of the stated length");
    return operand->terms;
}

const ptx_term *ptx_term_at(ptx_translator *t, size_t index) {
    return ptx_elements_at(t, index, 1);
}

const ptx_term *ptx_pair_at(ptx_translator *t, size_t index, const ptx_term **second) {
    const ptx_operand *operand = ptx_operand_at(t, index);
    *second = operand->shape == PTX_PAIR ? &operand->terms[1] : NULL;
    return *second ? operand->terms : ptx_term_at(t, index);
}

ptx_symbol *ptx_symbol_of(ptx_translator *t, const ptx_term *term) {
    if (term->kind != PTX_NAME) ptx_malformed(t, "expected a name, not a number");
    ptx_symbol *symbol = ptx_look_up(t, term->name, t->scope);
    if (!symbol) ptx_malformed(t, "'%.*s' is not declared", PTX_SHOW(term->name));
    if (symbol->kind == PTX_UNSUPPORTED) {
        ptx_mark_refused(t, term->name, symbol->feature);
        ptx_refuse(t, NULL);
    }
    if (term->component.length > 0) ptx_refuse(t, "parts of registers");
    return symbol;
}

uint64_t ptx_literal_at(ptx_translator *t, size_t index) {
    const ptx_term *term = ptx_term_at(t, index);
    if (term->kind != PTX_INTEGER)
        ptx_malformed(t, "operand %zu of '%.*s' must be an integer", index + 1,
                      PTX_SHOW(t->statement.spelling));
    return term->bits;
}

uint64_t ptx_address_of_function(const ptx_translator *t, cpu_function *function) {
    function->address_taken = true;
    return t->module->code_address + function->index;
}

static cpu_operand address_in_frame(ptx_translator *t, ptx_symbol *variable, uint64_t offset) {
    if (!variable->window) {
        PTX_APPEND(t, t->body.objects, {.slot = variable->slot});
        variable->window = t->body.objects.count;
    }
    cpu_operand first = ptx_emit_value(t, true, (cpu_instruction){.opcode = CPU_READ_STACK});
    offset += (uint64_t)(variable->window - 1) << CPU_WINDOW_SHIFT;
    return PTX_COMPUTE(t, CPU_ADD_64, first, ptx_constant(t, CPU_U64, offset));
}

static cpu_operand read_address(ptx_translator *t, ptx_symbol *symbol, const ptx_term *term,
                                cpu_type type) {
    if (symbol->kind != PTX_FUNCTION && symbol->kind != PTX_VARIABLE)
        ptx_malformed(t, "'%.*s' has no value", PTX_SHOW(term->name));
    bool is_long = symbol->kind == PTX_FUNCTION || symbol->space == CPU_GLOBAL ||
                   symbol->space == CPU_CONSTANT;
    if (is_long && !ptx_is_wide(type)) ptx_refuse(t, "32-bit global or constant addresses");
    if (symbol->kind == PTX_FUNCTION)
        return ptx_constant(t, type, ptx_address_of_function(t, symbol->function));
    if (symbol->space == CPU_LOCAL || symbol->space == CPU_FRAME)
        return ptx_resize(t, address_in_frame(t, symbol, term->bits), CPU_U64, type);
    if (symbol->space == CPU_SHARED)
        PTX_APPEND(t, t->body.shared_windows, (uint32_t)(symbol->address >> CPU_WINDOW_SHIFT));
    return ptx_constant(t, type, symbol->address + term->bits);
}

static const ptx_symbol *checked_register(ptx_translator *t, const ptx_term *term,
                                          const ptx_symbol *symbol, cpu_type type) {
    size_t has = ptx_size_of(symbol->type), needs = ptx_size_of(type);
    if (symbol->kind != PTX_REGISTER || (symbol->type == CPU_PRED) != (type == CPU_PRED) ||
        has < needs || (has > needs && !t->statement.allows_wider_registers))
        ptx_malformed(t, "'%.*s' is not a register of the type that '%.*s' needs",
                      PTX_SHOW(term->name), PTX_SHOW(t->statement.spelling));
    return symbol;
}

cpu_operand ptx_read_term(ptx_translator *t, const ptx_term *term, cpu_type type) {
    if (term->kind != PTX_NAME)
        return ptx_constant(t, type, ptx_number_as(t, term->kind, term->bits, type));
    cpu_operand value;
    cpu_type natural;
    if (!ptx_look_up(t, term->name, t->scope) && ptx_read_special(t, term, &value, &natural))
        return ptx_resize(t, value, natural, type);
    ptx_symbol *symbol = ptx_symbol_of(t, term);
    if (symbol->kind != PTX_REGISTER) return read_address(t, symbol, term, type);

    value = ptx_resize(t, checked_register(t, term, symbol, type)->value, symbol->type, type);
    if (term->bits)
        value = PTX_COMPUTE(t, PTX_SIZED(ADD, type), value, ptx_constant(t, type, term->bits));
    return term->negated ? ptx_not(t, value) : value;
}

cpu_operand ptx_read(ptx_translator *t, size_t index, cpu_type type) {
    cpu_operand value = ptx_read_term(t, ptx_term_at(t, index), type);
    bool is_short = ptx_size_of(type) < 4 && ptx_kind_of(type) & PTX_ANY_INTEGER;
    return is_short ? ptx_resize(t, value, type, CPU_B32) : value;
}

static bool is_sink(const ptx_term *term) {
    return term->kind == PTX_NAME && ptx_text_is(term->name, "_");
}

cpu_operand ptx_plain_target(ptx_translator *t, const ptx_term *term, cpu_type type) {
    if (is_sink(term)) return PTX_ZERO;
    const ptx_symbol *target = checked_register(t, term, ptx_symbol_of(t, term), type);
    bool unchanged = ptx_size_of(target->type) == ptx_size_of(type) ||
                     (!ptx_is_signed(type) && !ptx_is_wide(target->type));
    return unchanged ? target->value : PTX_ZERO;
}

void ptx_write_term(ptx_translator *t, const ptx_term *term, cpu_type type, cpu_operand value) {
    if (is_sink(term)) return;
    const ptx_symbol *target = checked_register(t, term, ptx_symbol_of(t, term), type);
    ptx_assign(t, target->value, ptx_resize(t, value, type, target->type));
}

void ptx_write(ptx_translator *t, cpu_type type, cpu_operand value) {
    ptx_write_term(t, ptx_term_at(t, 0), type, value);
}
