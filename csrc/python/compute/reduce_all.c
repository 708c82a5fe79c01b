/* Reducing to one value, and getting it to the host. */
#include "python/compute/reduction.h"

#include <stdatomic.h>

#include "python/runtime/graph.h"

#define MAX_THREADS 1024
#define SMALL_BLOCK 128
#define BLOCKS_PER_MULTIPROCESSOR 2
#define RESULT_WORDS (GK_MAX_STATE_BYTES / 4)

/* Chunks that a thread loads at once; twice as many for a single operand. On an H200, the max of
 * 2^28 float32 takes 247, 242, 240 and 241 us with 1, 2, 4 and 8. */
#define UNROLL 2

/* Polling sees a result about 2 us before a stream wait does. Past this time that no longer
 * matters, and the wait takes over: it notices faults and Ctrl-C. */
#define POLL_NS 2000000

/* Scratch for one call at a time, and for one stream. */
typedef struct gk_workspace {
    ArrayObject *scratch; /* a ticket counter, then a partial result for each block */
    /* Mapped memory. Each word holds four bytes of the result and, in its high half, the call's
     * sequence number, so a word that is current is also complete, and no fence is needed. */
    _Atomic uint64_t *words;
    gk_address words_address;
    uint32_t sequence;
    bool dirty; /* the ticket counter may not be 0 */
    struct gk_workspace *next;
} gk_workspace;

/* As gk::Job in kernels/array/reduce_all.cuh. */
typedef struct {
    gk_address ticket, partials, out;
    uint64_t sequence; /* 0 if `out` is an array's element */
} job;

static int max_blocks(const gk_queue *queue) {
    return queue->device->device->attributes.multiprocessor_count * BLOCKS_PER_MULTIPROCESSOR;
}

static ArrayObject *new_scratch(gk_queue *queue) {
    return gk_new_scratch(queue, (int64_t)(max_blocks(queue) + 1) * GK_MAX_STATE_BYTES);
}

static gk_workspace *new_workspace(gk_queue *queue) {
    gk_workspace *workspace = PyMem_RawCalloc(1, sizeof *workspace);
    if (!workspace) return (gk_workspace *)PyErr_NoMemory();
    gk_device *device = queue->device->device;
    workspace->dirty = true;
    workspace->scratch = new_scratch(queue);
    if (workspace->scratch &&
        !gk_check(queue->device, GK_WITHOUT_GIL(device->operations->allocate_mapped(
                                     device, RESULT_WORDS * sizeof(uint64_t),
                                     (void **)&workspace->words, &workspace->words_address))))
        return workspace;
    Py_XDECREF(workspace->scratch);
    PyMem_RawFree(workspace);
    return NULL;
}

static bool has_arrived(gk_workspace *workspace, int words) {
    for (int i = 0; i < words; ++i)
        if (workspace->words[i] >> 32 != workspace->sequence) return false;
    return true;
}

/* Needs no GIL. */
static bool poll(gk_queue *queue, gk_workspace *workspace, int words) {
    int64_t deadline = gk_now() + POLL_NS;
    gk_flush_queue(queue);
    for (unsigned turn = 1; !has_arrived(workspace, words); ++turn)
        if (turn % 1024 == 0 && gk_now() > deadline) return false;
    return true;
}

/* The result shows that the queue's work has finished up to the number `launches`. */
static PyObject *await_result(gk_queue *queue, gk_workspace *workspace, PyArray_Descr *dtype,
                              uint64_t launches) {
    int words = (int)(PyDataType_ELSIZE(dtype) + 3) / 4;
    PyThreadState *thread = PyEval_SaveThread();
    bool arrived = poll(queue, workspace, words);
    PyEval_RestoreThread(thread);
    if (!arrived && gk_wait_for_queue(queue) < 0) return NULL;
    gk_note_finished(queue, launches);
    _Alignas(16) uint32_t value[RESULT_WORDS];
    for (int i = 0; i < words; ++i) value[i] = (uint32_t)workspace->words[i];
    return PyArray_Scalar(value, dtype, NULL);
}

/* The grid depends only on the size and the types, so that results repeat bit for bit. One block
 * is best while it needs a single turn, since gathering several costs over a microsecond. Beyond
 * that, small blocks reach more multiprocessors. */
static void choose_grid(const gk_queue *queue, int64_t turns, gk_work_launch *launch) {
    int64_t threads =
        turns <= MAX_THREADS ? (turns + GK_WARP_SIZE - 1) & -GK_WARP_SIZE : SMALL_BLOCK;
    while (threads < MAX_THREADS && threads * max_blocks(queue) < turns) threads *= 2;
    launch->threads = (int)threads;
    launch->grid[0] = Py_MIN((turns - 1) / threads + 1, max_blocks(queue));
    launch->grid[1] = 1;
}

static int launch(gk_work *work, const gk_walk *walk, gk_workspace *workspace, ArrayObject *out) {
    int arrays = 0, width = gk_chunk_width(work, 16);
    for (int k = 0; k < work->count; ++k) arrays += work->operands[k] != NULL;
    int unroll = arrays > 1 ? UNROLL : 2 * UNROLL;
    gk_layout layout = {.form = GK_FORM_FLAT, .unroll = (uint8_t)unroll};
    /* A strided chunk is several loads already. Unrolling changes no order of operations. */
    if (!gk_choose_accesses(work, walk, NULL, width, &layout))
        layout.unroll = (uint8_t)Py_MAX(1, 2 * unroll / Py_MAX(width, 2));

    gk_address scratch = workspace->scratch->view.address;
    job job = {scratch, scratch + GK_MAX_STATE_BYTES,
               out ? out->view.address : workspace->words_address, out ? 0 : workspace->sequence};
    gk_work_launch launch = {
        .layout = &layout, .walks = {walk}, .job = &job, .others = {workspace->scratch, out}};
    int64_t size = gk_element_count(walk->rank, walk->shape);
    choose_grid(work->queue, size ? (size - 1) / width / unroll + 1 : 1, &launch);
    if (workspace->dirty && gk_clear_scratch(work->queue, workspace->scratch, sizeof(uint32_t)) < 0)
        return -1;
    workspace->dirty = gk_launch_work(work, &launch) < 0;
    return workspace->dirty ? -1 : 0;
}

static int advance_sequence(gk_queue *queue, gk_workspace *workspace) {
    if (++workspace->sequence != 0) return 0;
    workspace->sequence = UINT32_MAX; /* Old words must not pass for new ones. */
    if (gk_wait_for_queue(queue) < 0) return -1;
    for (int i = 0; i < RESULT_WORDS; ++i) workspace->words[i] = 0;
    workspace->sequence = 1;
    return 0;
}

/* A graph may be launched on any stream, so it gets scratch of its own. */
static PyObject *record(gk_work *work, const gk_walk *walk, ArrayObject *out) {
    if (!out) {
        gk_refuse_capture("a reduction to a host scalar");
        return NULL;
    }
    gk_workspace workspace = {.scratch = new_scratch(work->queue), .dirty = true};
    int result = workspace.scratch ? launch(work, walk, &workspace, out) : -1;
    Py_XDECREF(workspace.scratch);
    return result < 0 ? NULL : Py_NewRef(out);
}

/* Elements are visited in the order of memory. If that is not C order and the result is an index,
 * one more operand counts in C order. */
static void arrange(gk_reduction *reduction, gk_walk *walk) {
    gk_walk_merge(walk);
    if (reduction->gives_index) {
        if (walk->rank == 1) return;
        gk_add_index(&reduction->work, walk);
    }
    gk_walk_follow_memory(walk);
    gk_walk_merge(walk);
}

PyObject *gk_reduce_all(gk_reduction *reduction, gk_walk *walk, ArrayObject *out) {
    gk_work *work = &reduction->work;
    gk_queue *queue = work->queue;
    arrange(reduction, walk);
    if (queue->graph) return record(work, walk, out);
    gk_workspace *workspace = queue->workspaces;
    if (workspace)
        queue->workspaces = workspace->next;
    else if (!(workspace = new_workspace(queue)))
        return NULL;
    PyObject *result = NULL;
    /* A launch takes two numbers, and a fill one. If more are taken meanwhile, another thread's
     * work may be behind the kernel though numbered before it. */
    uint64_t before = queue->device->launches, alone = before + 2 + workspace->dirty;
    if (advance_sequence(queue, workspace) == 0 && launch(work, walk, workspace, out) == 0)
        result = out ? Py_NewRef(out)
                     : await_result(queue, workspace, work->plan->results[0],
                                    queue->latest == alone ? alone : before);
    workspace->next = queue->workspaces;
    queue->workspaces = workspace;
    return result;
}
