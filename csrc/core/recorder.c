#include "core/recorder.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Beyond this many unread measurements, finished ones are read, so that their events serve again.
 */
#define BACKLOG 256

typedef struct measurement {
    gk_event start, end;
    gk_tally work;
    struct measurement *next;
} measurement;

/* One for each device that was ever recorded. It is never freed, since another thread may still be
 * inside its operations after the recording has stopped. */
typedef struct recorder {
    gk_device *device;
    const gk_device_operations *inner;
    gk_device_operations operations;
    struct recorder *next;
    /* The rest is under `lock`. */
    measurement *unread, **last_link, *spare;
    size_t unread_count;
    gk_tally *tallies; /* a hash table; a count of 0 marks a free slot */
    size_t tally_count, capacity;
    bool incomplete; /* something could not be measured */
} recorder;

static _Atomic(recorder *) recorders;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void acquire(void) { pthread_mutex_lock(&lock); }

static void release(void) { pthread_mutex_unlock(&lock); }

static recorder *recorder_of(const gk_device *device) {
    recorder *self = recorders;
    while (self && self->device != device) self = self->next;
    return self;
}

/* The tallies */

static gk_tally *find_slot(gk_tally *table, size_t capacity, const gk_tally *work) {
    uint64_t key = (uintptr_t)work->function + ((uint64_t)work->blocks << 11) + work->threads;
    for (size_t i = key * 0x9e3779b97f4a7c15u >> 32;; ++i) {
        gk_tally *slot = &table[i & (capacity - 1)];
        if (!slot->count || (slot->function == work->function && slot->blocks == work->blocks &&
                             slot->threads == work->threads && !strcmp(slot->kind, work->kind)))
            return slot;
    }
}

static bool grow(recorder *self) {
    size_t capacity = self->capacity ? 2 * self->capacity : 16;
    gk_tally *table = calloc(capacity, sizeof *table);
    if (!table) return false;
    for (size_t i = 0; i < self->capacity; ++i)
        if (self->tallies[i].count)
            *find_slot(table, capacity, &self->tallies[i]) = self->tallies[i];
    free(self->tallies);
    self->tallies = table;
    self->capacity = capacity;
    return true;
}

static bool add_to_tally(recorder *self, gk_tally work) {
    if (2 * self->tally_count >= self->capacity && !grow(self)) return false;
    gk_tally *slot = find_slot(self->tallies, self->capacity, &work);
    if (!slot->count) ++self->tally_count;
    work.count = slot->count + 1;
    work.bytes += slot->bytes;
    work.seconds += slot->seconds;
    *slot = work;
    return true;
}

/* Measurements. These need the lock. */

static void put_aside(recorder *self, measurement *item) {
    item->next = self->spare;
    self->spare = item;
}

static measurement *take_oldest(recorder *self) {
    measurement *item = self->unread;
    if (!(self->unread = item->next)) self->last_link = &self->unread;
    --self->unread_count;
    return item;
}

static void read_finished(recorder *self, measurement *item) {
    if (self->inner->time_between(self->device, item->start, item->end, &item->work.seconds) ||
        !add_to_tally(self, item->work))
        self->incomplete = true;
    put_aside(self, item);
}

static void shorten_backlog(recorder *self) {
    bool done;
    while (self->unread_count > BACKLOG &&
           !self->inner->query_event(self->device, self->unread->end, &done) && done)
        read_finished(self, take_oldest(self));
}

/* Recording an operation. A failure to measure it does not stop it. */

static measurement *new_measurement(const recorder *self) {
    measurement *item = calloc(1, sizeof *item);
    if (item && !self->inner->create_event(self->device, &item->start)) {
        if (!self->inner->create_event(self->device, &item->end)) return item;
        self->inner->destroy_event(self->device, item->start);
    }
    free(item);
    return NULL;
}

static measurement *begin(recorder *self, gk_stream stream, gk_tally work) {
    acquire();
    measurement *item = self->spare;
    if (item) self->spare = item->next;
    release();
    if (!item && !(item = new_measurement(self))) return NULL;
    item->work = work;
    item->next = NULL;
    if (self->inner->record_event(self->device, item->start, stream)) item->work.kind = NULL;
    return item;
}

static gk_status finish(recorder *self, gk_stream stream, measurement *item, gk_status status) {
    bool measured = status == GK_OK && item && item->work.kind &&
                    !self->inner->record_event(self->device, item->end, stream);
    acquire();
    if (measured) {
        *self->last_link = item;
        self->last_link = &item->next;
        ++self->unread_count;
        shorten_backlog(self);
    } else {
        self->incomplete |= status == GK_OK;
        if (item) put_aside(self, item);
    }
    release();
    return status;
}

/* The body of a recording operation, whose parameters start with `device` and `stream`. */
#define RECORD(work, operation, ...)                                                               \
    recorder *self = recorder_of(device);                                                          \
    measurement *item = begin(self, stream, work);                                                 \
    return finish(self, stream, item, self->inner->operation(device, stream, __VA_ARGS__))

static gk_tally transfer(const char *kind, size_t bytes) {
    return (gk_tally){.kind = kind, .bytes = (int64_t)bytes};
}

static gk_status upload(gk_device *device, gk_stream stream, gk_address to, const void *host,
                        size_t bytes) {
    RECORD(transfer("upload", bytes), upload, to, host, bytes);
}

static gk_status download(gk_device *device, gk_stream stream, void *host, gk_address from,
                          size_t bytes) {
    RECORD(transfer("download", bytes), download, host, from, bytes);
}

static gk_status start_upload(gk_device *device, gk_stream stream, gk_address to, const void *host,
                              size_t bytes) {
    RECORD(transfer("upload", bytes), start_upload, to, host, bytes);
}

static gk_status start_download(gk_device *device, gk_stream stream, void *host, gk_address from,
                                size_t bytes) {
    RECORD(transfer("download", bytes), start_download, host, from, bytes);
}

static gk_status copy(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                      size_t bytes) {
    RECORD(transfer("copy", bytes), copy, to, from, bytes);
}

static gk_status copy_box(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                          const gk_box *box) {
    const char *kind = "copy";
    if (box->to.on_host != box->from.on_host) kind = box->to.on_host ? "download" : "upload";
    RECORD(transfer(kind, box->width * box->rows * box->layers), copy_box, to, from, box);
}

static gk_status fill(gk_device *device, gk_stream stream, gk_address to, unsigned char value,
                      size_t bytes) {
    RECORD(transfer("fill", bytes), fill, to, value, bytes);
}

static int64_t volume(const uint32_t extents[3]) {
    return (int64_t)extents[0] * extents[1] * extents[2];
}

static gk_status launch(gk_device *device, gk_stream stream, const gk_launch *description) {
    gk_tally work = {.kind = "kernel",
                     .function = description->function,
                     .blocks = volume(description->configuration.grid),
                     .threads = volume(description->configuration.block)};
    RECORD(work, launch, description);
}

static gk_status launch_graph(gk_device *device, gk_stream stream, gk_graph graph) {
    RECORD((gk_tally){.kind = "graph"}, launch_graph, graph);
}

/* Switching it on and off */

static void guard_against_fork(void) { pthread_atfork(acquire, release, release); }

static recorder *new_recorder(gk_device *device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_fork);
    recorder *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->device = device;
    self->inner = device->operations;
    self->last_link = &self->unread;
    self->operations = *self->inner;
    self->operations.upload = upload;
    self->operations.download = download;
    self->operations.start_upload = start_upload;
    self->operations.start_download = start_download;
    self->operations.copy = copy;
    self->operations.copy_box = copy_box;
    self->operations.fill = fill;
    self->operations.launch = launch;
    if (self->inner->launch_graph) self->operations.launch_graph = launch_graph;
    acquire();
    self->next = recorders;
    recorders = self;
    release();
    return self;
}

/* Needs the lock. */
static void reset_tallies(recorder *self) {
    self->tallies = NULL;
    self->tally_count = self->capacity = 0;
    self->incomplete = false;
}

gk_status gk_start_recording(gk_device *device) {
    recorder *self = recorder_of(device);
    if (!self && !(self = new_recorder(device)))
        return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    acquire();
    while (self->unread) put_aside(self, take_oldest(self));
    free(self->tallies);
    reset_tallies(self);
    release();
    __atomic_store_n(&device->operations, &self->operations, __ATOMIC_RELEASE);
    return GK_OK;
}

void gk_stop_recording(gk_device *device) {
    recorder *self = recorder_of(device);
    if (self) __atomic_store_n(&device->operations, self->inner, __ATOMIC_RELEASE);
}

/* Reads the measurements that are there now, however many other threads add meanwhile. */
static gk_status read_all(recorder *self) {
    acquire();
    measurement *item = self->unread;
    self->unread = NULL;
    self->last_link = &self->unread;
    self->unread_count = 0;
    release();
    gk_status status = GK_OK;
    for (measurement *next; item; item = next) {
        next = item->next;
        if (status == GK_OK) status = self->inner->wait_for_event(self->device, item->end);
        acquire();
        if (status == GK_OK)
            read_finished(self, item);
        else
            put_aside(self, item);
        release();
    }
    return status;
}

gk_status gk_collect_tallies(gk_device *device, gk_tally **tallies, size_t *count) {
    *tallies = NULL;
    *count = 0;
    recorder *self = recorder_of(device);
    if (!self) return GK_OK;
    GK_TRY(read_all(self));
    acquire();
    bool incomplete = self->incomplete;
    gk_tally *table = self->tallies;
    for (size_t i = 0; i < self->capacity; ++i)
        if (table[i].count) table[(*count)++] = table[i];
    reset_tallies(self);
    release();
    if (!incomplete) {
        *tallies = table;
        return GK_OK;
    }
    free(table);
    return gk_fail(GK_DEVICE_ERROR,
                   "the profile is incomplete: %s could not time some of its work, for lack of "
                   "memory or events",
                   device->name);
}
