/* Registers, variables and parameters. */
#include <string.h>

#include "cpu/memory.h"
#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

#define MAX_DIMENSIONS 8
#define MAX_VARIABLE_BYTES ((uint64_t)1 << 40)
#define MAX_ALIGNMENT 65536

typedef struct {
    cpu_type type;
    uint64_t element_bytes, vector_length, alignment;
    const char *feature; /* that it needs, if this device lacks it */
} element;

typedef struct {
    cpu_text name;
    uint64_t extents[MAX_DIMENSIONS + 1]; /* the first is 0 if it was left open */
    size_t rank;
    uint64_t bytes;
} declarator;

static uint64_t parse_alignment(ptx_translator *t) {
    uint64_t alignment = ptx_expect_kind(t, PTX_INTEGER).bits;
    if (alignment == 0 || alignment > MAX_ALIGNMENT || (alignment & (alignment - 1)))
        ptx_malformed(t, "an alignment must be a power of two up to %d", MAX_ALIGNMENT);
    return alignment;
}

static element parse_element(ptx_translator *t) {
    element parsed = {.type = CPU_B64, .vector_length = 1};
    for (bool is_pointer = false; t->lexer.token.kind == PTX_WORD;) {
        int found;
        if (ptx_accept_word(t, "align")) {
            uint64_t alignment = parse_alignment(t);
            if (!is_pointer) parsed.alignment = alignment; /* else it is the pointee's */
        } else if (ptx_accept_word(t, "ptr global shared const local")) {
            is_pointer = true;
        } else if (ptx_accept_word(t, "attribute")) {
            ptx_skip_past(t, ')');
        } else if ((found = ptx_accept_among(t, "v2 v4")) >= 0) {
            parsed.vector_length = found ? 4 : 2;
        } else if (ptx_accept_word(t, "texref samplerref surfref")) {
            parsed.feature = "textures and surfaces";
            parsed.element_bytes = 8;
        } else if (ptx_accept_word(t, "b128")) {
            parsed.feature = "128-bit registers";
            parsed.element_bytes = 16;
        } else if ((found = ptx_type_named(t->lexer.token.text)) >= 0) {
            ptx_advance(t);
            parsed.type = (cpu_type)found;
            parsed.element_bytes = ptx_size_of(parsed.type);
        } else {
            break;
        }
    }
    if (parsed.element_bytes == 0) ptx_unexpected(t, "a type");
    if (parsed.alignment == 0) parsed.alignment = parsed.element_bytes * parsed.vector_length;
    return parsed;
}

/* How many items the initialiser that comes next has at its outer level. Consumes nothing. */
static uint64_t count_initializers(ptx_translator *t) {
    ptx_lexer before = t->lexer;
    uint64_t count = 1;
    for (int64_t depth = 0; t->lexer.token.kind != PTX_END && !ptx_at(t, ';'); ptx_advance(t)) {
        depth += ptx_at(t, '{');
        count += depth == 1 && ptx_at(t, ',');
        if (ptx_at(t, '}') && --depth <= 0) break;
    }
    t->lexer = before;
    return count;
}

static declarator parse_declarator(ptx_translator *t, const element *of) {
    declarator parsed = {.name = ptx_expect_kind(t, PTX_NAME).text, .bytes = of->element_bytes};
    while (ptx_accept(t, '[')) {
        if (parsed.rank == MAX_DIMENSIONS)
            ptx_malformed(t, "an array has more than %d dimensions", MAX_DIMENSIONS);
        parsed.extents[parsed.rank++] = ptx_at(t, ']') ? 0 : ptx_parse_integer(t);
        ptx_expect(t, ']');
    }
    if (parsed.rank > 0 && parsed.extents[0] == 0 && ptx_at(t, '='))
        parsed.extents[0] = count_initializers(t);
    if (of->vector_length > 1) parsed.extents[parsed.rank++] = of->vector_length;
    for (size_t i = 0; i < parsed.rank; i++)
        if (__builtin_mul_overflow(parsed.bytes, parsed.extents[i], &parsed.bytes) ||
            parsed.bytes > MAX_VARIABLE_BYTES)
            ptx_malformed(t, "'%.*s' is larger than 1 TiB", PTX_SHOW(parsed.name));
    return parsed;
}

static ptx_symbol *declare_register(ptx_translator *t, cpu_text name, const element *of) {
    const char *feature = of->vector_length > 1 ? "vector registers" : of->feature;
    ptx_symbol *symbol;
    if (ptx_accept(t, '<')) {
        symbol = ptx_declare(t, name, PTX_REGISTER_RANGE);
        symbol->count = ptx_expect_kind(t, PTX_INTEGER).bits;
        ptx_expect(t, '>');
    } else {
        symbol = ptx_declare(t, name, feature ? PTX_UNSUPPORTED : PTX_REGISTER);
        symbol->value = ptx_new_register(t, ptx_is_wide(of->type));
    }
    symbol->type = of->type;
    symbol->feature = feature;
    return symbol;
}

void ptx_parse_registers(ptx_translator *t) {
    element of = parse_element(t);
    do declare_register(t, ptx_expect_kind(t, PTX_NAME).text, &of);
    while (ptx_accept(t, ','));
}

cpu_slot ptx_reserve_slot(ptx_translator *t, cpu_space space, uint64_t bytes, uint64_t alignment) {
    bool in_frame = space != CPU_PARAMETER;
    size_t *used = in_frame ? &t->body.frame_bytes : &t->body.parameter_bytes;
    size_t limit = in_frame ? CPU_MAX_LOCAL_BYTES : GK_MAX_PARAMETER_BYTES;
    /* A window's origin is aligned for any access, so the memory behind it must be too. */
    if (in_frame) alignment = 16;
    uint64_t offset = (*used + alignment - 1) / alignment * alignment;
    if (offset + bytes > limit)
        ptx_malformed(t, "a function has more than %zu bytes of %s", limit,
                      in_frame ? "local memory" : "parameters");
    *used = offset + bytes;
    if (t->body.frame_bytes > t->body.frame_peak) t->body.frame_peak = t->body.frame_bytes;
    return (cpu_slot){(uint32_t)offset, (uint32_t)bytes};
}

static ptx_symbol *declare_slot(ptx_translator *t, cpu_space space, const element *of,
                                const declarator *named) {
    ptx_symbol *symbol = ptx_declare(t, named->name, PTX_VARIABLE);
    symbol->space = space;
    symbol->slot = ptx_reserve_slot(t, space, named->bytes, of->alignment);
    symbol->address = symbol->slot.offset;
    if (space == CPU_LOCAL) t->body.lasting_bytes = t->body.frame_bytes;
    return symbol;
}

ptx_register_slot ptx_parse_parameter(ptx_translator *t, cpu_space space) {
    bool in_register = space == CPU_FRAME && ptx_accept_word(t, "reg");
    if (!in_register && !ptx_accept_word(t, "param")) ptx_unexpected(t, "'.param'");
    element of = parse_element(t);
    declarator named = parse_declarator(t, &of);
    if (!in_register) {
        if (named.bytes == 0 && space == CPU_PARAMETER)
            ptx_malformed(t, "parameter '%.*s' has no size", PTX_SHOW(named.name));
        return (ptx_register_slot){NULL, declare_slot(t, space, &of, &named)->slot};
    }
    const ptx_symbol *symbol = declare_register(t, named.name, &of);
    if (symbol->kind != PTX_REGISTER || named.rank > 0)
        ptx_malformed(t, "parameter '%.*s' must be one scalar register", PTX_SHOW(named.name));
    return (ptx_register_slot){symbol, ptx_reserve_slot(t, space, named.bytes, of.alignment)};
}

/* `name`, `generic(name)`, or either plus an offset. */
static uint64_t parse_initial_address(ptx_translator *t) {
    cpu_text name = ptx_expect_kind(t, PTX_NAME).text;
    bool generic = ptx_text_is(name, "generic") && ptx_accept(t, '(');
    if (generic) {
        name = ptx_expect_kind(t, PTX_NAME).text;
        ptx_expect(t, ')');
    }
    const ptx_symbol *symbol = ptx_look_up(t, name, t->scope);
    uint64_t address;
    if (symbol && symbol->kind == PTX_FUNCTION) {
        address = ptx_address_of_function(t, symbol->function);
    } else if (symbol && symbol->kind == PTX_VARIABLE &&
               (symbol->space == CPU_GLOBAL || symbol->space == CPU_CONSTANT)) {
        address = symbol->address + (generic ? cpu_space_base(symbol->space) : 0);
    } else {
        ptx_malformed(t, "'%.*s' is not a function or a variable defined above", PTX_SHOW(name));
    }
    return ptx_at(t, '+') || ptx_at(t, '-') ? address + ptx_parse_integer(t) : address;
}

static uint64_t parse_initial_value(ptx_translator *t, cpu_type type) {
    if (t->lexer.token.kind == PTX_NAME) return parse_initial_address(t);
    ptx_token number = ptx_parse_constant(t);
    if (!ptx_accept(t, '(')) return ptx_number_as(t, number.kind, number.bits, type);
    /* `0xff00(value)` picks a byte, which is how a packed struct gets a pointer. */
    uint64_t whole =
        t->lexer.token.kind == PTX_NAME ? parse_initial_address(t) : ptx_parse_integer(t);
    ptx_expect(t, ')');
    return number.bits ? (whole & number.bits) >> __builtin_ctzll(number.bits) : 0;
}

/* Fills the `bytes` at `to`, which are what remains of the variable below `level` subscripts. */
static void parse_initializer(ptx_translator *t, const element *of, const declarator *named,
                              size_t level, char *to, uint64_t bytes) {
    if (level == named->rank) {
        uint64_t value = parse_initial_value(t, of->type);
        memcpy(to, &value, bytes < sizeof value ? bytes : sizeof value);
        return;
    }
    ptx_expect(t, '{');
    for (uint64_t i = 0; !ptx_accept(t, '}'); i++) {
        if (i > 0) ptx_expect(t, ',');
        if (i == named->extents[level])
            ptx_malformed(t, "'%.*s' has too many initial values", PTX_SHOW(named->name));
        uint64_t stride = bytes / named->extents[level];
        parse_initializer(t, of, named, level + 1, to + i * stride, stride);
    }
}

static void define_in_memory(ptx_translator *t, ptx_symbol *symbol, const element *of,
                             const declarator *named) {
    if (symbol->space == CPU_CONSTANT &&
        (t->constant_bytes += named->bytes) > CPU_MAX_CONSTANT_BYTES)
        ptx_malformed(t, "the module has more than %d bytes of constant memory",
                      CPU_MAX_CONSTANT_BYTES);
    PTX_APPEND(t, t->variables, {.name = ptx_keep_text(t, named->name), .bytes = named->bytes});
    cpu_variable *variable = &t->variables.items[t->variables.count - 1];
    cpu_request request = {named->bytes, of->alignment, CPU_FOR_VARIABLE, variable->name};
    gk_status status = cpu_allocate(&request, &variable->address);
    if (status != GK_OK) ptx_abandon(t, status);
    symbol->address = variable->address;
    if (ptx_accept(t, '='))
        parse_initializer(t, of, named, 0, (char *)(uintptr_t)symbol->address, named->bytes);
}

static void define_shared(ptx_translator *t, ptx_symbol *symbol, const element *of,
                          const declarator *named) {
    if (t->shared.count == PTX_MAX_SHARED_WINDOWS)
        ptx_malformed(t, "the module has more than %d shared variables",
                      PTX_MAX_SHARED_WINDOWS - CPU_FIRST_STATIC_WINDOW);
    symbol->address = cpu_window_address(t->shared.count);
    PTX_APPEND(t, t->shared, {ptx_keep_text(t, named->name), 0, named->bytes, of->alignment});
}

static void parse_variable(ptx_translator *t, cpu_space space, bool external, const element *of) {
    declarator named = parse_declarator(t, of);
    if (space == CPU_LOCAL || space == CPU_FRAME) {
        const ptx_symbol *symbol = declare_slot(t, space, of, &named);
        const cpu_text depot = CPU_TEXT("__local_depot");
        if (named.name.length >= depot.length &&
            !memcmp(named.name.start, depot.start, depot.length))
            t->body.depot.variable = symbol;
        return;
    }
    ptx_symbol *symbol = ptx_declare(t, named.name, PTX_VARIABLE);
    symbol->space = space;
    if (of->feature || (external && space != CPU_SHARED)) {
        symbol->kind = PTX_UNSUPPORTED;
        symbol->feature = of->feature ? of->feature : "a variable of another module";
        if (ptx_accept(t, '=')) ptx_skip_past(t, '}');
    } else if (space != CPU_SHARED) {
        define_in_memory(t, symbol, of, &named);
    } else if (external) {
        symbol->address = cpu_window_address(CPU_DYNAMIC_WINDOW);
    } else {
        define_shared(t, symbol, of, &named);
    }
}

void ptx_parse_variables(ptx_translator *t, cpu_space space, bool external) {
    element of = parse_element(t);
    do parse_variable(t, space, external, &of);
    while (ptx_accept(t, ','));
}
