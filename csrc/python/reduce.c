/* Running the reduction kernel, and getting its result to the host. */
#include "python/reduction.h"

#include <stdatomic.h>

#include "python/builtin.h"

#define MAX_THREADS 1024
#define SMALL_BLOCK 128
#define BLOCKS_PER_MULTIPROCESSOR 2
#define PARTIAL_BYTES 32 /* the largest state of a fold in kernels/folds.cuh */
#define RESULT_WORDS 4

/* Polling sees a result about 2 us before a stream wait does. Past this time that no longer
 * matters, and the wait takes over: it notices faults and Ctrl-C. */
#define POLL_NS 2000000

/* Scratch for one call at a time, and for one stream. */
typedef struct gk_workspace {
    MemoryObject *scratch; /* a ticket counter, then a partial result for each block */
    /* Mapped memory. Each word holds four bytes of the result and, in its high half, the call's
     * sequence number, so a word that is current is also complete, and no fence is needed. */
    _Atomic uint64_t *words;
    gk_address words_address;
    uint32_t sequence;
    bool dirty; /* the ticket counter may not be 0 */
    struct gk_workspace *next;
} gk_workspace;

/* As gk::Job in kernels/reduce.cu. */
typedef struct {
    gk_address ticket, partials, out;
    uint64_t sequence; /* 0 if `out` is an array's element */
    double scalars[2];
} job;

static int max_blocks(const gk_queue *queue) {
    return queue->device->device->attributes.multiprocessor_count * BLOCKS_PER_MULTIPROCESSOR;
}

static gk_workspace *new_workspace(gk_queue *queue) {
    gk_workspace *workspace = PyMem_RawCalloc(1, sizeof *workspace);
    if (!workspace) return (gk_workspace *)PyErr_NoMemory();
    gk_device *device = queue->device->device;
    workspace->dirty = true;
    workspace->scratch = gk_allocate_memory(queue, (size_t)(max_blocks(queue) + 1) * PARTIAL_BYTES);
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
static bool poll(gk_workspace *workspace, int words) {
    int64_t deadline = gk_now() + POLL_NS;
    for (unsigned turn = 1; !has_arrived(workspace, words); ++turn)
        if (turn % 1024 == 0 && gk_now() > deadline) return false;
    return true;
}

static PyObject *await_result(gk_queue *queue, gk_workspace *workspace, PyArray_Descr *dtype) {
    int words = (int)(PyDataType_ELSIZE(dtype) + 3) / 4;
    uint64_t launches = queue->device->launches;
    PyThreadState *thread = PyEval_SaveThread();
    bool arrived = poll(workspace, words);
    PyEval_RestoreThread(thread);
    if (!arrived && gk_wait_for_queue(queue) < 0) return NULL;
    if (launches > queue->finished) queue->finished = launches;
    _Alignas(16) uint32_t value[RESULT_WORDS];
    for (int i = 0; i < words; ++i) value[i] = (uint32_t)workspace->words[i];
    return PyArray_Scalar(value, dtype, NULL);
}

/* The grid depends only on the size and the types, so that results repeat bit for bit. One block
 * is best while it needs a single turn, since gathering several costs over a microsecond. Beyond
 * that, small blocks reach more multiprocessors. */
static void choose_grid(const gk_queue *queue, const gk_builtin *builtin,
                        gk_builtin_launch *launch) {
    int64_t size = gk_element_count(launch->walk->rank, launch->walk->shape);
    int64_t turns = size ? (size - 1) / builtin->elements_per_thread + 1 : 1;
    int64_t threads =
        turns <= MAX_THREADS ? (turns + GK_WARP_SIZE - 1) & -GK_WARP_SIZE : SMALL_BLOCK;
    while (threads < MAX_THREADS && threads * max_blocks(queue) < turns) threads *= 2;
    launch->threads = (int)threads;
    launch->blocks = (int)Py_MIN((turns - 1) / threads + 1, max_blocks(queue));
}

static int start(gk_reduction *reduction, const gk_builtin *builtin, const gk_walk *walk,
                 gk_workspace *workspace) {
    gk_queue *queue = reduction->queue;
    gk_address scratch = workspace->scratch->block->address;
    if (workspace->dirty && GK_ENQUEUE(queue, fill, scratch, 0, PARTIAL_BYTES)) return -1;
    if (++workspace->sequence == 0) { /* Old words must not pass for new ones. */
        if (gk_wait_for_queue(queue) < 0) return -1;
        for (int i = 0; i < RESULT_WORDS; ++i) workspace->words[i] = 0;
        workspace->sequence = 1;
    }
    ArrayObject *out = reduction->out;
    job job = {scratch,
               scratch + PARTIAL_BYTES,
               out ? out->view.address : workspace->words_address,
               out ? 0 : workspace->sequence,
               {reduction->scalars[0], reduction->scalars[1]}};
    gk_builtin_launch launch = {.walk = walk, .job = &job, .arrays = {out}};
    choose_grid(queue, builtin, &launch);
    memcpy(launch.arrays + 1, reduction->operands, sizeof reduction->operands);
    workspace->dirty = gk_run_builtin(queue, builtin, &launch) < 0;
    return workspace->dirty ? -1 : 0;
}

static PyObject *run(gk_reduction *reduction, const gk_builtin *builtin, const gk_walk *walk) {
    gk_queue *queue = reduction->queue;
    gk_workspace *workspace = queue->workspaces;
    if (workspace)
        queue->workspaces = workspace->next;
    else if (!(workspace = new_workspace(queue)))
        return NULL;
    PyObject *result = NULL;
    if (start(reduction, builtin, walk, workspace) == 0)
        result = reduction->out ? Py_NewRef(reduction->out)
                                : await_result(queue, workspace, builtin->result);
    workspace->next = queue->workspaces;
    queue->workspaces = workspace;
    return result;
}

static int prepare_out(gk_reduction *reduction, PyArray_Descr *dtype, int rank) {
    if (!reduction->out && !reduction->keepdims) return 0;
    if (!reduction->out) {
        int64_t ones[GK_MAX_DIMENSIONS];
        for (int d = 0; d < rank; ++d) ones[d] = 1;
        return (reduction->out = gk_new_array(reduction->queue, dtype, rank, ones)) ? 0 : -1;
    }
    ArrayObject *out = reduction->out;
    if (out->dtype != dtype)
        return gk_error(PyExc_TypeError, "%s() gives %S here, but out has dtype %S",
                        reduction->function, dtype, out->dtype);
    if (out->size != 1)
        return gk_error(PyExc_ValueError, "%s() gives one value, but out has %lld elements",
                        reduction->function, out->size);
    if (!gk_is_aligned(out)) return gk_error(PyExc_ValueError, "out is not aligned");
    return gk_require_writable(out);
}

static int refuse_broadcast(const gk_view *const *views, int count) {
    gk_walk walk;
    for (int b = 1; b < count; ++b)
        for (int a = 0; a < b; ++a)
            if (!gk_walk_start(&walk, 2, (const gk_view *[]){views[a], views[b]}))
                return gk_refuse_shapes("shapes %R and %R do not broadcast", views[a], views[b]);
    return gk_error(PyExc_ValueError, "the operands broadcast to 2^63 elements or more");
}

static int start_walk(gk_reduction *reduction, gk_walk *walk, gk_type *types) {
    const gk_view *views[GK_MAX_OPERANDS];
    for (int k = 0; k < reduction->count; ++k) {
        ArrayObject **operand = &reduction->operands[k];
        if (*operand) {
            Py_SETREF(*operand, gk_aligned(reduction->queue, *operand));
            if (!*operand) return -1;
        }
        views[k] = *operand ? &(*operand)->view : NULL;
        types[k] = *operand ? (*operand)->type : GK_ABSENT;
    }
    if (!gk_walk_start(walk, reduction->count, views))
        return refuse_broadcast(views, reduction->count);
    if (!reduction->needs_elements || gk_element_count(walk->rank, walk->shape)) return 0;
    return gk_error(PyExc_ValueError, "%s() of an empty array has no value", reduction->function);
}

static bool is_dense(const gk_reduction *reduction, const gk_walk *walk) {
    bool dense = walk->rank == 1 && walk->count == reduction->count;
    for (int k = 0; dense && k < walk->count; ++k)
        dense = !reduction->operands[k] ||
                (walk->addresses[k] % 16 == 0 &&
                 (walk->shape[0] <= 1 || walk->strides[k][0] == reduction->operands[k]->itemsize));
    return dense;
}

/* Elements are visited in the order of memory. If that is not C order and the result is an index,
 * one more operand counts in C order: gk::FlatIndex in kernels/maps.cuh. */
static void arrange(gk_walk *walk, gk_type *types, bool gives_index) {
    gk_walk_merge(walk);
    if (gives_index) {
        if (walk->rank == 1) return;
        types[1] = GK_ABSENT;
        walk->count = 2;
        walk->addresses[1] = 0;
        gk_contiguous_strides(walk->rank, walk->shape, 1, walk->strides[1]);
    }
    gk_walk_follow_memory(walk);
    gk_walk_merge(walk);
}

PyObject *gk_reduce(gk_reduction *reduction) {
    gk_walk walk;
    gk_type types[GK_MAX_OPERANDS];
    if (start_walk(reduction, &walk, types) < 0) return NULL;
    int rank = walk.rank;
    arrange(&walk, types, reduction->gives_index);
    gk_builtin builtin;
    if (gk_find_builtin(reduction->queue->device, reduction->operation, &walk,
                        is_dense(reduction, &walk), types, &builtin) < 0 ||
        prepare_out(reduction, builtin.result, rank) < 0)
        return NULL;
    return run(reduction, &builtin, &walk);
}
