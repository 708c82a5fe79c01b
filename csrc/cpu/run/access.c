#include "cpu/run/access.h"

#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"

static cpu_span shared_span(const cpu_warp *warp, uint64_t window) {
    const cpu_grid *grid = warp->worker->grid;
    const cpu_kernel *kernel = grid->kernel;
    cpu_slot slot = {0};
    if (window == CPU_DYNAMIC_WINDOW) {
        slot = (cpu_slot){(uint32_t)kernel->dynamic_offset,
                          (uint32_t)grid->launch->configuration.shared_bytes};
    } else if (window >= kernel->module->shared_count ||
               (slot = kernel->shared[window]).bytes == 0) {
        return (cpu_span){0};
    }
    return (cpu_span){cpu_window_address(window), slot.bytes, warp->block->shared + slot.offset, 0};
}

static cpu_span local_span(const cpu_frame *frame, uint64_t window) {
    while (frame && window < frame->first_window) frame = frame->parent;
    if (!frame || window - frame->first_window >= frame->function->object_count)
        return (cpu_span){0};
    const cpu_local_object *object = &frame->function->objects[window - frame->first_window];
    return (cpu_span){cpu_window_address(window) + object->skipped, object->slot.bytes,
                      frame->local + object->slot.offset, frame->function->local_bytes};
}

static inline cpu_span private_span(const cpu_warp *warp, cpu_space space, uint64_t address) {
    const cpu_frame *frame = warp->paths[0].frame;
    const cpu_grid *grid = warp->worker->grid;
    switch (space) {
    case CPU_SHARED: return shared_span(warp, address >> CPU_WINDOW_SHIFT);
    case CPU_LOCAL: return local_span(frame, address >> CPU_WINDOW_SHIFT);
    case CPU_PARAMETER:
        return (cpu_span){0, grid->kernel->function->parameter_bytes, grid->parameters, 0};
    default:
        return (cpu_span){0, frame->function->local_bytes, frame->local,
                          frame->function->local_bytes};
    }
}

cpu_span cpu_private_span(const cpu_warp *warp, cpu_space space, uint64_t address) {
    return private_span(warp, space, address);
}

static cpu_span host_span(uint64_t address, uint64_t bytes) {
    return (cpu_span){address, bytes, (char *)(uintptr_t)address, 0};
}

/* An allocation that holds arguments is open only inside them, unless a raw pointer or a variable's
 * name also leads there. Other memory is open only inside arguments. */
static bool discover(const cpu_grid *grid, uint64_t address, size_t bytes, cpu_area *area) {
    cpu_allocation *allocation = cpu_find_allocation(address);
    if (allocation && allocation->released) return false;
    *area = (cpu_area){.is_guarded = allocation && allocation->gap_bytes, .allocation = allocation};
    bool confined = !allocation, opened = allocation && allocation->purpose == CPU_FOR_VARIABLE;
    for (size_t i = 0; i < grid->launch->region_count; i++) {
        const gk_region *region = &grid->launch->regions[i];
        size_t extent = region->dtype ? region->bytes : 0;
        if (allocation && !cpu_allocation_holds(allocation, region->address, extent)) continue;
        confined = true;
        opened |= allocation && !region->dtype;
        cpu_span span = host_span(region->address, extent);
        if (cpu_span_holds(&span, address, bytes)) area->span = span;
    }
    if (allocation && (opened || !confined))
        area->span = host_span(allocation->address, allocation->bytes);
    /* Without the sanitizer, nothing tracks which bytes this launch writes. */
    if (allocation && !grid->sanitizer) allocation->all_written = true;
    return cpu_span_holds(&area->span, address, bytes);
}

static const cpu_area *search_global(cpu_worker *worker, uint8_t *hint, uint64_t address,
                                     size_t bytes) {
    size_t index = 0;
    while (index < worker->known_count &&
           !cpu_span_holds(&worker->known[index].span, address, bytes))
        index++;
    if (index == worker->known_count) {
        cpu_area found;
        if (!discover(worker->grid, address, bytes, &found)) return NULL;
        index = worker->known_count < CPU_KNOWN_AREAS ? worker->known_count++
                                                      : worker->next_forgotten++ % CPU_KNOWN_AREAS;
        worker->known[index] = found;
    }
    *hint = (uint8_t)index;
    return &worker->known[index];
}

static inline const cpu_area *find_global(cpu_warp *warp, uint64_t address, size_t bytes) {
    cpu_worker *worker = warp->worker;
    uint8_t *hint = &worker->hints[(uintptr_t)warp->paths[0].next / sizeof(cpu_instruction) %
                                   sizeof worker->hints];
    const cpu_area *likely = &worker->known[*hint];
    return cpu_span_holds(&likely->span, address, bytes)
               ? likely
               : search_global(worker, hint, address, bytes);
}

void cpu_forget_released(cpu_worker *worker) {
    if (!cpu_anything_released(&worker->reader)) return;
    memset(worker->known, 0, worker->known_count * sizeof *worker->known);
    worker->known_count = 0;
}

/* The part of a guarded area that is in the row nearest to an address. */
static cpu_span row_span(const cpu_area *area, uint64_t address) {
    uint64_t start = cpu_nearest_row(area->allocation, address);
    uint64_t end = start + area->allocation->row_bytes;
    if (start < area->span.start) start = area->span.start;
    if (end > area->span.start + area->span.bytes) end = area->span.start + area->span.bytes;
    return host_span(start, end > start ? end - start : 0);
}

static inline __attribute__((always_inline)) bool locate(cpu_warp *warp, const cpu_access *access,
                                                         cpu_area *area) {
    uint64_t address = access->address;
    cpu_space space = cpu_settle_space(access->space, &address);
    if (space == CPU_GLOBAL || space == CPU_CONSTANT) {
        const cpu_area *found = find_global(warp, address, access->bytes);
        if (!found) return false;
        *area = *found;
        if (__builtin_expect(found->is_guarded, false)) {
            area->span = row_span(found, address);
            if (!cpu_span_holds(&area->span, address, access->bytes)) return false;
        }
    } else {
        *area = (cpu_area){.span = private_span(warp, space, address)};
        if (!cpu_span_holds(&area->span, address, access->bytes)) return false;
    }
    area->space = space;
    area->span.start += access->address - address;
    return (address & (access->bytes - 1)) == 0 &&
           (access->action == CPU_READS || (space != CPU_CONSTANT && space != CPU_PARAMETER));
}

bool cpu_locate(cpu_warp *warp, const cpu_access *access, cpu_area *area) {
    if (locate(warp, access, area)) return true;
    cpu_bad_access(warp, access);
    return false;
}

void cpu_note_poll(cpu_warp *warp, uint64_t address, bool changed_memory) {
    warp->polled = true;
    warp->spinning = false;
    if (changed_memory) {
        warp->poll_count = 0;
        return;
    }
    for (uint32_t i = 0; i < warp->poll_count && i < CPU_REMEMBERED_POLLS; i++)
        warp->spinning |= warp->polls[i] == address;
    warp->polls[warp->poll_count++ % CPU_REMEMBERED_POLLS] = address;
    if (warp->paths[0].next->space == CPU_SHARED) return;
    if (!warp->watching) {
        warp->watching = true;
        warp->watched = address;
    } else if (address == warp->watched && !warp->spinning &&
               warp->poll_count > CPU_REMEMBERED_POLLS) {
        warp->fuel = 0; /* It has gone round more addresses than are remembered. */
    }
}

static cpu_transfer transfer_for(const cpu_warp *warp, const cpu_instruction *instruction,
                                 uint32_t count) {
    const cpu_lane_loops *loops = warp->worker->loops;
    return (instruction->opcode == CPU_STORE
                ? loops->store
                : loops->load)[cpu_first(instruction->size)][cpu_first(count)];
}

static bool move_element(cpu_warp *warp, const cpu_access *access, uint32_t element,
                         void *const row[]) {
    cpu_area area;
    if (!cpu_locate(warp, access, &area)) return false;
    bool is_sanitized = cpu_is_sanitized(warp, &area);
    if (is_sanitized && access->action == CPU_READS &&
        !cpu_check_written(warp, access, &area, element))
        return false;
    char before[sizeof(uint64_t)];
    const char *memory = cpu_host_address(&area, access);
    if (is_sanitized) memcpy(before, memory, access->bytes);
    const void *zeros = warp->worker->constants;
    transfer_for(warp, warp->paths[0].next, 1)(&area.span, zeros, access->address, row,
                                               1U << access->lane);
    return !is_sanitized ||
           cpu_check_order(warp, access, &area, memcmp(before, memory, access->bytes) != 0);
}

/* The compiler loads three aligned floats as a vector of four. The elements that nothing uses are
 * not the program's accesses, so they may lie outside an array, or race. */
static uint32_t meant_elements(const cpu_instruction *instruction) {
    return instruction->used ? instruction->used : (1U << instruction->count) - 1;
}

static bool move_by_elements(cpu_warp *warp, const cpu_access *whole, void *const rows[]) {
    const cpu_instruction *instruction = warp->paths[0].next;
    cpu_access part = *whole;
    part.bytes = instruction->size;
    CPU_FOR_EACH (element, meant_elements(instruction)) {
        part.address = whole->address + element * part.bytes;
        if (!move_element(warp, &part, element, &rows[element])) return false;
    }
    return true;
}

bool cpu_load_or_store(cpu_warp *warp) {
    const cpu_path *path = warp->paths;
    const cpu_instruction *instruction = path->next;
    bool stores = instruction->opcode == CPU_STORE;
    const uint64_t *addresses = cpu_row(warp, path, instruction->sources[0]);
    const uint64_t offset = (uint64_t)instruction->immediate;
    const cpu_operand *operands = stores ? instruction->sources + 1 : instruction->results;
    void *rows[CPU_MAX_ELEMENTS];
    for (size_t i = 0; i < instruction->count; i++) rows[i] = cpu_row(warp, path, operands[i]);
    if (instruction->flags & CPU_POLLS) {
        cpu_note_poll(warp, addresses[cpu_first(path->lanes)] + offset, stores);
        if (instruction->flags & CPU_RELEASES) cpu_fence(warp);
        atomic_thread_fence(memory_order_release);
    }

    /* One turn of this loop does all the lanes up to the first that is in another area. */
    for (cpu_lane_mask lanes = path->lanes; lanes;) {
        uint32_t lane = cpu_first(lanes);
        cpu_access access = {addresses[lane] + offset,
                             (size_t)instruction->size * instruction->count, instruction->space,
                             stores ? CPU_WRITES : CPU_READS, lane};
        cpu_area area;
        bool is_valid = locate(warp, &access, &area);
        if (is_valid && !cpu_is_sanitized(warp, &area)) {
            lanes = transfer_for(warp, instruction, instruction->count)(&area.span, addresses,
                                                                        offset, rows, lanes);
            continue;
        }
        bool is_widened = meant_elements(instruction) != (1U << instruction->count) - 1;
        if (!is_valid && !(is_widened && (access.address & (access.bytes - 1)) == 0))
            return cpu_bad_access(warp, &access);
        if (!move_by_elements(warp, &access, rows)) return false;
        lanes &= lanes - 1;
    }
    if (instruction->flags & CPU_POLLS) atomic_thread_fence(memory_order_acquire);
    return true;
}
