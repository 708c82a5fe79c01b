/* Names, in nested scopes. */
#include "cpu/ptx/lower.h"

/* `%r<8>` and `%r` may both be declared, so ranges have keys of their own. */
static uint64_t key_of(size_t scope, bool is_range) { return 2 * scope + is_range; }

void ptx_open_scope(ptx_translator *t) {
    PTX_APPEND(t, t->scopes, t->scope);
    t->scope = t->scopes.count - 1;
}

void ptx_close_scope(ptx_translator *t) { t->scope = t->scopes.items[t->scope]; }

static ptx_symbol *declare_in(ptx_translator *t, cpu_text name, ptx_symbol_kind kind,
                              size_t scope) {
    cpu_entry *entry = ptx_enter(t, &t->symbols, name, key_of(scope, kind == PTX_REGISTER_RANGE));
    if (entry->pointer) ptx_malformed(t, "'%.*s' is declared twice", PTX_SHOW(name));
    /* Nothing can name a function's scopes once it has ended. */
    ptx_symbol *symbol = ptx_take(t, scope ? &t->pass : &t->scratch, 1, sizeof *symbol);
    symbol->kind = kind;
    entry->pointer = symbol;
    return symbol;
}

ptx_symbol *ptx_declare(ptx_translator *t, cpu_text name, ptx_symbol_kind kind) {
    return declare_in(t, name, kind, t->scope);
}

/* A range's registers come into being as they are used, so a huge range costs nothing. */
static ptx_symbol *look_up_in_range(ptx_translator *t, cpu_text name, size_t scope) {
    size_t index = 0, weight = 1;
    for (cpu_text stem = name; stem.length > 1 && weight <= UINT32_MAX; weight *= 10) {
        char digit = stem.start[--stem.length];
        if (digit < '0' || digit > '9') break;
        index += weight * (size_t)(digit - '0');
        const cpu_entry *entry = cpu_table_find(&t->symbols, stem, key_of(scope, true));
        ptx_symbol *range = entry ? entry->pointer : NULL;
        if (!range || index >= range->count) continue;
        ptx_symbol *symbol =
            declare_in(t, name, range->feature ? PTX_UNSUPPORTED : PTX_REGISTER, scope);
        symbol->feature = range->feature;
        symbol->type = range->type;
        symbol->value = ptx_new_register(t, ptx_is_wide(range->type));
        return symbol;
    }
    return NULL;
}

ptx_symbol *ptx_look_up(ptx_translator *t, cpu_text name, size_t scope) {
    for (;; scope = t->scopes.items[scope]) {
        const cpu_entry *entry = cpu_table_find(&t->symbols, name, key_of(scope, false));
        ptx_symbol *symbol = entry ? entry->pointer : look_up_in_range(t, name, scope);
        if (symbol || scope == 0) return symbol;
    }
}
