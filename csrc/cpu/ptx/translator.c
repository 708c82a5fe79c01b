/* The module's own directives, and the translator's memory and failures. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/memory.h"
#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"
#include "cpu/ptx/translate.h"

void ptx_abandon(ptx_translator *t, gk_status status) {
    t->status = status;
    longjmp(t->on_failure, 1);
}

void ptx_malformed(ptx_translator *t, const char *format, ...) {
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    ptx_abandon(t, gk_fail(GK_BAD_CODE, "PTX line %d: %s", t->line, problem));
}

void ptx_mark_refused(ptx_translator *t, cpu_text what, const char *feature) {
    if (t->body.function->refusal) return;
    char text[512];
    if (feature) {
        snprintf(text, sizeof text, "%s ('%.*s', PTX line %d)", feature, PTX_SHOW(what), t->line);
    } else {
        snprintf(text, sizeof text, "'%.*s' (PTX line %d)", PTX_SHOW(what), t->line);
    }
    t->body.function->refusal = ptx_keep(t, text, strlen(text) + 1);
}

static void *or_abandon(ptx_translator *t, void *memory) {
    if (!memory) ptx_abandon(t, gk_fail(GK_OUT_OF_MEMORY, "out of memory while loading PTX"));
    return memory;
}

void *ptx_take(ptx_translator *t, cpu_arena *arena, size_t count, size_t size) {
    return or_abandon(t, cpu_arena_take(arena, count, size));
}

cpu_entry *ptx_enter(ptx_translator *t, cpu_table *table, cpu_text text, uint64_t number) {
    return or_abandon(t, cpu_table_enter(table, text, number));
}

void *ptx_make_room(ptx_translator *t, void *items, size_t count, size_t *capacity, size_t size) {
    if (items && count < *capacity) return items;
    *capacity = count ? 2 * count : 16;
    /* A list that lies inside the body dies with it. */
    bool in_body = (uintptr_t)capacity - (uintptr_t)&t->body < sizeof t->body;
    void *larger = ptx_take(t, in_body ? &t->pass : &t->scratch, *capacity, size);
    return items ? memcpy(larger, items, count * size) : larger;
}

void *ptx_keep(ptx_translator *t, const void *data, size_t bytes) {
    return bytes ? memcpy(ptx_take(t, &t->module->arena, bytes, 1), data, bytes) : NULL;
}

char *ptx_keep_text(ptx_translator *t, cpu_text text) {
    return memcpy(ptx_take(t, &t->module->arena, text.length + 1, 1), text.start, text.length);
}

static void parse_header(ptx_translator *t) {
    if (!ptx_accept_word(t, "version")) ptx_unexpected(t, "'.version'");
    ptx_expect_kind(t, PTX_DOUBLE);
    if (!ptx_accept_word(t, "target")) ptx_unexpected(t, "'.target'");
    do ptx_expect_kind(t, PTX_NAME);
    while (ptx_accept(t, ','));
    if (!ptx_accept_word(t, "address_size") || ptx_parse_integer(t) != 64)
        ptx_malformed(t, "'.address_size 64' must follow '.target'");
}

static void parse_directive(ptx_translator *t) {
    bool external = ptx_accept_among(t, "extern visible weak common") == 0;
    int found;
    if ((found = ptx_accept_among(t, "func entry")) >= 0) {
        ptx_parse_function(t, found == 1);
    } else if ((found = ptx_accept_among(t, "global shared const")) >= 0) {
        ptx_parse_variables(t, (cpu_space[]){CPU_GLOBAL, CPU_SHARED, CPU_CONSTANT}[found],
                            external);
        ptx_expect(t, ';');
    } else if (ptx_accept_word(t, "file")) {
        ptx_parse_file(t);
    } else if (ptx_accept_word(t, "section")) {
        ptx_skip_past(t, '}');
    } else if (ptx_accept_word(t, "pragma alias")) {
        ptx_skip_past(t, ';');
    } else {
        ptx_unexpected(t, "a function, a variable or a directive");
    }
}

static void keep_constants(ptx_translator *t) {
    size_t bytes = t->constants.count * sizeof *t->constants.items;
    char *rows = ptx_take(t, &t->module->arena, bytes + CPU_ROW_ALIGNMENT + CPU_WIDE_ROW_BYTES, 1);
    rows += (0 - (uintptr_t)rows) % CPU_ROW_ALIGNMENT;
    t->module->constants = memcpy(rows, t->constants.items, bytes);
}

static void parse_module(ptx_translator *t) {
    PTX_APPEND(t, t->scopes, 0);
    PTX_APPEND(t, t->locations, {0});
    PTX_APPEND(t, t->shared, {.name = ""});
    PTX_APPEND(t, t->shared, {.name = "dynamic"});
    PTX_APPEND(t, t->shared, {.name = "reserved", .bytes = CPU_RESERVED_SHARED_BYTES});
    for (size_t lane = 0; lane < GK_WARP_SIZE; lane++) PTX_APPEND(t, t->constants, 0);
    ptx_learn_mnemonics(t);

    ptx_advance(t);
    parse_header(t);
    while (t->lexer.token.kind != PTX_END) parse_directive(t);

    cpu_module *module = t->module;
    keep_constants(t);
    ptx_keep_locations(t);
    module->shared = PTX_KEEP(t, t->shared);
    module->shared_count = t->shared.count;
    module->variables = PTX_KEEP(t, t->variables);
    module->functions = PTX_KEEP(t, t->functions);
    module->variable_count = t->variables.count;
    module->function_count = t->functions.count;
}

gk_status ptx_translate(const char *text, size_t bytes, cpu_module *module) {
    if (bytes > PTX_MAX_TEXT_BYTES)
        return gk_fail(GK_BAD_CODE, "the PTX has %zu bytes; the CPU device takes at most %zu",
                       bytes, PTX_MAX_TEXT_BYTES);
    while (bytes > 0 && text[bytes - 1] == '\0') bytes--; /* NVRTC counts its terminator */
    ptx_translator *volatile t = calloc(1, sizeof *t);
    if (!t) return gk_fail(GK_OUT_OF_MEMORY, "out of memory while loading PTX");
    t->module = module;
    t->loops = cpu_best_loops();
    t->lexer = (ptx_lexer){.cursor = text, .end = text + bytes, .line = 1};
    if (setjmp(t->on_failure) == 0) parse_module(t);

    gk_status status = t->status;
    if (status != GK_OK)
        for (size_t i = 0; i < t->variables.count; i++)
            cpu_release(t->variables.items[i].address, CPU_FOR_VARIABLE);
    cpu_table_clear(&t->symbols);
    cpu_table_clear(&t->known);
    cpu_arena_clear(&t->pass);
    cpu_arena_clear(&t->scratch);
    free(t);
    return status;
}
