/* Reads of memory that nothing has written. */
#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"

static bool *shared_flags(const cpu_warp *warp, const char *memory) {
    return warp->block->order->written + (memory - warp->block->shared);
}

void cpu_note_written(const cpu_warp *warp, const cpu_access *access, const cpu_area *area) {
    if (area->space == CPU_SHARED) {
        memset(shared_flags(warp, cpu_host_address(area, access)), true, access->bytes);
    } else if (area->allocation) {
        cpu_mark_written(area->allocation, access->address, access->bytes);
    }
}

static bool any_written(const cpu_warp *warp, const cpu_area *area, const char *memory,
                        size_t bytes) {
    if (area->space == CPU_SHARED) return memchr(shared_flags(warp, memory), true, bytes) != NULL;
    for (size_t i = 0; i < bytes; i++)
        if (cpu_is_written(area->allocation, (uintptr_t)(memory + i))) return true;
    return false;
}

/* Padding is only ever copied, is never loaded as a floating-point number, and follows a field
 * within one unit of the struct's alignment. Only a struct with 16-byte loads can have more than
 * 16 of that. */
static bool may_be_padding(const cpu_warp *warp, const cpu_access *access, const cpu_area *area,
                           uint32_t element) {
    const cpu_instruction *load = warp->paths[0].next;
    if (load->consumed >> element & 1 || load->type >= CPU_F32) return false;
    uint64_t preceding = access->address % (load->size * load->count < 16 ? 16 : 64);
    if (preceding > access->address - area->span.start)
        preceding = access->address - area->span.start;
    return any_written(warp, area, cpu_host_address(area, access) - preceding, preceding);
}

/* CUB's merge sort, for one, reads ahead in its scratch space and then discards what it got. */
static bool is_in_cub(const cpu_warp *warp) {
    const cpu_module *module = warp->worker->grid->kernel->module;
    return strstr(module->locations[warp->paths[0].next->location].file, "/cub/block/") != NULL;
}

bool cpu_check_written(const cpu_warp *warp, const cpu_access *access, const cpu_area *area,
                       uint32_t element) {
    const cpu_instruction *instruction = warp->paths[0].next;
    if (area->space == CPU_GLOBAL && !area->allocation) return true;
    /* One written byte is enough: the element may be a bit field, or a small field with padding. */
    if (any_written(warp, area, cpu_host_address(area, access), access->bytes)) return true;
    bool is_excused = access->action == CPU_UPDATES
                          ? instruction->variant == CPU_ATOMIC_EXCHANGE
                          : !instruction->used || may_be_padding(warp, access, area, element);
    if (is_excused || (area->space == CPU_SHARED && is_in_cub(warp))) return true;
    return cpu_fault(warp, access->lane, NULL, "%s of unwritten memory in %s",
                     cpu_describe_action(access).text, cpu_describe_target(warp, access).text);
}
