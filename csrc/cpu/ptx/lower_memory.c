/* Loads, stores, atomics, fences and conversions between address spaces. */
#include "cpu/ptx/lower.h"

#define SCOPES "cta cluster gpu sys"

static cpu_space take_space(ptx_translator *t) {
    static const cpu_space spaces[] = {CPU_GLOBAL,   CPU_SHARED,    CPU_SHARED,    CPU_LOCAL,
                                       CPU_CONSTANT, CPU_PARAMETER, CPU_PARAMETER, CPU_LOCAL};
    int found =
        ptx_take_among(t, "global shared shared::cta local const param param::entry param::func");
    if (found < 0) return CPU_GENERIC;
    /* A device function's parameters have local addresses. */
    return spaces[found] == CPU_PARAMETER && !t->body.function->is_kernel ? CPU_LOCAL
                                                                          : spaces[found];
}

static uint8_t take_ordering(ptx_translator *t) {
    static const uint8_t flags[] = {0,
                                    CPU_STRONG,
                                    CPU_STRONG,
                                    CPU_STRONG,
                                    CPU_STRONG | CPU_RELEASES,
                                    CPU_STRONG | CPU_RELEASES};
    int found = ptx_take_among(t, "weak volatile relaxed acquire release acq_rel");
    ptx_take_modifier(t, SCOPES);
    ptx_take_modifier(t, "mmio");
    if (found > 0) return flags[found] | CPU_POLLS;
    return ptx_take_modifier(t, "cg cv") ? CPU_POLLS : 0;
}

/* The policy, if there is one, is the last operand. */
static void ignore_cache_hints(ptx_translator *t) {
    while (ptx_take_modifier(t, "nc ca cs lu wb wt L1::evict_normal L1::evict_unchanged "
                                "L1::evict_first L1::evict_last L1::no_allocate L2::evict_normal "
                                "L2::evict_first L2::evict_last L2::64B L2::128B L2::256B"))
        continue;
    if (ptx_take_modifier(t, "L2::cache_hint") && t->statement.operand_count > 0)
        t->statement.operand_count--;
}

static cpu_instruction access_of(cpu_opcode opcode, cpu_space space, cpu_type type, size_t count) {
    return (cpu_instruction){.opcode = opcode,
                             .space = space,
                             .type = type,
                             .size = (uint8_t)ptx_size_of(type),
                             .count = (uint8_t)count};
}

static cpu_instruction take_access(ptx_translator *t, cpu_opcode opcode) {
    cpu_space space = take_space(t);
    uint8_t flags = take_ordering(t);
    ignore_cache_hints(t);
    size_t count = (size_t)1 << (ptx_take_among(t, "v2 v4") + 1);
    if (ptx_take_modifier(t, "v8")) ptx_refuse(t, "vectors of eight elements");
    cpu_instruction access = access_of(opcode, space, ptx_take_type(t, PTX_ANY_DATA), count);
    access.flags = flags;
    return access;
}

static cpu_space address_space_of(const ptx_symbol *variable) {
    return variable->space == CPU_FRAME ? CPU_LOCAL : variable->space;
}

static void address_variable(ptx_translator *t, cpu_instruction *access, const ptx_term *term,
                             const ptx_symbol *variable) {
    bool by_name = variable->space == CPU_FRAME || variable->space == CPU_PARAMETER;
    if (by_name && access->space != CPU_GENERIC) {
        size_t bytes = (size_t)access->size * access->count;
        if (term->bits > variable->slot.bytes || term->bits + bytes > variable->slot.bytes)
            ptx_malformed(t, "the access is outside parameter '%.*s'", PTX_SHOW(term->name));
        access->space = variable->space;
        access->immediate = (int32_t)(variable->slot.offset + term->bits);
        return;
    }
    if (access->space != CPU_GENERIC && access->space != variable->space)
        ptx_malformed(t, "'%.*s' is in another space than '%.*s' names", PTX_SHOW(term->name),
                      PTX_SHOW(t->statement.spelling));
    access->space = address_space_of(variable);
    access->sources[0] = ptx_read_term(t, term, CPU_U64);
}

/* Sets the access's address from an operand, whose term it returns. */
static const ptx_term *set_address(ptx_translator *t, cpu_instruction *access, size_t index) {
    const ptx_operand *operand = ptx_operand_at(t, index);
    if (operand->shape != PTX_ADDRESS)
        ptx_malformed(t, "operand %zu of '%.*s' must be an address in brackets", index + 1,
                      PTX_SHOW(t->statement.spelling));
    const ptx_term *term = operand->terms;
    const ptx_symbol *symbol = term->kind == PTX_NAME ? ptx_symbol_of(t, term) : NULL;
    bool in_register = symbol && symbol->kind == PTX_REGISTER;
    if (symbol && symbol->kind == PTX_VARIABLE) {
        address_variable(t, access, term, symbol);
    } else if (in_register && !ptx_is_wide(symbol->type)) {
        access->sources[0] =
            PTX_COMPUTE(t, CPU_SHORT_ADDRESS, symbol->value, ptx_word(t, (uint32_t)term->bits));
    } else if (in_register && (int64_t)term->bits == (int32_t)term->bits) {
        access->sources[0] = symbol->value;
        access->immediate = (int32_t)term->bits;
    } else {
        access->sources[0] = ptx_read_term(t, term, CPU_U64);
    }
    return term;
}

static void emit_access(ptx_translator *t, cpu_instruction access, const ptx_term *address) {
    ptx_emit(t, access);
    ptx_note_depot_use(t, address, address->bits);
}

static void lower_load(ptx_translator *t, int variant) {
    (void)variant;
    cpu_instruction load = take_access(t, CPU_LOAD);
    const ptx_term *address = set_address(t, &load, 1);
    t->statement.allows_wider_registers = true;
    const ptx_term *targets = ptx_elements_at(t, 0, load.count);
    cpu_operand plain[CPU_MAX_ELEMENTS];
    for (size_t i = 0; i < load.count; i++) {
        plain[i] = ptx_plain_target(t, &targets[i], load.type);
        load.results[i] = plain[i] ? plain[i] : ptx_new_temporary(t, ptx_is_wide(load.type));
    }
    emit_access(t, load, address);
    for (size_t i = 0; i < load.count; i++)
        if (!plain[i]) ptx_write_term(t, &targets[i], load.type, load.results[i]);
}

static void lower_store(ptx_translator *t, int variant) {
    (void)variant;
    cpu_instruction store = take_access(t, CPU_STORE);
    const ptx_term *address = set_address(t, &store, 0);
    t->statement.allows_wider_registers = true;
    const ptx_term *values = ptx_elements_at(t, 1, store.count);
    for (size_t i = 0; i < store.count; i++)
        store.sources[1 + i] = ptx_read_term(t, &values[i], store.type);
    emit_access(t, store, address);
}

cpu_operand ptx_load_slot(ptx_translator *t, cpu_slot slot, cpu_type type) {
    cpu_instruction load = access_of(CPU_LOAD, CPU_FRAME, type, 1);
    load.immediate = (int32_t)slot.offset;
    return ptx_emit_value(t, ptx_is_wide(type), load);
}

void ptx_store_slot(ptx_translator *t, cpu_slot slot, cpu_type type, cpu_operand value) {
    cpu_instruction store = access_of(CPU_STORE, CPU_FRAME, type, 1);
    store.immediate = (int32_t)slot.offset;
    store.sources[1] = value;
    ptx_emit(t, store);
}

/* The access to the element or the piece that lies `offset` bytes further on. */
static cpu_instruction advanced(ptx_translator *t, cpu_instruction access, size_t offset) {
    if (offset > 0)
        access.sources[0] =
            PTX_COMPUTE(t, CPU_ADD_64, access.sources[0], ptx_constant(t, CPU_U64, offset));
    return access;
}

/* Each element of a vector is an atomic of its own, as on a GPU. */
static void lower_atomic(ptx_translator *t, int has_result) {
    int operation = ptx_require_among(t, "add min max and or xor inc dec exch cas");
    ptx_take_modifier(t, "noftz");
    cpu_instruction atomic = take_access(t, CPU_ATOMIC);
    cpu_type type = atomic.type;
    if (atomic.size < 2 || type == CPU_TF32 || type == CPU_E4M3X2 || type == CPU_E5M2X2)
        ptx_refuse(t, NULL);
    size_t count = atomic.count, first = has_result ? 1 : 0;
    atomic.count = 1;
    atomic.variant = (uint8_t)operation;
    atomic.flags |= CPU_STRONG | CPU_POLLS;
    const ptx_term *address = set_address(t, &atomic, first);
    const ptx_term *values = ptx_elements_at(t, first + 1, count);
    if (operation == CPU_ATOMIC_COMPARE_AND_SWAP) atomic.sources[2] = ptx_read(t, first + 2, type);
    cpu_operand results[CPU_MAX_ELEMENTS];
    for (size_t i = 0; i < count; i++) {
        cpu_instruction element = advanced(t, atomic, i * atomic.size);
        element.sources[1] = ptx_read_term(t, &values[i], type);
        results[i] = ptx_emit_value(t, ptx_is_wide(type), element);
        if (count == 1) ptx_note_depot_use(t, address, address->bits);
    }
    for (size_t i = 0; i < count && has_result; i++)
        ptx_write_term(t, &ptx_elements_at(t, 0, count)[i], type, results[i]);
}

/* Reads the first `wanted` of a copy's bytes, one at a time, and fills the rest with zeros. */
static void copy_partly(ptx_translator *t, cpu_instruction load, cpu_instruction store,
                        size_t bytes, cpu_operand wanted) {
    load.type = store.type = CPU_B8;
    load.size = store.size = load.count = store.count = 1;
    for (uint32_t i = 0; i < bytes; i++) {
        store.sources[1] = load.results[0] = ptx_new_register(t, false);
        ptx_assign(t, load.results[0], PTX_ZERO);
        cpu_operand is_wanted = PTX_COMPUTE(t, CPU_LESS_U32, ptx_word(t, i), wanted);
        size_t branch = t->body.code.count;
        ptx_emit(t,
                 (cpu_instruction){.opcode = CPU_BRANCH, .sources = {is_wanted}, .variant = true});
        ptx_emit(t, advanced(t, load, i));
        t->body.code.items[branch].immediate = (int32_t)t->body.code.count;
        ptx_emit(t, advanced(t, store, i));
    }
}

/* `cp.async` copies at once, so there is never anything to wait for. */
static void lower_copy(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "async");
    if (ptx_take_modifier(t, "commit_group wait_group wait_all")) {
        t->statement.operands_used = t->statement.operand_count;
        return;
    }
    ptx_require_among(t, "shared shared::cta");
    ptx_require_among(t, "global");
    ptx_take_modifier(t, "cg");
    ignore_cache_hints(t);
    uint64_t bytes = ptx_literal_at(t, 2);
    if (bytes != 4 && bytes != 8 && bytes != 16) ptx_malformed(t, "a copy has 4, 8 or 16 bytes");
    cpu_instruction load = access_of(CPU_LOAD, CPU_GLOBAL, CPU_B32, bytes / 4);
    cpu_instruction store = access_of(CPU_STORE, CPU_SHARED, CPU_B32, bytes / 4);
    set_address(t, &store, 0);
    set_address(t, &load, 1);
    const ptx_term *limit = t->statement.operand_count > 3 ? ptx_term_at(t, 3) : NULL;
    if (limit && limit->kind == PTX_NAME && ptx_symbol_of(t, limit)->type == CPU_PRED) {
        copy_partly(t, load, store, bytes, ptx_not(t, ptx_read(t, 3, CPU_PRED)));
    } else if (limit && (limit->kind != PTX_INTEGER || limit->bits != bytes)) {
        copy_partly(t, load, store, bytes, ptx_read(t, 3, CPU_U32));
    } else {
        for (size_t i = 0; i < load.count; i++)
            store.sources[1 + i] = load.results[i] = ptx_new_register(t, false);
        ptx_emit(t, load);
        ptx_emit(t, store);
    }
}

static void lower_convert_address(ptx_translator *t, int variant) {
    (void)variant;
    bool to_space = ptx_take_modifier(t, "to");
    cpu_space space = take_space(t);
    if (space == CPU_GENERIC) ptx_refuse(t, NULL);
    ptx_require_among(t, "u64");
    cpu_operand address = ptx_read(t, 1, CPU_U64);
    if (space != CPU_GLOBAL)
        address = PTX_COMPUTE(t, to_space ? CPU_SUBTRACT_64 : CPU_ADD_64, address,
                              ptx_constant(t, CPU_U64, cpu_space_base(space)));
    ptx_write(t, CPU_U64, address);
}

static void lower_test_space(ptx_translator *t, int variant) {
    (void)variant;
    cpu_space space = take_space(t);
    if (space == CPU_GENERIC) ptx_refuse(t, NULL);
    cpu_operand high = PTX_COMPUTE(t, CPU_HIGH_WORD, ptx_read(t, 1, CPU_U64));
    cpu_operand found = ptx_shift_down(t, high, CPU_SPACE_SHIFT - 32);
    cpu_operand inside = PTX_COMPUTE(t, CPU_EQUAL_32, found, ptx_word(t, space));
    if (space == CPU_GLOBAL) /* Its window contains that of a kernel's parameters. */
        inside = PTX_COMPUTE(t, CPU_OR_32, inside,
                             PTX_COMPUTE(t, CPU_EQUAL_32, found, ptx_word(t, CPU_PARAMETER)));
    ptx_write(t, CPU_PRED, inside);
}

static void ignore_the_rest(ptx_translator *t) {
    t->statement.modifier_count = 0;
    t->statement.operands_used = t->statement.operand_count;
}

/* Every kind and scope of fence is the strongest here. */
static void lower_fence(ptx_translator *t, int variant) {
    (void)variant;
    ignore_the_rest(t);
    ptx_emit(t, (cpu_instruction){.opcode = CPU_FENCE});
}

static void lower_hint(ptx_translator *t, int variant) {
    (void)variant;
    ignore_the_rest(t);
}

const ptx_mnemonics ptx_memory_mnemonics[] = {
    {"ld ldu", .lower = lower_load},
    {"st", .lower = lower_store},
    {"red atom", .lower = lower_atomic},
    {"cp", .lower = lower_copy},
    {"cvta", .lower = lower_convert_address},
    {"isspacep", .lower = lower_test_space},
    {"fence membar", .lower = lower_fence},
    {"prefetch prefetchu applypriority discard createpolicy pmevent setmaxnreg griddepcontrol",
     .lower = lower_hint},
    {0},
};
