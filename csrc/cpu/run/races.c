/* Two accesses to one byte race if one writes, they are not both strong (atomic or volatile), and
 * neither is ordered before the other.
 *
 * Order through barriers and warp collectives is tracked exactly. Order through memory is not, as
 * that would take a clock for every pair of threads. Instead, a write is *published* by a later
 * fence in its warp, or in its block after a barrier, and a thread that reads a strong write
 * *acquires* everything published before that write. This grants every order that really exists and
 * a few that do not, so it can miss a race but does not invent one. */
#include <stdlib.h>
#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"
#include "cpu/table.h"

#define WORD_BYTES 4
#define PAGE_WORDS 256
#define PAGE_BYTES ((uintptr_t)WORD_BYTES * PAGE_WORDS)
/* After so many bytes of records, the system is asked whether there is room for more. */
#define CAUTIOUS_BYTES ((size_t)64 << 20)

typedef struct {
    uint64_t time : 48;
    uint64_t thread : 10;
    uint64_t bytes : 4; /* a mask within the word; 0 if the record is empty */
    uint64_t strong : 1;
    /* A plain read cannot go wrong by it. It is a value on which several writers agree, an atomic
     * that changed nothing, or a compare-and-swap, a minimum or a maximum, for which such a read is
     * only a first guess. */
    uint64_t harmless : 1;
    uint32_t block, location;
} record;

/* Two reads by different threads suffice: a writer can be only one of them. */
typedef struct {
    record write, strong_write, reads[2];
} word_history;

/* What was written before these times is published. */
typedef struct {
    cpu_time by_block, by_warp[CPU_MAX_THREADS_PER_BLOCK / GK_WARP_SIZE];
} publication;

struct cpu_sanitizer {
    cpu_time now;
    cpu_arena arena;
    cpu_table table; /* pages of histories by host address, and publications by block */
    size_t unchecked_bytes;
    uintptr_t last_page_number;
    word_history *last_page;
};

#define PAGE_KEY CPU_TEXT("")
#define PUBLICATION_KEY CPU_TEXT("p")

cpu_sanitizer *cpu_make_sanitizer(void) { return calloc(1, sizeof(cpu_sanitizer)); }

void cpu_free_sanitizer(cpu_sanitizer *sanitizer) {
    if (!sanitizer) return;
    cpu_table_clear(&sanitizer->table);
    cpu_arena_clear(&sanitizer->arena);
    free(sanitizer);
}

bool cpu_prepare_sanitizing(cpu_block *block, size_t shared_bytes) {
    cpu_worker *worker = block->warps[0].worker;
    if (!(block->order = cpu_worker_take(worker, sizeof *block->order + shared_bytes)))
        return false;
    block->order->shared_bytes = shared_bytes;
    for (uint32_t i = 0; i < worker->grid->warp_count; i++)
        if (!(block->warps[i].order = cpu_worker_take(worker, sizeof(struct cpu_warp_order))))
            return false;
    return true;
}

/* The other times can stay: they are earlier than anything this block will do. */
void cpu_start_sanitizing(cpu_block *block) {
    const cpu_grid *grid = block->warps[0].worker->grid;
    block->order->acquired = 0;
    memset(block->order->written, false, block->order->shared_bytes);
    cpu_slot reserved = grid->kernel->shared[CPU_RESERVED_WINDOW];
    memset(block->order->written + reserved.offset, true, reserved.bytes);
    for (uint32_t i = 0; i < grid->warp_count; i++)
        memset(block->warps[i].order->acquired, 0, sizeof block->warps[i].order->acquired);
}

static bool has_room(cpu_sanitizer *sanitizer, size_t bytes) {
    if ((sanitizer->unchecked_bytes += bytes) < CAUTIOUS_BYTES) return true;
    size_t free_bytes, total_bytes;
    cpu_memory_info(&free_bytes, &total_bytes);
    sanitizer->unchecked_bytes = 0;
    return free_bytes > 4 * CAUTIOUS_BYTES;
}

/* NULL after a failure. */
static void *find_or_add(cpu_grid *grid, cpu_text kind, uint64_t number, size_t bytes) {
    cpu_sanitizer *sanitizer = grid->sanitizer;
    cpu_entry *entry = cpu_table_enter(&sanitizer->table, kind, number);
    if (entry && !entry->pointer && has_room(sanitizer, bytes))
        entry->pointer = cpu_arena_take(&sanitizer->arena, bytes, 1);
    if (entry && entry->pointer) return entry->pointer;
    cpu_abort(grid, GK_OUT_OF_MEMORY,
              "touches too much memory to be sanitized, which takes 16 bytes for each: use smaller "
              "arrays");
    return NULL;
}

static word_history *history_of(cpu_grid *grid, uintptr_t address) {
    cpu_sanitizer *sanitizer = grid->sanitizer;
    if (!sanitizer->last_page || sanitizer->last_page_number != address / PAGE_BYTES) {
        sanitizer->last_page_number = address / PAGE_BYTES;
        sanitizer->last_page =
            find_or_add(grid, PAGE_KEY, address / PAGE_BYTES, PAGE_WORDS * sizeof(word_history));
    }
    return sanitizer->last_page ? &sanitizer->last_page[address % PAGE_BYTES / WORD_BYTES] : NULL;
}

void cpu_forget_accesses(cpu_sanitizer *sanitizer, gk_address address, size_t bytes) {
    for (uintptr_t at = address, end = address + bytes, stop; at < end; at = stop) {
        stop = (at / PAGE_BYTES + 1) * PAGE_BYTES;
        if (stop > end) stop = end;
        const cpu_entry *page = cpu_table_find(&sanitizer->table, PAGE_KEY, at / PAGE_BYTES);
        if (page && page->pointer)
            memset((word_history *)page->pointer + at % PAGE_BYTES / WORD_BYTES, 0,
                   (stop - at + WORD_BYTES - 1) / WORD_BYTES * sizeof(word_history));
    }
}

static void raise_to(cpu_time *time, cpu_time other) {
    if (other > *time) *time = other;
}

void cpu_fence(cpu_warp *warp) {
    atomic_thread_fence(memory_order_seq_cst);
    if (!warp->order) return;
    cpu_grid *grid = warp->worker->grid;
    publication *published =
        find_or_add(grid, PUBLICATION_KEY, (uint32_t)warp->block->number, sizeof *published);
    if (!published) return;
    published->by_block = warp->block->order->barrier;
    published->by_warp[warp->index] = ++grid->sanitizer->now;
}

void cpu_order_lanes(cpu_warp *warp, const uint32_t *members, cpu_lane_mask lanes) {
    struct cpu_warp_order *order = warp->order;
    cpu_time now = ++warp->worker->grid->sanitizer->now;
    for (cpu_lane_mask left = lanes, group; left; left &= ~group) {
        /* Lanes that have exited count as having arrived. */
        cpu_lane_mask named = members[cpu_first(left)] | (left & (0 - left));
        cpu_time met[GK_WARP_SIZE] = {0}, acquired = 0;
        group = named & lanes;
        CPU_FOR_EACH (lane, group) {
            raise_to(&acquired, order->acquired[lane]);
            CPU_FOR_EACH (other, ~named) raise_to(&met[other], order->met[lane][other]);
        }
        CPU_FOR_EACH (lane, named) met[lane] = now;
        CPU_FOR_EACH (lane, group) {
            order->acquired[lane] = acquired;
            memcpy(order->met[lane], met, sizeof met);
        }
    }
}

/* A barrier for part of a block counts as a fence by those who arrive, and a signal to those who
 * wait. */
void cpu_order_warps(cpu_block *block, uint32_t warps, bool is_whole_block) {
    cpu_time now = ++block->warps[0].worker->grid->sanitizer->now;
    if (is_whole_block) block->order->barrier = now;
    CPU_FOR_EACH (index, warps) {
        cpu_time *acquired = block->warps[index].order->acquired;
        for (size_t lane = 0; lane < GK_WARP_SIZE; lane++) {
            if (is_whole_block) raise_to(&block->order->acquired, acquired[lane]);
            if (!is_whole_block) acquired[lane] = now;
        }
    }
}

/* The access being checked. */
typedef struct {
    cpu_warp *warp;
    const cpu_access *access;
    record own;
    bool is_shared, writes, changed;
} checking;

static bool is_published(const cpu_sanitizer *sanitizer, const record *write) {
    const cpu_entry *entry = cpu_table_find(&sanitizer->table, PUBLICATION_KEY, write->block);
    const publication *published = entry ? entry->pointer : NULL;
    return published && (write->time < published->by_block ||
                         write->time < published->by_warp[write->thread / GK_WARP_SIZE]);
}

static bool overlaps(const checking *check, const record *earlier) {
    /* Shared memory's records may be left from a block that used the same storage. */
    return earlier->bytes & check->own.bytes &&
           (!check->is_shared || earlier->block == check->own.block);
}

/* Only a plain write needs a fence: the rest are complete when their thread goes on. */
static bool is_concurrent(const checking *check, const record *earlier, bool needs_fence) {
    if (!overlaps(check, earlier)) return false;
    const cpu_warp *warp = check->warp;
    uint32_t lane = check->access->lane;
    if (earlier->block == check->own.block) {
        if (earlier->thread == check->own.thread || earlier->time < warp->block->order->barrier)
            return false;
        if (earlier->thread / GK_WARP_SIZE == warp->index &&
            earlier->time < warp->order->met[lane][earlier->thread % GK_WARP_SIZE])
            return false;
    }
    if (earlier->time >= warp->order->acquired[lane] &&
        earlier->time >= warp->block->order->acquired)
        return true;
    return needs_fence && !is_published(warp->worker->grid->sanitizer, earlier);
}

static bool report(const checking *check, const record *earlier, const char *verb) {
    const char *remedy = "between blocks, that takes grid.sync(), or __threadfence() and an atomic";
    if (earlier->block == check->own.block)
        remedy = earlier->thread / GK_WARP_SIZE == check->warp->index
                     ? "within a warp, that takes __syncwarp() or __syncthreads()"
                     : "between warps, that takes __syncthreads()";
    cpu_rival rival = {earlier->block, earlier->thread, earlier->location};
    return cpu_fault(check->warp, check->access->lane, &rival,
                     "has a race in %s memory: it %s of %s that another thread %s, and nothing "
                     "orders the two (%s)",
                     check->is_shared ? "shared" : "global",
                     cpu_describe_action(check->access).text,
                     cpu_describe_target(check->warp, check->access).text, verb, remedy);
}

static bool is_same_thread(const record *a, const record *b) {
    return a->block == b->block && a->thread == b->thread;
}

/* Keeps the bytes of the record that it replaces, if that is of the same stretch of the same
 * thread. */
static void store_record(record *slot, record own) {
    if (is_same_thread(slot, &own) && slot->time == own.time && slot->strong == own.strong)
        own.bytes |= slot->bytes;
    *slot = own;
}

static bool check_read(const checking *check, word_history *history) {
    if (!history->write.harmless && is_concurrent(check, &history->write, true))
        return report(check, &history->write, "wrote");
    if (!check->own.strong && !history->strong_write.harmless &&
        is_concurrent(check, &history->strong_write, false))
        return report(check, &history->strong_write, "wrote");
    /* The first slot keeps the oldest read that a writer here would still race with. */
    store_record(&history->reads[is_concurrent(check, &history->reads[0], false)], check->own);
    return true;
}

static bool check_write(const checking *check, word_history *history) {
    const record *own = &check->own;
    bool after_write = is_concurrent(check, &history->write, true);
    if (!own->strong && !check->changed && overlaps(check, &history->write)) {
        history->write.harmless |= after_write;
        return true;
    }
    if (after_write) return report(check, &history->write, "wrote");
    if (!own->strong && is_concurrent(check, &history->strong_write, false))
        return report(check, &history->strong_write, "wrote");
    for (size_t i = 0; i < 2; i++) {
        const record *read = &history->reads[i];
        if (!(own->strong && (read->strong || own->harmless)) && is_concurrent(check, read, false))
            return report(check, read, "read");
    }
    store_record(own->strong ? &history->strong_write : &history->write, *own);
    return true;
}

static bool check_word(const checking *check, word_history *history) {
    if (check->own.strong && check->access->action != CPU_WRITES &&
        overlaps(check, &history->strong_write))
        raise_to(&check->warp->order->acquired[check->access->lane],
                 (cpu_time)history->strong_write.time + 1);
    return check->writes ? check_write(check, history) : check_read(check, history);
}

bool cpu_check_order(cpu_warp *warp, const cpu_access *access, const cpu_area *area, bool changed) {
    cpu_grid *grid = warp->worker->grid;
    const cpu_instruction *instruction = warp->paths[0].next;
    bool is_atomic = access->action == CPU_UPDATES;
    bool is_guessed = is_atomic && (instruction->variant == CPU_ATOMIC_COMPARE_AND_SWAP ||
                                    instruction->variant == CPU_ATOMIC_MINIMUM ||
                                    instruction->variant == CPU_ATOMIC_MAXIMUM);
    checking check = {
        .warp = warp,
        .access = access,
        .own = {.time = grid->sanitizer->now,
                .thread = warp->index * GK_WARP_SIZE + access->lane,
                .strong = (instruction->flags & CPU_STRONG) != 0,
                .harmless = is_guessed || (is_atomic && !changed),
                .block = (uint32_t)warp->block->number,
                .location = instruction->location},
        .is_shared = area->space == CPU_SHARED,
        .writes = access->action != CPU_READS,
        .changed = changed,
    };
    if (check.writes) cpu_note_written(warp, access, area);
    uintptr_t start = (uintptr_t)cpu_host_address(area, access);
    check.own.bytes =
        access->bytes < WORD_BYTES ? ((1U << access->bytes) - 1) << start % WORD_BYTES : 15;
    for (size_t offset = 0; offset < access->bytes; offset += WORD_BYTES) {
        word_history *history = history_of(grid, start + offset);
        if (!history || !check_word(&check, history)) return false;
    }
    if (check.own.strong && check.writes) grid->sanitizer->now++;
    return true;
}
