/* Finds the separate variables in a function's local memory, so that each has its own bounds.
 *
 * The compiler merges them into one array, `__local_depot`, and keeps its address in %SP and %SPL.
 * It reaches a variable by `add.u64 r, %SP, start` or through `[%SP+offset]`. So each `start`
 * begins a new object, and both forms are redirected to that object's window. If the function does
 * anything else with those registers, the depot stays whole. */
#include <stdlib.h>

#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

/* The distance between two windows must fit an instruction's `immediate`. */
#define MAX_OBJECTS 2000

static bool is_stack_pointer(const ptx_term *term) {
    return term->kind == PTX_NAME && ptx_text_among(term->name, "%SP %SPL") >= 0;
}

void ptx_note_mention(ptx_translator *t, const ptx_term *term) {
    /* Statements that set one of them only pass the depot's address along. */
    if (is_stack_pointer(term) && !is_stack_pointer(&t->statement.terms[0]))
        t->body.depot.mentions++;
}

void ptx_note_depot_use(ptx_translator *t, const ptx_term *term, uint64_t offset) {
    const ptx_symbol *depot = t->body.depot.variable;
    if (!depot || !is_stack_pointer(term) || offset >= depot->slot.bytes) return;
    if (!is_stack_pointer(&t->statement.terms[0])) t->body.depot.mentions--;
    PTX_APPEND(t, t->body.depot.uses, {t->body.code.count - 1, (uint32_t)offset});
}

static bool takes_address(const ptx_translator *t, const ptx_depot_use *use) {
    return t->body.code.items[use->instruction].opcode == CPU_ADD_64;
}

static int by_offset(const void *first, const void *second) {
    uint32_t a = ((const ptx_depot_use *)first)->offset,
             b = ((const ptx_depot_use *)second)->offset;
    return (a > b) - (a < b);
}

void ptx_split_depot(ptx_translator *t) {
    ptx_body *body = &t->body;
    const ptx_symbol *depot = body->depot.variable;
    size_t count = body->depot.uses.count;
    if (!depot || !depot->window || body->depot.mentions != 0 || count == 0) return;
    ptx_depot_use *uses = body->depot.uses.items;
    qsort(uses, count, sizeof *uses, by_offset);

    size_t whole = depot->window - 1, current = whole;
    for (size_t first = 0, last; first < count; first = last) {
        uint32_t offset = uses[first].offset;
        bool starts_object = false;
        for (last = first; last < count && uses[last].offset == offset; last++)
            starts_object |= takes_address(t, &uses[last]);
        if (starts_object && offset > 0 && body->objects.count < MAX_OBJECTS) {
            cpu_local_object *before = &body->objects.items[current];
            before->slot.bytes = offset - before->skipped;
            current = body->objects.count;
            PTX_APPEND(t, body->objects,
                       {{depot->slot.offset + offset, depot->slot.bytes - offset}, offset});
        }
        uint64_t moved = offset + ((uint64_t)(current - whole) << CPU_WINDOW_SHIFT);
        for (size_t i = first; i < last; i++) {
            cpu_instruction *instruction = &body->code.items[uses[i].instruction];
            if (takes_address(t, &uses[i])) {
                instruction->sources[1] = ptx_constant(t, CPU_U64, moved);
            } else {
                instruction->immediate = (int32_t)moved;
            }
        }
    }
}
