/* Parses an instruction and hands it to its lowering. */
#include <string.h>

#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

static cpu_text remove_modifier(ptx_statement *statement, size_t index) {
    cpu_text *at = &statement->modifiers[index], removed = *at;
    memmove(at, at + 1, (--statement->modifier_count - index) * sizeof *at);
    return removed;
}

int ptx_take_among(ptx_translator *t, const char *choices) {
    for (size_t i = 0; i < t->statement.modifier_count; i++) {
        int position = ptx_text_among(t->statement.modifiers[i], choices);
        if (position < 0) continue;
        remove_modifier(&t->statement, i);
        return position;
    }
    return -1;
}

bool ptx_take_modifier(ptx_translator *t, const char *choices) {
    return ptx_take_among(t, choices) >= 0;
}

int ptx_require_among(ptx_translator *t, const char *choices) {
    int position = ptx_take_among(t, choices);
    if (position < 0) ptx_refuse(t, NULL);
    return position;
}

/* Returns the position of the first modifier that is a type, or -1. */
static int find_type(const ptx_statement *statement, cpu_type *type) {
    for (size_t i = 0; i < statement->modifier_count; i++) {
        int named = ptx_type_named(statement->modifiers[i]);
        if (named < 0) continue;
        *type = (cpu_type)named;
        return (int)i;
    }
    return -1;
}

cpu_type ptx_take_type(ptx_translator *t, unsigned kinds) {
    cpu_type type = CPU_PRED;
    int position = find_type(&t->statement, &type);
    if (position < 0 || !(ptx_kind_of(type) & kinds)) ptx_refuse(t, NULL);
    remove_modifier(&t->statement, (size_t)position);
    return type;
}

void ptx_refuse(ptx_translator *t, const char *feature) {
    ptx_mark_refused(t, t->statement.spelling, feature);
    longjmp(t->on_refusal, 1);
}

static ptx_term parse_term(ptx_translator *t) {
    ptx_term term = {.negated = ptx_accept(t, '!')};
    term.kind = t->lexer.token.kind;
    if (term.kind != PTX_NAME || ptx_text_is(t->lexer.token.text, "WARP_SZ")) {
        ptx_token number = ptx_parse_constant(t);
        return (ptx_term){.kind = number.kind, .bits = term.negated ? !number.bits : number.bits};
    }
    term.name = ptx_advance(t).text;
    if (t->lexer.token.kind == PTX_WORD) term.component = ptx_advance(t).text;
    if (ptx_at(t, '+') || ptx_at(t, '-')) term.bits = ptx_parse_integer(t);
    return term;
}

static void add_term(ptx_translator *t, ptx_operand *operand) {
    ptx_statement *statement = &t->statement;
    if (statement->term_count == PTX_MAX_TERMS)
        ptx_malformed(t, "an instruction has more than %d terms", PTX_MAX_TERMS);
    ptx_term *term = &statement->terms[statement->term_count++];
    *term = parse_term(t);
    ptx_note_mention(t, term);
    operand->count++;
}

static void parse_terms_until(ptx_translator *t, ptx_operand *operand, char closing) {
    while (!ptx_accept(t, closing)) {
        if (operand->count > 0) ptx_expect(t, ',');
        add_term(t, operand);
    }
}

static ptx_operand parse_operand(ptx_translator *t) {
    ptx_operand operand = {PTX_PLAIN, &t->statement.terms[t->statement.term_count], 0};
    if (ptx_accept(t, '[')) {
        operand.shape = PTX_ADDRESS;
        add_term(t, &operand);
        ptx_expect(t, ']');
    } else if (ptx_accept(t, '{')) {
        operand.shape = PTX_VECTOR;
        parse_terms_until(t, &operand, '}');
    } else if (ptx_text_is(t->statement.mnemonic, "call") && ptx_accept(t, '(')) {
        operand.shape = PTX_ARGUMENTS;
        parse_terms_until(t, &operand, ')');
    } else {
        add_term(t, &operand);
        if (ptx_accept(t, '|')) {
            operand.shape = PTX_PAIR;
            add_term(t, &operand);
        }
    }
    return operand;
}

static void parse_modifiers(ptx_translator *t, ptx_statement *statement) {
    for (bool adjacent = true; t->lexer.token.kind == PTX_WORD;) {
        if (statement->modifier_count == PTX_MAX_MODIFIERS)
            ptx_malformed(t, "an instruction has more than %d modifiers", PTX_MAX_MODIFIERS);
        cpu_text word = ptx_advance(t).text;
        statement->modifiers[statement->modifier_count++] = word;
        adjacent &= word.start == statement->spelling.start + statement->spelling.length + 1;
        if (adjacent) statement->spelling.length += word.length + 1;
    }
}

static void parse_operands(ptx_translator *t, ptx_statement *statement) {
    while (!ptx_accept(t, ';')) {
        if (statement->operand_count > 0 && !ptx_accept(t, ',')) ptx_unexpected(t, "',' or ';'");
        if (statement->operand_count == PTX_MAX_OPERANDS)
            ptx_malformed(t, "an instruction has more than %d operands", PTX_MAX_OPERANDS);
        statement->operands[statement->operand_count++] = parse_operand(t);
    }
}

/* The refusals that a modifier decides. Their operands may not even parse here. */
static const char *feature_in_modifiers(const ptx_statement *statement) {
    for (size_t i = 0; i < statement->modifier_count; i++) {
        cpu_text modifier = statement->modifiers[i];
        if (ptx_text_among(modifier, "bulk mbarrier mbarrier::complete_tx::bytes") >= 0)
            return "asynchronous barriers and bulk copies";
        if (ptx_text_is(modifier, "shared::cluster") ||
            (ptx_text_is(modifier, "cluster") && ptx_text_is(statement->mnemonic, "barrier")))
            return "thread block clusters";
    }
    return NULL;
}

static void lower(ptx_translator *t, const ptx_mnemonics *entry) {
    if (setjmp(t->on_refusal) != 0) return;
    entry->lower(t, ptx_text_among(t->statement.mnemonic, entry->names));
    if (t->statement.modifier_count > 0) ptx_refuse(t, NULL);
    if (t->statement.operands_used < t->statement.operand_count)
        ptx_malformed(t, "'%.*s' has too many operands", PTX_SHOW(t->statement.spelling));
}

/* A guard becomes a branch around the statement, so no other instruction needs one. */
static void lower_guarded(ptx_translator *t, const ptx_mnemonics *entry, const ptx_term *guard) {
    const ptx_symbol *predicate = ptx_look_up(t, guard->name, t->scope);
    if (!predicate || predicate->kind != PTX_REGISTER || predicate->type != CPU_PRED)
        ptx_malformed(t, "'%.*s' is not a predicate register", PTX_SHOW(guard->name));
    if (ptx_text_is(t->statement.mnemonic, "bra") && t->statement.operand_count == 1) {
        ptx_emit_branch(t, ptx_term_at(t, 0)->name, &predicate->value, guard->negated);
        return;
    }
    size_t branch = t->body.code.count;
    ptx_emit(t, (cpu_instruction){.opcode = CPU_BRANCH,
                                  .sources = {predicate->value},
                                  .variant = !guard->negated});
    lower(t, entry);
    t->body.code.items[branch].immediate = (int32_t)t->body.code.count;
}

void ptx_parse_instruction(ptx_translator *t, cpu_text mnemonic, const ptx_term *guard) {
    ptx_statement *statement = &t->statement;
    statement->mnemonic = statement->spelling = mnemonic;
    statement->line = t->line;
    statement->modifier_count = statement->operand_count = statement->operands_used = 0;
    statement->term_count = 0;
    statement->allows_wider_registers = false;
    parse_modifiers(t, statement);

    cpu_type type = CPU_PRED;
    find_type(statement, &type);
    const ptx_mnemonics *entry = ptx_find_mnemonic(t, mnemonic, ptx_kind_of(type) & PTX_ANY_FLOAT);
    if (!entry) ptx_malformed(t, "'%.*s' is not an instruction", PTX_SHOW(mnemonic));
    const char *feature = entry->feature ? entry->feature : feature_in_modifiers(statement);
    if (feature) {
        ptx_mark_refused(t, statement->spelling, feature);
        ptx_skip_past(t, ';');
        return;
    }
    parse_operands(t, statement);
    t->line = statement->line;
    if (guard) {
        lower_guarded(t, entry, guard);
    } else {
        lower(t, entry);
    }
}
