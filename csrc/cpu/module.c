#include "cpu/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/memory.h"
#include "cpu/ptx/translate.h"

static gk_status out_of_memory(void) {
    return gk_fail(GK_OUT_OF_MEMORY, "out of memory while loading a module");
}

gk_status cpu_load_module(const char *text, size_t bytes, cpu_module **module) {
    static atomic_uint loaded;
    cpu_module *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return out_of_memory();
    atomic_init(&fresh->references, 1);
    /* Another module's function pointers must not pass for this one's. */
    fresh->code_address = cpu_space_base(CPU_CODE) + ((uint64_t)loaded++ << 24);
    gk_status status = ptx_translate(text, bytes, fresh);
    if (status == GK_OK) {
        *module = fresh;
    } else {
        cpu_drop_module(fresh);
    }
    return status;
}

void cpu_hold_module(cpu_module *module) { module->references++; }

void cpu_drop_module(cpu_module *module) {
    if (--module->references > 0) return;
    for (size_t i = 0; i < module->function_count; i++) free(module->functions[i]->kernel);
    for (size_t i = 0; i < module->variable_count; i++)
        cpu_release(module->variables[i].address, CPU_FOR_VARIABLE);
    cpu_arena_clear(&module->arena);
    free(module);
}

typedef struct {
    const cpu_function **functions;
    size_t count;
    bool *is_listed;
} reach;

static void add(reach *reached, const cpu_function *function) {
    if (!reached->is_listed[function->index]) reached->functions[reached->count++] = function;
    reached->is_listed[function->index] = true;
}

/* An indirect call can reach any function whose address is taken. */
static void find_reach(const cpu_module *module, const cpu_function *entry, reach *reached) {
    bool any_indirect = false;
    add(reached, entry);
    for (size_t i = 0; i < reached->count; i++)
        for (size_t c = 0; c < reached->functions[i]->call_count; c++) {
            const cpu_function *callee = reached->functions[i]->calls[c].callee;
            if (callee) add(reached, callee);
            if (callee || any_indirect) continue;
            any_indirect = true;
            for (size_t f = 0; f < module->function_count; f++) {
                const cpu_function *target = module->functions[f];
                if (target->address_taken && target->code && !target->is_kernel)
                    add(reached, target);
            }
        }
}

typedef struct {
    char text[256];
} short_name;

/* Undoes the mangling of a function that is in no namespace. */
static short_name name_of(const cpu_function *function) {
    char *start = (char *)function->name;
    size_t length = strncmp(start, "_Z", 2) == 0 ? strtoul(start + 2, &start, 10) : 0;
    short_name name;
    bool is_plain = length > 0 && length < sizeof name.text;
    snprintf(name.text, is_plain ? length + 1 : sizeof name.text, "%s",
             is_plain ? start : function->name);
    return name;
}

static gk_status check_support(const cpu_function *entry, const cpu_function *function) {
    const char *name = function->name;
    if (function->refusal)
        return gk_fail(GK_BAD_CODE, "%s needs a GPU: the CPU device does not support %s",
                       name_of(entry).text, function->refusal);
    if (function->code || function->built_in) return GK_OK;
    if (strncmp(name, "cuda", 4) == 0 || strncmp(name, "__cudaCDP", 9) == 0)
        return gk_fail(GK_BAD_CODE,
                       "%s needs a GPU: the CPU device does not support dynamic parallelism ('%s')",
                       name_of(entry).text, name);
    return gk_fail(GK_BAD_CODE, "%s calls '%s', which the module does not define",
                   name_of(entry).text, name_of(function).text);
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static gk_status place_shared(cpu_kernel *kernel, uint32_t window) {
    const cpu_variable *variable = &kernel->module->shared[window];
    if (kernel->shared[window].bytes > 0 || variable->bytes == 0) return GK_OK;
    if (window >= CPU_FIRST_STATIC_WINDOW)
        kernel->static_shared_bytes =
            round_up(kernel->static_shared_bytes, variable->alignment) + variable->bytes;
    if (kernel->static_shared_bytes > CPU_MAX_STATIC_SHARED_BYTES)
        return gk_fail(GK_BAD_CODE, "%s has more than %d bytes of static shared memory",
                       name_of(kernel->function).text, CPU_MAX_STATIC_SHARED_BYTES);
    kernel->shared[window] =
        (cpu_slot){(uint32_t)kernel->dynamic_offset, (uint32_t)variable->bytes};
    kernel->dynamic_offset += round_up(variable->bytes, 16);
    return GK_OK;
}

static gk_status link_kernel(cpu_kernel *kernel, reach *reached) {
    find_reach(kernel->module, kernel->function, reached);
    for (size_t i = 0; i < reached->count; i++) {
        const cpu_function *function = reached->functions[i];
        GK_TRY(check_support(kernel->function, function));
        kernel->uses_workspace |= function->uses_workspace;
        for (size_t w = 0; w < function->shared_window_count; w++)
            GK_TRY(place_shared(kernel, function->shared_windows[w]));
    }
    return GK_OK;
}

static gk_status make_kernel(cpu_module *module, cpu_function *function) {
    cpu_kernel *kernel = calloc(1, sizeof *kernel + module->shared_count * sizeof *kernel->shared);
    reach reached = {calloc(module->function_count, sizeof(void *)), 0,
                     calloc(module->function_count, sizeof(bool))};
    gk_status status = kernel && reached.functions && reached.is_listed ? GK_OK : out_of_memory();
    if (status == GK_OK) {
        kernel->module = module;
        kernel->function = function;
        status = link_kernel(kernel, &reached);
    }
    cpu_kernel *none = NULL; /* unless another thread was quicker */
    if (status != GK_OK || !atomic_compare_exchange_strong(&function->kernel, &none, kernel))
        free(kernel);
    free(reached.functions);
    free(reached.is_listed);
    return status;
}

gk_status cpu_find_kernel(cpu_module *module, const char *symbol, const cpu_kernel **kernel) {
    for (size_t i = 0; i < module->function_count; i++) {
        cpu_function *function = module->functions[i];
        if (!function->is_kernel || !function->code || strcmp(function->name, symbol) != 0)
            continue;
        if (!function->kernel) GK_TRY(make_kernel(module, function));
        *kernel = function->kernel;
        return GK_OK;
    }
    return gk_fail(GK_BAD_CODE, "the module has no kernel '%s'", symbol);
}
