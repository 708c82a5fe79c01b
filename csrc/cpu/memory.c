#include "cpu/memory.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/host.h"

#define SMALL_GAP ((size_t)GK_ALLOCATION_ALIGNMENT)
#define LARGE_GAP ((size_t)64 << 10)
#define LARGE_BYTES ((size_t)256 << 10)     /* from here on, an allocation is a mapping */
#define HUGE_PAGE_BYTES ((size_t)4 << 20)   /* from here on, it asks for huge pages */
#define CAUTIOUS_BYTES ((size_t)64 << 20)   /* after so much, the system is asked what is left */
#define QUARANTINE_BYTES ((size_t)16 << 20) /* of released memory */
#define KERNEL_HEAP_BYTES ((size_t)256 << 20)
/* Unlikely in real data, and absurd as any type, so that its use shows. */
#define JUNK 0xfb

static struct {
    pthread_mutex_t lock;
    void *tree; /* of allocations, for tsearch */
    size_t total, used, kernel_heap, unchecked, quarantined;
    cpu_allocation *oldest_released, *newest_released;
    _Atomic uint64_t releases;
    cpu_reader *readers;
} memory = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&memory.lock); }
static void unlock(void) { pthread_mutex_unlock(&memory.lock); }

static void restart_in_child(void) {
    memory.readers = NULL; /* their threads are gone */
    unlock();
}

void cpu_memory_start(void) {
    memory.total = cpu_host_total_bytes();
    pthread_atfork(lock, unlock, restart_in_child);
}

/* Pages that are allocated but not yet touched still look free to the system. Promising them twice
 * would end with the process being killed. Needs the lock. */
static size_t count_free_bytes(void) {
    size_t available = cpu_host_available_bytes(), resident = cpu_host_resident_bytes();
    size_t untouched = memory.used > resident ? memory.used - resident : 0;
    size_t spare = available > untouched ? available - untouched : 0;
    return spare < memory.total - memory.used ? spare : memory.total - memory.used;
}

void cpu_memory_info(size_t *free_bytes, size_t *total_bytes) {
    lock();
    *free_bytes = count_free_bytes();
    unlock();
    *total_bytes = memory.total;
}

/* Footprints that overlap are equal. */
static int compare(const void *first, const void *second) {
    const cpu_allocation *a = first, *b = second;
    return (a->base >= b->base + b->footprint) - (a->base + a->footprint <= b->base);
}

static cpu_allocation *find(gk_address address) {
    if (address == UINT64_MAX) return NULL;
    const cpu_allocation key = {.base = address, .footprint = 1};
    cpu_allocation *const *found = tfind(&key, &memory.tree, compare);
    return found ? *found : NULL;
}

cpu_allocation *cpu_find_allocation(gk_address address) {
    lock();
    cpu_allocation *found = find(address);
    unlock();
    return found;
}

/* Counts the bytes as used, if they are there. */
static bool reserve(size_t bytes, cpu_purpose purpose) {
    lock();
    bool fits = bytes <= memory.total - memory.used &&
                (purpose != CPU_FOR_KERNEL || bytes <= KERNEL_HEAP_BYTES - memory.kernel_heap);
    if (fits && (memory.unchecked += bytes) >= CAUTIOUS_BYTES) {
        fits = bytes + CAUTIOUS_BYTES <= count_free_bytes();
        memory.unchecked = fits ? 0 : memory.unchecked - bytes;
    }
    if (fits) memory.used += bytes;
    if (fits && purpose == CPU_FOR_KERNEL) memory.kernel_heap += bytes;
    unlock();
    return fits;
}

static void unreserve(const cpu_allocation *allocation) {
    memory.used -= allocation->footprint;
    if (allocation->purpose == CPU_FOR_KERNEL) memory.kernel_heap -= allocation->footprint;
}

static bool obtain(cpu_allocation *allocation, size_t gap) {
    void *base;
    if (allocation->is_mapping) {
        base = mmap(NULL, allocation->footprint, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED) return false;
        if (allocation->bytes >= HUGE_PAGE_BYTES)
            madvise(base, allocation->footprint, MADV_HUGEPAGE);
    } else if (!(base = malloc(allocation->footprint))) {
        return false;
    }
    allocation->base = (uintptr_t)base;
    allocation->address = (allocation->base + 2 * gap - 1) / gap * gap;
    if (!allocation->is_mapping)
        memset((char *)base + (allocation->address - allocation->base), allocation->junk,
               allocation->bytes);
    return true;
}

static void destroy(cpu_allocation *allocation) {
    if (allocation->is_mapping) {
        if (allocation->base) munmap((void *)allocation->base, allocation->footprint);
    } else {
        free((void *)allocation->base);
    }
    free(atomic_load(&allocation->written));
    free(allocation);
}

static gk_status out_of_memory(size_t bytes) {
    size_t free_bytes, total_bytes;
    cpu_memory_info(&free_bytes, &total_bytes);
    return gk_fail(GK_OUT_OF_MEMORY, "cannot allocate %zu bytes: the host has %zu free of %zu",
                   bytes, free_bytes, total_bytes);
}

gk_status cpu_allocate(const cpu_request *request, gk_address *address) {
    bool is_mapping = request->bytes >= LARGE_BYTES || request->alignment > SMALL_GAP;
    bool zeroed = request->purpose == CPU_FOR_VARIABLE || request->purpose == CPU_FOR_MAPPING;
    size_t gap = is_mapping ? LARGE_GAP : SMALL_GAP, footprint = request->bytes + 3 * gap;
    size_t name_bytes = request->name ? strlen(request->name) : 0;
    cpu_allocation *allocation = calloc(1, sizeof *allocation + name_bytes + 1);
    if (!allocation || footprint < request->bytes || !reserve(footprint, request->purpose)) {
        free(allocation);
        /* A kernel's malloc only returns null, perhaps in every one of its threads. */
        return request->purpose == CPU_FOR_KERNEL ? GK_OUT_OF_MEMORY
                                                  : out_of_memory(request->bytes);
    }
    allocation->footprint = footprint;
    allocation->bytes = request->bytes;
    allocation->purpose = request->purpose;
    allocation->is_mapping = is_mapping;
    allocation->junk = is_mapping || zeroed ? 0 : JUNK;
    atomic_init(&allocation->all_written, zeroed);
    if (request->name) memcpy(allocation->name, request->name, name_bytes + 1);

    bool done = obtain(allocation, gap);
    lock();
    done = done && tsearch(allocation, &memory.tree, compare);
    if (done) *address = allocation->address;
    if (!done) unreserve(allocation);
    unlock();
    if (done) return GK_OK;
    destroy(allocation);
    return out_of_memory(request->bytes);
}

/* A released mapping has no pages, but it takes up addresses and an entry in the system's table. */
static size_t quarantine_cost(const cpu_allocation *allocation) {
    size_t cost =
        allocation->is_mapping ? LARGE_GAP + allocation->footprint / 1024 : allocation->footprint;
    return cost + (atomic_load(&allocation->written) ? allocation->bytes / 8 : 0);
}

static void trim_quarantine(void) {
    uint64_t seen_by_all = UINT64_MAX;
    for (const cpu_reader *reader = memory.readers; reader; reader = reader->next) {
        uint64_t seen = atomic_load(&reader->releases_seen);
        if (seen < seen_by_all) seen_by_all = seen;
    }
    for (cpu_allocation *oldest; (oldest = memory.oldest_released) != memory.newest_released;) {
        if (memory.quarantined <= QUARANTINE_BYTES || oldest->released > seen_by_all) return;
        memory.oldest_released = oldest->next_released;
        memory.quarantined -= oldest->quarantine_cost;
        tdelete(oldest, &memory.tree, compare);
        destroy(oldest);
    }
}

bool cpu_release(gk_address address, cpu_purpose purpose) {
    lock();
    cpu_allocation *allocation = find(address);
    bool valid = allocation && allocation->address == address && !allocation->released &&
                 allocation->purpose == purpose;
    if (valid) {
        /* In this order, so that a reader who sees the new count also sees the mark. */
        allocation->released = memory.releases + 1;
        memory.releases++;
        unreserve(allocation);
        if (allocation->is_mapping)
            madvise((void *)allocation->base, allocation->footprint, MADV_DONTNEED);
        *(memory.newest_released ? &memory.newest_released->next_released
                                 : &memory.oldest_released) = allocation;
        memory.newest_released = allocation;
        allocation->quarantine_cost = quarantine_cost(allocation);
        memory.quarantined += allocation->quarantine_cost;
        trim_quarantine();
    }
    unlock();
    return valid;
}

gk_status cpu_register(gk_address address, size_t bytes) {
    cpu_allocation *allocation = calloc(1, sizeof *allocation + 1);
    if (!allocation) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    allocation->base = allocation->address = address;
    allocation->footprint = allocation->bytes = bytes;
    allocation->purpose = CPU_FOR_REGISTERING;
    atomic_init(&allocation->all_written, true);
    lock();
    cpu_allocation *const *found = tsearch(allocation, &memory.tree, compare);
    bool added = found && *found == allocation;
    unlock();
    if (added) return GK_OK;
    free(allocation);
    return found ? gk_fail(GK_DEVICE_ERROR, GK_ALREADY_PINNED)
                 : gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
}

/* This thread can be a reader only by way of a signal handler, and looks again after that. */
static bool others_have_seen(uint64_t release) {
    lock();
    const cpu_reader *reader = memory.readers;
    while (reader &&
           (reader->releases_seen >= release || pthread_equal(reader->thread, pthread_self())))
        reader = reader->next;
    unlock();
    return !reader;
}

/* The host may reuse the addresses at once, so they cannot wait in the quarantine. */
void cpu_unregister(gk_address address) {
    lock();
    cpu_allocation *allocation = find(address);
    tdelete(allocation, &memory.tree, compare);
    allocation->released = memory.releases + 1;
    memory.releases++;
    unlock();
    while (!others_have_seen(allocation->released)) usleep(100);
    free(allocation);
}

void cpu_begin_reading(cpu_reader *reader) {
    reader->thread = pthread_self();
    lock();
    atomic_init(&reader->releases_seen, memory.releases);
    reader->next = memory.readers;
    memory.readers = reader;
    unlock();
}

void cpu_end_reading(cpu_reader *reader) {
    lock();
    cpu_reader **link = &memory.readers;
    while (*link && *link != reader) link = &(*link)->next;
    if (*link) *link = reader->next;
    unlock();
}

bool cpu_anything_released(cpu_reader *reader) {
    uint64_t releases = memory.releases;
    if (releases == atomic_load_explicit(&reader->releases_seen, memory_order_relaxed))
        return false;
    reader->releases_seen = releases;
    return true;
}

/* NULL if out of memory. */
static atomic_uchar *written_bits(cpu_allocation *allocation) {
    atomic_uchar *bits = atomic_load(&allocation->written);
    if (bits) return bits;
    atomic_uchar *fresh = calloc(allocation->bytes / 8 + 1, 1);
    if (atomic_compare_exchange_strong(&allocation->written, &bits, fresh)) return fresh;
    free(fresh);
    return bits;
}

void cpu_mark_written(cpu_allocation *allocation, gk_address address, size_t bytes) {
    if (allocation->all_written) return;
    atomic_uchar *bits = bytes < allocation->bytes ? written_bits(allocation) : NULL;
    if (!bits) {
        allocation->all_written = true;
        return;
    }
    for (size_t at = address - allocation->address, end = at + bytes; at < end;) {
        size_t count = end - at < 8 - at % 8 ? end - at : 8 - at % 8;
        if (count == 8) {
            atomic_store_explicit(&bits[at / 8], 255, memory_order_relaxed);
        } else {
            bits[at / 8] |= (unsigned char)(((1U << count) - 1) << at % 8);
        }
        at += count;
    }
}

bool cpu_is_written(const cpu_allocation *allocation, gk_address address) {
    /* The host may have written it directly, through an array that shares the memory. */
    if (allocation->all_written || *(const unsigned char *)(uintptr_t)address != allocation->junk)
        return true;
    const atomic_uchar *bits = atomic_load(&allocation->written);
    size_t at = address - allocation->address;
    return bits && bits[at / 8] >> at % 8 & 1;
}
