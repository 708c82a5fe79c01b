/* A function's header and body. */
#include <string.h>

#include "cpu/ptx/flow.h"
#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"

static cpu_function *declare_function(ptx_translator *t, cpu_text name, bool is_kernel) {
    const ptx_symbol *earlier = ptx_look_up(t, name, 0);
    if (earlier && earlier->kind == PTX_FUNCTION && earlier->function->is_kernel == is_kernel)
        return earlier->function;
    if (t->functions.count == PTX_MAX_FUNCTIONS)
        ptx_malformed(t, "the module has more than %d functions", PTX_MAX_FUNCTIONS);
    cpu_function *function = ptx_take(t, &t->module->arena, 1, sizeof *function);
    function->name = ptx_keep_text(t, name);
    function->index = t->functions.count;
    function->is_kernel = is_kernel;
    if (!is_kernel)
        function->built_in =
            (cpu_built_in)(ptx_text_among(name, "vprintf __assertfail malloc free") + 1);
    PTX_APPEND(t, t->functions, function);

    size_t inner = t->scope;
    t->scope = 0;
    ptx_declare(t, name, PTX_FUNCTION)->function = function;
    t->scope = inner;
    return function;
}

static void parse_parameters(ptx_translator *t, cpu_space space, cpu_signature *signature) {
    PTX_LIST(cpu_slot) slots = {0};
    if (!ptx_accept(t, '(')) return;
    while (!ptx_accept(t, ')')) {
        if (slots.count > 0) ptx_expect(t, ',');
        ptx_register_slot parameter = ptx_parse_parameter(t, space);
        PTX_APPEND(t, slots, parameter.slot);
        if (parameter.symbol) {
            cpu_type type = parameter.symbol->type;
            ptx_assign(t, parameter.symbol->value, ptx_load_slot(t, parameter.slot, type));
        }
    }
    signature->parameters = PTX_KEEP(t, slots);
    signature->parameter_count = slots.count;
}

/* Returns the product of the extents, or the most that a block can have. */
static uint32_t parse_block_shape(ptx_translator *t, uint32_t extents[3]) {
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t extent = axis == 0 || ptx_accept(t, ',') ? ptx_parse_integer(t) : 1;
        if (extent == 0 || extent > UINT16_MAX) ptx_malformed(t, "a block size is out of range");
        extents[axis] = (uint32_t)extent;
        threads *= extent;
    }
    return threads < CPU_MAX_THREADS_PER_BLOCK ? (uint32_t)threads : CPU_MAX_THREADS_PER_BLOCK;
}

static void parse_performance_directives(ptx_translator *t, cpu_function *function) {
    for (;;) {
        cpu_text word = t->lexer.token.text;
        if (ptx_accept_word(t, "maxntid")) {
            function->max_threads = parse_block_shape(t, (uint32_t[3]){0});
        } else if (ptx_accept_word(t, "reqntid")) {
            function->max_threads = parse_block_shape(t, function->required_block);
        } else if (ptx_accept_word(t, "explicitcluster reqnctapercluster blocksareclusters")) {
            ptx_mark_refused(t, word, "thread block clusters");
            while (t->lexer.token.kind == PTX_INTEGER || ptx_at(t, ',')) ptx_advance(t);
        } else if (ptx_accept_word(t, "minnctapersm maxnctapersm maxnreg maxclusterrank "
                                      "abi_preserve abi_preserve_control")) {
            ptx_parse_integer(t);
        } else if (ptx_accept_word(t, "pragma")) {
            ptx_skip_past(t, ';');
        } else if (!ptx_accept_word(t, "noreturn")) {
            return;
        }
    }
}

static void parse_labelled(ptx_translator *t, cpu_text name) {
    if (ptx_accept_word(t, "callprototype calltargets")) {
        ptx_declare(t, name, PTX_PROTOTYPE); /* each call is checked against its real callee */
        ptx_skip_past(t, ';');
    } else if (ptx_accept_word(t, "branchtargets")) {
        PTX_LIST(cpu_text) targets = {0};
        do PTX_APPEND(t, targets, ptx_expect_kind(t, PTX_NAME).text);
        while (ptx_accept(t, ','));
        ptx_expect(t, ';');
        ptx_symbol *table = ptx_declare(t, name, PTX_BRANCH_TABLE);
        table->targets = targets.items;
        table->count = targets.count;
    } else {
        ptx_declare(t, name, PTX_LABEL)->position = t->body.code.count;
    }
}

static void parse_body_directive(ptx_translator *t) {
    static const cpu_space spaces[] = {CPU_GLOBAL, CPU_SHARED, CPU_LOCAL, CPU_CONSTANT, CPU_FRAME};
    bool external = ptx_accept_word(t, "extern");
    int space;
    if (ptx_accept_word(t, "loc")) {
        ptx_parse_location(t);
    } else if (ptx_accept_word(t, "reg")) {
        ptx_parse_registers(t);
        ptx_expect(t, ';');
    } else if ((space = ptx_accept_among(t, "global shared local const param")) >= 0) {
        ptx_parse_variables(t, spaces[space], external);
        ptx_expect(t, ';');
    } else if (ptx_accept_word(t, "pragma")) {
        ptx_skip_past(t, ';');
    } else if (ptx_accept_word(t, "file")) {
        ptx_parse_file(t);
    } else {
        ptx_unexpected(t, "a declaration or an instruction");
    }
}

/* Starts after the opening brace. */
static void parse_block(ptx_translator *t, int depth) {
    if (depth > PTX_MAX_NESTING)
        ptx_malformed(t, "braces are nested more than %d deep", PTX_MAX_NESTING);
    size_t frame_bytes = t->body.frame_bytes;
    ptx_open_scope(t);
    while (!ptx_accept(t, '}')) {
        if (ptx_accept(t, '{')) {
            parse_block(t, depth + 1);
        } else if (ptx_accept(t, '@')) {
            ptx_term guard = {.kind = PTX_NAME, .negated = ptx_accept(t, '!')};
            guard.name = ptx_expect_kind(t, PTX_NAME).text;
            ptx_parse_instruction(t, ptx_expect_kind(t, PTX_NAME).text, &guard);
        } else if (t->lexer.token.kind == PTX_NAME) {
            cpu_text name = ptx_advance(t).text;
            if (ptx_accept(t, ':')) {
                parse_labelled(t, name);
            } else {
                ptx_parse_instruction(t, name, NULL);
            }
        } else if (!ptx_accept(t, ';')) {
            parse_body_directive(t);
        }
    }
    ptx_close_scope(t);
    t->body.frame_bytes = frame_bytes > t->body.lasting_bytes ? frame_bytes : t->body.lasting_bytes;
}

static void resolve_jumps(ptx_translator *t) {
    for (size_t i = 0; i < t->body.jumps.count; i++) {
        const ptx_jump *jump = &t->body.jumps.items[i];
        const ptx_symbol *label = ptx_look_up(t, jump->label, jump->scope);
        t->line = jump->line;
        if (!label || label->kind != PTX_LABEL)
            ptx_malformed(t, "there is no label '%.*s'", PTX_SHOW(jump->label));
        t->body.code.items[jump->instruction].immediate = (int32_t)label->position;
    }
}

static void finish_function(ptx_translator *t, cpu_function *function) {
    ptx_body *body = &t->body;
    ptx_emit_return(t);
    resolve_jumps(t);
    ptx_split_depot(t);
    ptx_flow flow = ptx_find_flow(t);
    ptx_lay_out(t, &flow);
    ptx_mark_load_usage(t);
    flow = ptx_find_flow(t);
    function->register_bytes = ptx_assign_registers(t, &flow);

    for (size_t i = 0; i < body->code.count; i++)
        if (ptx_is_jump(&body->code.items[i])) body->code.items[i].immediate -= (int32_t)i;
    function->code = PTX_KEEP(t, body->code);
    function->code_count = body->code.count;
    function->objects = PTX_KEEP(t, body->objects);
    function->object_count = body->objects.count;
    function->calls = PTX_KEEP(t, body->calls);
    function->call_count = body->calls.count;
    function->shared_windows = PTX_KEEP(t, body->shared_windows);
    function->shared_window_count = body->shared_windows.count;
    function->local_bytes = (body->frame_peak + 15) / 16 * 16;
    function->parameter_bytes = body->parameter_bytes;
    function->built_in = CPU_NOT_BUILT_IN;
}

void ptx_parse_function(ptx_translator *t, bool is_kernel) {
    ptx_open_scope(t);
    if (ptx_accept_word(t, "attribute")) {
        ptx_skip_past(t, ')');
        ptx_accept(t, ')');
    }
    if (!is_kernel && ptx_accept(t, '(') && !ptx_accept(t, ')')) {
        t->body.result = ptx_parse_parameter(t, CPU_FRAME);
        ptx_expect(t, ')');
    }
    cpu_function *function = declare_function(t, ptx_expect_kind(t, PTX_NAME).text, is_kernel);
    t->body.function = function;
    cpu_signature signature = {.result = t->body.result.slot};
    parse_parameters(t, is_kernel ? CPU_PARAMETER : CPU_FRAME, &signature);
    parse_performance_directives(t, function);
    if (!function->code) function->signature = signature;
    if (ptx_accept(t, '{')) {
        if (function->code) ptx_malformed(t, "'%.200s' is defined twice", function->name);
        parse_block(t, 1);
        finish_function(t, function);
    } else if (!ptx_accept(t, ';')) {
        ptx_unexpected(t, "'{' or ';'");
    }
    ptx_close_scope(t);
    cpu_arena_clear(&t->pass);
    memset(&t->body, 0, sizeof t->body);
}
