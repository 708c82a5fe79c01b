#include "cpu/run/fault.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How far from an argument an address in no allocation is still taken for an overrun of it. */
#define NEARBY_BYTES ((uint64_t)64 << 20)
#define NULL_PAGE_BYTES ((uint64_t)1 << 20)

static void add_frames(gk_fault_site *site, const cpu_module *module, uint32_t location) {
    for (; location; location = module->locations[location].inlined_at) {
        /* The outermost frames are the likeliest to be the user's, so the middle ones give way. */
        if (site->frame_count == GK_FAULT_FRAMES) {
            const int kept = GK_FAULT_FRAMES / 2;
            memmove(&site->frames[kept], &site->frames[kept + 1],
                    (size_t)(--site->frame_count - kept) * sizeof *site->frames);
        }
        site->frames[site->frame_count].file = module->locations[location].file;
        site->frames[site->frame_count++].line = module->locations[location].line;
    }
}

static gk_fault_site *add_site(const cpu_grid *grid, const cpu_rival *where) {
    gk_fault *fault = grid->launch->fault;
    gk_fault_site *site = &fault->sites[fault->site_count++];
    cpu_unravel(where->block, grid->launch->configuration.grid, site->block);
    cpu_unravel(where->thread, grid->launch->configuration.block, site->thread);
    site->frame_count = 0;
    add_frames(site, grid->kernel->module, where->location);
    return site;
}

bool cpu_fault(const cpu_warp *warp, uint32_t lane, const cpu_rival *rival, const char *format,
               ...) {
    cpu_grid *grid = warp->worker->grid;
    char problem[sizeof grid->message - 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&grid->lock);
    if (warp->block->number < grid->block_limit) {
        grid->block_limit = warp->block->number;
        grid->status = GK_FAULT;
        snprintf(grid->message, sizeof grid->message, "%.250s %s", grid->launch->name, problem);
        const cpu_path *path = warp->paths;
        while (!(path->lanes >> lane & 1)) path++;
        grid->launch->fault->site_count = 0;
        gk_fault_site *site =
            add_site(grid, &(cpu_rival){warp->block->number, warp->index * GK_WARP_SIZE + lane,
                                        path->next->location});
        for (const cpu_frame *frame = path->frame; frame->call; frame = frame->parent)
            add_frames(site, grid->kernel->module, frame->call->location);
        if (rival) add_site(grid, rival);
    }
    pthread_mutex_unlock(&grid->lock);
    return false;
}

bool cpu_abort(cpu_grid *grid, gk_status status, const char *reason) {
    pthread_mutex_lock(&grid->lock);
    grid->block_limit = 0;
    if (grid->status != GK_INTERRUPTED) {
        grid->status = status;
        grid->launch->fault->site_count = 0;
        snprintf(grid->message, sizeof grid->message, "%.250s %s", grid->launch->name, reason);
    }
    pthread_mutex_unlock(&grid->lock);
    return false;
}

/* The thing that an address lies in or near. */
typedef struct {
    char name[200]; /* empty if there is none */
    uint64_t start, bytes;
    const gk_region *region;
    bool released;
} object;

/* A mangled variable's name ends with its own, after that one's length. */
static void name_variable(object *found, const char *kind, const char *symbol) {
    const char *own = symbol;
    int length = (int)strlen(symbol);
    for (const char *at = symbol; strncmp(symbol, "_Z", 2) == 0 && *at;) {
        char *after;
        size_t stated = *at >= '1' && *at <= '9' ? strtoul(at, &after, 10) : 0;
        if (stated == 0 || stated > strlen(after)) {
            at++;
            continue;
        }
        own = after;
        length = (int)stated;
        at = after + stated;
    }
    snprintf(found->name, sizeof found->name, "%s '%.*s'", kind, length < 128 ? length : 128, own);
}

static uint64_t distance_to(const gk_region *region, uint64_t address) {
    if (address < region->address) return 2 * (region->address - address) + 1; /* ties go to ends */
    uint64_t offset = address - region->address;
    return offset < region->bytes ? 0 : 2 * (offset - region->bytes + 1);
}

/* In a guarded allocation, what a kernel overruns is a row, unless its argument ends first. */
static void narrow_to_row(object *found, const cpu_allocation *allocation, uint64_t address) {
    uint64_t row = cpu_nearest_row(allocation, address);
    if (row < found->start || row + allocation->row_bytes > found->start + found->bytes) return;
    object whole = *found;
    snprintf(found->name, sizeof found->name, "a row of %.190s", whole.name);
    found->start = row;
    found->bytes = allocation->row_bytes;
}

static object find_global_object(const gk_launch *launch, uint64_t address) {
    const cpu_allocation *allocation = cpu_find_allocation(address);
    object found = {0};
    uint64_t nearest = allocation ? UINT64_MAX : 2 * NEARBY_BYTES;
    for (size_t i = 0; i < launch->region_count; i++) {
        const gk_region *region = &launch->regions[i];
        if (!region->dtype || region->address == 0 || distance_to(region, address) >= nearest ||
            (allocation && !cpu_allocation_holds(allocation, region->address, region->bytes)))
            continue;
        nearest = distance_to(region, address);
        found = (object){.start = region->address, .bytes = region->bytes, .region = region};
        snprintf(found.name, sizeof found.name, "argument '%s'", region->name);
    }
    if (allocation && !found.region) {
        found = (object){.start = allocation->address, .bytes = allocation->bytes};
        snprintf(found.name, sizeof found.name, "%s",
                 allocation->purpose == CPU_FOR_KERNEL ? "a block from malloc" : "an allocation");
        if (allocation->purpose == CPU_FOR_VARIABLE)
            name_variable(&found, "variable", allocation->name);
    }
    if (allocation && allocation->gap_bytes) narrow_to_row(&found, allocation, address);
    found.released = allocation && allocation->released;
    return found;
}

/* `address` becomes relative to its space. */
static object find_object(const cpu_warp *warp, cpu_space space, uint64_t *address) {
    const cpu_grid *grid = warp->worker->grid;
    space = cpu_settle_space(space, address);
    if (space == CPU_GLOBAL || space == CPU_CONSTANT)
        return find_global_object(grid->launch, *address);
    cpu_span span = cpu_private_span(warp, space, *address);
    object found = {.start = span.start, .bytes = span.bytes};
    uint64_t window = *address >> CPU_WINDOW_SHIFT;
    if (!span.host) return found;
    if (space == CPU_SHARED && window >= CPU_FIRST_STATIC_WINDOW) {
        name_variable(&found, "shared variable", grid->kernel->module->shared[window].name);
    } else {
        snprintf(found.name, sizeof found.name, "%s",
                 space == CPU_PARAMETER         ? "the kernel's parameters"
                 : space != CPU_SHARED          ? "a local variable"
                 : window == CPU_DYNAMIC_WINDOW ? "dynamic shared memory"
                                                : "reserved shared memory");
    }
    return found;
}

static cpu_phrase describe(const object *found, uint64_t address) {
    cpu_phrase phrase;
    int64_t offset = (int64_t)(address - found->start);
    if (found->region && found->region->element_bytes > 0) {
        int64_t size = (int64_t)found->region->element_bytes;
        snprintf(phrase.text, sizeof phrase.text, "%s (%.128s[%" PRIu64 "], element %" PRId64 ")",
                 found->name, found->region->dtype, found->bytes / (uint64_t)size,
                 offset / size - (offset % size < 0));
    } else {
        snprintf(phrase.text, sizeof phrase.text, "%s (%" PRIu64 " bytes, offset %" PRId64 ")",
                 found->name, found->bytes, offset);
    }
    return phrase;
}

cpu_phrase cpu_describe_target(const cpu_warp *warp, const cpu_access *access) {
    uint64_t address = access->address;
    object found = find_object(warp, access->space, &address);
    return describe(&found, address);
}

cpu_phrase cpu_describe_action(const cpu_access *access) {
    static const char *const verbs[] = {
        [CPU_READS] = "read", [CPU_WRITES] = "wrote", [CPU_UPDATES] = "atomically updated"};
    cpu_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s %zu byte%s", verbs[access->action], access->bytes,
             access->bytes == 1 ? "" : "s");
    return phrase;
}

static bool stray_access(const cpu_warp *warp, const cpu_access *access, const char *action) {
    uint64_t address = access->address;
    cpu_space space = cpu_settle_space(access->space, &address);
    if (access->address < NULL_PAGE_BYTES && space == CPU_GLOBAL)
        return cpu_fault(warp, access->lane, NULL,
                         "%s through a null pointer (address %#" PRIx64 ")", action, address);
    const char *place = space == CPU_SHARED  ? "shared variable"
                        : space == CPU_LOCAL ? "live local variable"
                                             : "allocation";
    return cpu_fault(warp, access->lane, NULL, "%s at address %#" PRIx64 ", which is in no %s",
                     action, access->address, place);
}

/* How an access relates to an object that it should be inside, or NULL if it is. */
static const char *overrun(const object *found, uint64_t address, size_t bytes) {
    if (address < found->start)
        return address + bytes == found->start ? "just before the start of" : "before the start of";
    uint64_t offset = address - found->start;
    if (offset >= found->bytes)
        return offset == found->bytes ? "just past the end of" : "past the end of";
    return offset + bytes > found->bytes ? "across the end of" : NULL;
}

/* Whether the instruction is a load, and straight-line code then stores to the same address. */
static bool starts_update(const cpu_instruction *load) {
    if (load->opcode != CPU_LOAD) return false;
    for (const cpu_instruction *next = load; next->opcode < CPU_JUMP; next++) {
        if (next->opcode == CPU_STORE && next->sources[0] == load->sources[0] &&
            next->immediate == load->immediate && next->space == load->space)
            return next->size * next->count == load->size * load->count;
        for (size_t i = 0; i < CPU_MAX_ELEMENTS; i++)
            if (cpu_is_register(next->results[i]) && next->results[i] == load->sources[0])
                return false;
    }
    return false;
}

bool cpu_bad_access(const cpu_warp *warp, const cpu_access *access) {
    /* To its author, `x[i] *= a` is a write. */
    cpu_access meant = *access;
    if (starts_update(warp->paths[0].next)) meant.action = CPU_WRITES;
    cpu_phrase action = cpu_describe_action(&meant);
    uint64_t address = access->address;
    object found = find_object(warp, access->space, &address);
    if (!found.name[0]) return stray_access(warp, access, action.text);
    cpu_phrase target = describe(&found, address);
    const char *relation = overrun(&found, address, access->bytes);
    if (found.released)
        return cpu_fault(warp, access->lane, NULL, "%s of %s after it was freed", action.text,
                         target.text);
    if (relation)
        return cpu_fault(warp, access->lane, NULL, "%s %s %s", action.text, relation, target.text);
    if (address % access->bytes != 0)
        return cpu_fault(warp, access->lane, NULL,
                         "%s at a misaligned address in %s: it must be a multiple of %zu",
                         action.text, target.text, access->bytes);
    return cpu_fault(warp, access->lane, NULL, "%s of %s, which is read-only", action.text,
                     target.text);
}
