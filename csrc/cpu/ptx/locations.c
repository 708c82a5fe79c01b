/* Source lines, from `.file` and `.loc`. */
#include <limits.h>

#include "cpu/ptx/lexer.h"

/* The file of code that has no `.loc`, whose lines are the PTX's own. */
#define PTX_ITSELF UINT64_MAX

static char *unquote(ptx_translator *t, cpu_text string) {
    char *text = ptx_keep_text(t, (cpu_text){string.start + 1, string.length - 2}), *to = text;
    for (const char *from = text; *from;) {
        if (*from != '\\' || from[1] == '\0') {
            *to++ = *from++;
            continue;
        }
        unsigned code = 0, digits = 0;
        for (from++; digits < 3 && *from >= '0' && *from <= '7'; digits++)
            code = 8 * code + (unsigned)(*from++ - '0');
        *to++ = (char)(digits ? (int)code : *from++);
    }
    *to = '\0';
    return text;
}

void ptx_parse_file(ptx_translator *t) {
    uint64_t number = ptx_expect_kind(t, PTX_INTEGER).bits;
    char *name = unquote(t, ptx_expect_kind(t, PTX_STRING).text);
    ptx_enter(t, &t->known, CPU_TEXT(".file"), number)->pointer = name;
    while (ptx_accept(t, ',')) ptx_expect_kind(t, PTX_INTEGER); /* a time and a size */
}

/* Reads a file, a line and a column, and returns a key that stands for all three. */
static uint64_t parse_position(ptx_translator *t, ptx_location *location) {
    location->file = ptx_expect_kind(t, PTX_INTEGER).bits;
    uint64_t line = ptx_expect_kind(t, PTX_INTEGER).bits;
    location->line = line < INT_MAX ? (int)line : INT_MAX;
    return location->file << 48 ^ line << 20 ^ ptx_expect_kind(t, PTX_INTEGER).bits;
}

static uint32_t add_location(ptx_translator *t, ptx_location location) {
    PTX_APPEND(t, t->locations, location);
    return (uint32_t)t->locations.count - 1;
}

void ptx_parse_location(ptx_translator *t) {
    ptx_location location = {0};
    uint64_t key = parse_position(t, &location);
    while (ptx_accept(t, ',')) {
        if (ptx_text_is(ptx_expect_kind(t, PTX_NAME).text, "inlined_at")) {
            /* The caller may be inlined too: its own latest `.loc` says where. */
            ptx_location caller = {0};
            uint64_t caller_key = parse_position(t, &caller);
            const cpu_entry *seen = cpu_table_find(&t->known, CPU_TEXT(".loc"), caller_key);
            location.inlined_at = seen ? (uint32_t)seen->index : add_location(t, caller);
        } else {
            if (!ptx_accept_word(t, "debug_str")) ptx_expect_kind(t, PTX_NAME);
            if (ptx_accept(t, '+')) ptx_expect_kind(t, PTX_INTEGER);
        }
    }
    if (location.line == 0) return; /* code that belongs to no one line stays with the last */
    t->body.location = add_location(t, location);
    ptx_enter(t, &t->known, CPU_TEXT(".loc"), key)->index = t->body.location;
}

uint32_t ptx_current_location(ptx_translator *t) {
    if (t->body.location) return t->body.location;
    const ptx_location *last = &t->locations.items[t->locations.count - 1];
    if (last->file == PTX_ITSELF && last->line == t->line) return (uint32_t)t->locations.count - 1;
    return add_location(t, (ptx_location){.file = PTX_ITSELF, .line = t->line});
}

void ptx_keep_locations(ptx_translator *t) {
    cpu_location *kept = ptx_take(t, &t->module->arena, t->locations.count, sizeof *kept);
    for (size_t i = 1; i < t->locations.count; i++) {
        const ptx_location *location = &t->locations.items[i];
        const cpu_entry *file = cpu_table_find(&t->known, CPU_TEXT(".file"), location->file);
        const char *unnamed = location->file == PTX_ITSELF ? "<ptx>" : "<unknown>";
        kept[i] =
            (cpu_location){file ? file->pointer : unnamed, location->line, location->inlined_at};
    }
    t->module->locations = kept;
}
