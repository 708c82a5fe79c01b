/* Running the elementwise kernel. */
#include "python/compute/work.h"

#define THREADS 256
#define TILE 32
#define MAX_UNROLL 8

static bool is_output(const gk_work *work, int k) { return work->outputs >> k & 1; }

static int64_t count_tiles(const gk_walk *walk) {
    int64_t tiles = 1;
    for (int d = 0; d < walk->rank; ++d)
        tiles *= d < walk->rank - 2 ? walk->shape[d] : (walk->shape[d] - 1) / TILE + 1;
    return tiles;
}

/* Each thread moves 16 bytes of the widest operand: as one vector if it can, else as elements that
 * are a block apart. */
int gk_launch_elementwise(gk_work *work, gk_walk *walk) {
    gk_walk_follow_memory(walk);
    gk_walk_merge(walk);
    gk_layout layout = {.form = GK_FORM_FLAT, .unroll = 1};
    if (!gk_choose_accesses(work, walk, NULL, gk_chunk_width(work, 16), &layout)) {
        layout.unroll = Py_MIN(layout.width, MAX_UNROLL);
        layout.width = 1;
        if (gk_walk_prepare_tiles(walk)) {
            layout.form = GK_FORM_TILED;
            layout.unroll = TILE * TILE / THREADS;
        }
    }
    int64_t size = gk_element_count(walk->rank, walk->shape);
    int64_t blocks = layout.form == GK_FORM_TILED
                         ? count_tiles(walk)
                         : (size - 1) / layout.width / layout.unroll / THREADS + 1;
    return gk_launch_work(work, &(gk_work_launch){&layout, {blocks, 1}, THREADS, {walk}});
}

static int prepare_outputs(gk_work *work, gk_walk *walk) {
    for (int k = 0; k < work->count; ++k) {
        if (!is_output(work, k)) continue;
        ArrayObject *out = work->operands[k];
        if (!out) {
            out = gk_new_array(work->queue, work->plan->results[k], walk->rank, walk->shape);
            if (!(work->operands[k] = out)) return -1;
            out->is_value = walk->rank == 0;
            work->itemsizes[k] = out->itemsize;
            gk_walk_set_contiguous(walk, k, out->view.address, out->itemsize);
        } else if (!gk_has_shape(&out->view, walk->rank, walk->shape)) {
            return gk_refuse_shapes("the output has shape %R, but the operands broadcast to %R",
                                    &out->view, &(gk_view){0, walk->rank, walk->shape, NULL});
        }
    }
    return 0;
}

/* An input may be the output itself, since each thread reads before it writes. */
static bool is_overwritten(const gk_work *work, const gk_walk *walk, int input) {
    for (int k = 0; k < work->count; ++k) {
        if (!is_output(work, k) || !gk_arrays_may_overlap(work->operands[k], work->operands[input]))
            continue;
        if (!gk_walk_same_elements(walk, k, input) || work->itemsizes[k] != work->itemsizes[input])
            return true;
    }
    return false;
}

static int run_aligned(gk_work *work) {
    gk_walk walk;
    if (gk_start_walk(work, &walk) < 0 || prepare_outputs(work, &walk) < 0) return -1;
    if (gk_element_count(walk.rank, walk.shape) == 0) return 0;
    bool copied = false;
    for (int k = 0; k < work->count; ++k) {
        ArrayObject **input = &work->operands[k];
        if (!*input || is_output(work, k) || !is_overwritten(work, &walk, k)) continue;
        Py_SETREF(*input, gk_copy_as(work->queue, *input, (*input)->dtype));
        if (!*input) return -1;
        copied = true;
    }
    if (copied && gk_start_walk(work, &walk) < 0) return -1;
    if (work->plan->indexed) gk_add_index(work, &walk);
    return gk_launch_elementwise(work, &walk);
}

int gk_run_elementwise(gk_work *work) {
    ArrayObject *misaligned[GK_MAX_OPERANDS];
    int count = work->count;
    for (int k = 0; k < count; ++k)
        if (is_output(work, k) && work->operands[k] && gk_require_writable(work->operands[k]) < 0)
            return -1;
    for (int k = 0; k < count; ++k) {
        ArrayObject *out = is_output(work, k) ? work->operands[k] : NULL;
        misaligned[k] = out && !gk_suits_kernel(work, out) ? (ArrayObject *)Py_NewRef(out) : NULL;
    }
    int result = run_aligned(work);
    for (int k = 0; k < count; ++k) {
        if (!misaligned[k]) continue;
        if (result == 0) result = gk_copy_array(work->queue, misaligned[k], work->operands[k]);
        Py_XSETREF(work->operands[k], misaligned[k]);
    }
    return result;
}

PyObject *gk_outputs_of(const gk_work *work) {
    int count = __builtin_popcount(work->outputs);
    if (count == 0) Py_RETURN_NONE;
    if (count == 1) return Py_NewRef(work->operands[__builtin_ctz(work->outputs)]);
    PyObject *tuple = PyTuple_New(count);
    for (int k = 0, i = 0; tuple && k < work->count; ++k)
        if (is_output(work, k)) PyTuple_SET_ITEM(tuple, i++, Py_NewRef(work->operands[k]));
    return tuple;
}
