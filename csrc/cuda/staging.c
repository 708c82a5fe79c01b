/* The GPU device: copies to and from pageable memory, through pinned memory of our own.
 *
 * The driver stages a large copy on one thread, whose memcpy is far slower than the bus. Here
 * several threads claim chunks, each with a lane of its own: a stream and two buffers.
 *
 * The driver's download to pageable memory blocks, deaf to Ctrl-C, so it can be asked for only once
 * the stream is idle. A small download to a pinned landing is queued right behind the work. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity */
#endif
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/context.h"

/* On an H100 with 16 cores, 4, 8 and 12 lanes move 16, 28 and 32 GB/s, and the bus 38 to 44. Chunks
 * of 4 MiB are a sixth slower. Below 2 MiB the driver's own copy is as fast. */
#define MAX_LANES 12
#define LARGEST_CHUNK ((size_t)1 << 20)
#define SMALLEST_CHUNK ((size_t)512 << 10)
#define BYTES_PER_LANE ((size_t)1 << 20)
#define STAGED_BYTES ((size_t)2 << 20)
/* Between rounds no lock is held: Ctrl-C is heeded, and other threads' copies get their turn. */
#define ROUND_BYTES ((size_t)256 << 20)
#define LANDING_BYTES ((size_t)64 << 10)
#define MAX_LANDINGS 16

typedef struct {
    gk_stager *stager;
    pthread_cond_t wake;
    bool invited;
    char *buffers; /* NULL until the lane is ready */
    CUstream stream;
    CUevent copied[2];
} lane;

typedef struct {
    bool up;
    char *host;
    gk_address address;
    size_t bytes, chunk;
    atomic_size_t claimed;
} job;

struct gk_landing {
    atomic_bool taken; /* by the one thread that may touch the rest */
    bool abandoned;    /* so a copy to it may still be queued on `stream` */
    CUstream stream;
    void *buffer; /* NULL until it is first used */
};

struct gk_stager {
    gk_gpu *gpu;
    pthread_mutex_t turn; /* held for a round */
    int lane_count;       /* the first is the caller's; the others have a thread each */
    pthread_mutex_t lock; /* for the rest, and for `invited` */
    pthread_cond_t idle;
    job *job;
    int working;
    CUresult failure;
    lane lanes[MAX_LANES];
    gk_landing landings[MAX_LANDINGS];
};

/* Read for each use of a buffer, and written once: at exit, before the driver takes them away. */
static pthread_rwlock_t alive = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static bool exiting;
static int most_lanes;
static pthread_once_t started = PTHREAD_ONCE_INIT;

static void stop(void) {
    if (gk_driver_forked) return;
    pthread_rwlock_wrlock(&alive);
    exiting = true;
    pthread_rwlock_unlock(&alive);
}

static void start(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    most_lanes = cores < MAX_LANES ? cores : MAX_LANES;
    exiting = atexit(stop) != 0; /* Without the handler, staging would not be safe. */
}

static bool prepare(lane *self) {
    if (self->buffers) return true;
    void *buffers = NULL;
    if (!self->stream && cu.StreamCreate(&self->stream, CU_STREAM_NON_BLOCKING)) return false;
    for (int i = 0; i < 2; ++i)
        if (!self->copied[i] && cu.EventCreate(&self->copied[i], CU_EVENT_DISABLE_TIMING))
            return false;
    if (cu.MemHostAlloc(&buffers, 2 * LARGEST_CHUNK, 0)) return false;
    self->buffers = buffers;
    return true;
}

/* The size of the next chunk, or 0. */
static size_t claim(job *job, size_t *offset) {
    *offset = atomic_fetch_add(&job->claimed, job->chunk);
    if (*offset >= job->bytes) return 0;
    return job->bytes - *offset < job->chunk ? job->bytes - *offset : job->chunk;
}

static CUresult upload_chunks(lane *self, job *job) {
    CUresult result = CUDA_SUCCESS;
    for (size_t turn = 0, offset, bytes; !result && (bytes = claim(job, &offset)); ++turn) {
        char *buffer = self->buffers + turn % 2 * LARGEST_CHUNK;
        if (turn >= 2 && (result = cu.EventSynchronize(self->copied[turn % 2]))) break;
        memcpy(buffer, job->host + offset, bytes);
        result = cu.MemcpyHtoDAsync(job->address + offset, buffer, bytes, self->stream);
        if (!result) result = cu.EventRecord(self->copied[turn % 2], self->stream);
    }
    return result;
}

/* Each turn asks for one chunk, and then takes the one before it out of the other buffer. */
static CUresult download_chunks(lane *self, job *job) {
    size_t asked_offset = 0, asked = 0;
    for (size_t side = 0;; side ^= 1) {
        size_t offset, bytes = claim(job, &offset);
        CUresult result = CUDA_SUCCESS;
        if (bytes)
            result = cu.MemcpyDtoHAsync(self->buffers + side * LARGEST_CHUNK, job->address + offset,
                                        bytes, self->stream);
        if (!result && bytes) result = cu.EventRecord(self->copied[side], self->stream);
        if (!result && asked) result = cu.EventSynchronize(self->copied[side ^ 1]);
        if (result) return result;
        if (asked)
            memcpy(job->host + asked_offset, self->buffers + (side ^ 1) * LARGEST_CHUNK, asked);
        if (!bytes) return CUDA_SUCCESS;
        asked_offset = offset;
        asked = bytes;
    }
}

/* A lane that cannot be made ready leaves the chunks to the others. */
static CUresult work(lane *self, job *job) {
    if (!prepare(self)) return CUDA_SUCCESS;
    CUresult result = job->up ? upload_chunks(self, job) : download_chunks(self, job);
    CUresult drained = cu.StreamSynchronize(self->stream);
    return result ? result : drained;
}

static void *serve(void *argument) {
    lane *self = argument;
    gk_stager *stager = self->stager;
    pthread_mutex_lock(&stager->lock);
    for (;;) {
        while (!self->invited) pthread_cond_wait(&self->wake, &stager->lock);
        self->invited = false;
        job *job = stager->job;
        if (!job) continue; /* It woke too late. */
        ++stager->working;
        pthread_mutex_unlock(&stager->lock);
        CUresult result = GK_IN_CONTEXT(&stager->gpu->device, work(self, job));
        pthread_mutex_lock(&stager->lock);
        if (result) stager->failure = result;
        if (--stager->working == 0) pthread_cond_signal(&stager->idle);
    }
    return NULL;
}

/* Signals are left to the program's own threads. */
static bool add_lane(gk_stager *stager) {
    lane *added = &stager->lanes[stager->lane_count];
    *added = (lane){.stager = stager, .wake = PTHREAD_COND_INITIALIZER};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool running = pthread_create(&thread, NULL, serve, added) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!running) return false;
    pthread_detach(thread);
    ++stager->lane_count;
    return true;
}

static CUresult share_out(gk_stager *stager, job *job) {
    size_t lanes = job->bytes / BYTES_PER_LANE + 1;
    if (lanes > (size_t)most_lanes) lanes = most_lanes;
    while ((size_t)stager->lane_count < lanes)
        if (!add_lane(stager)) lanes = stager->lane_count;
    job->chunk = job->bytes >= lanes * LARGEST_CHUNK ? LARGEST_CHUNK : SMALLEST_CHUNK;
    pthread_mutex_lock(&stager->lock);
    stager->job = job;
    stager->failure = CUDA_SUCCESS;
    for (size_t i = 1; i < lanes; ++i) stager->lanes[i].invited = true;
    pthread_mutex_unlock(&stager->lock);
    for (size_t i = 1; i < lanes; ++i) pthread_cond_signal(&stager->lanes[i].wake);

    CUresult result = work(&stager->lanes[0], job);
    pthread_mutex_lock(&stager->lock);
    stager->job = NULL;
    while (stager->working) pthread_cond_wait(&stager->idle, &stager->lock);
    if (!result) result = stager->failure;
    pthread_mutex_unlock(&stager->lock);
    return result;
}

static CUresult copy_directly(const job *job) {
    CUresult result = job->up ? cu.MemcpyHtoDAsync(job->address, job->host, job->bytes, NULL)
                              : cu.MemcpyDtoHAsync(job->host, job->address, job->bytes, NULL);
    return result ? result : cu.StreamSynchronize(NULL);
}

static CUresult run_round(gk_stager *stager, job *job) {
    pthread_mutex_lock(&stager->turn);
    pthread_rwlock_rdlock(&alive);
    bool staged = !exiting && prepare(&stager->lanes[0]);
    CUresult result = staged ? share_out(stager, job) : CUDA_SUCCESS;
    pthread_rwlock_unlock(&alive);
    pthread_mutex_unlock(&stager->turn);
    return staged ? result : copy_directly(job);
}

gk_stager *gk_gpu_new_stager(gk_gpu *gpu) {
    gk_stager *stager = malloc(sizeof *stager);
    if (stager)
        *stager = (gk_stager){.gpu = gpu,
                              .turn = PTHREAD_MUTEX_INITIALIZER,
                              .lane_count = 1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .idle = PTHREAD_COND_INITIALIZER};
    return stager;
}

bool gk_gpu_worth_staging(size_t bytes) { return bytes >= STAGED_BYTES; }

gk_status gk_gpu_stage(gk_device *device, bool up, void *host, gk_address address, size_t bytes) {
    pthread_once(&started, start);
    int64_t checked = gk_now();
    for (size_t done = 0; done < bytes; done += ROUND_BYTES) {
        if (gk_now() - checked >= GK_INTERRUPT_INTERVAL_NS) {
            if (gk_interrupted()) return GK_INTERRUPTED;
            checked = gk_now();
        }
        job job = {.up = up,
                   .host = (char *)host + done,
                   .address = address + done,
                   .bytes = bytes - done < ROUND_BYTES ? bytes - done : ROUND_BYTES};
        GK_TRY(GK_CALL(device, up ? "upload" : "download",
                       run_round(((gk_gpu *)device)->stager, &job)));
    }
    return GK_OK;
}

static CUresult clear_landing(gk_landing *self) {
    if (self->abandoned) return GK_UNLESS_CAPTURED(self->stream, cu.StreamQuery(self->stream));
    void *buffer = NULL;
    CUresult result = cu.MemHostAlloc(&buffer, LANDING_BYTES, 0);
    if (result != CUDA_SUCCESS) return result;
    self->buffer = buffer;
    pthread_once(&started, start);
    return CUDA_SUCCESS;
}

gk_landing *gk_gpu_take_landing(gk_device *device, gk_stream stream, size_t bytes, void **buffer) {
    for (int i = 0; bytes <= LANDING_BYTES && i < MAX_LANDINGS; ++i) {
        gk_landing *self = &((gk_gpu *)device)->stager->landings[i];
        if (atomic_exchange(&self->taken, true)) continue;
        bool clear = self->buffer && !self->abandoned;
        if (clear || GK_IN_CONTEXT(device, clear_landing(self)) == CUDA_SUCCESS) {
            self->stream = stream;
            *buffer = self->buffer;
            return self;
        }
        bool lacks_memory = !self->buffer;
        self->taken = false;
        if (lacks_memory) break;
    }
    return NULL;
}

bool gk_gpu_leave_landing(gk_landing *self, bool arrived, void *host, size_t bytes) {
    bool delivered = false;
    if (arrived) {
        pthread_rwlock_rdlock(&alive);
        delivered = !exiting;
        if (delivered) memcpy(host, self->buffer, bytes);
        pthread_rwlock_unlock(&alive);
    }
    self->abandoned = !arrived;
    self->taken = false;
    return delivered;
}
