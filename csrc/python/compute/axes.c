/* What reductions and scans share: their axes, the shape of the result, and where it goes. */
#include "python/compute/reduction.h"

static int refuse_axis(int64_t axis, int rank) {
    PyObject *exceptions = PyImport_ImportModule("numpy.exceptions");
    PyObject *error =
        exceptions ? PyObject_CallMethod(exceptions, "AxisError", "Li", axis, rank) : NULL;
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(exceptions);
    return -1;
}

/* Sets a bit for each axis. */
static int parse_axes(const gk_reduction *call, int rank, bool only_one, uint64_t *axes) {
    *axes = gk_given(call->axis) ? 0 : ((uint64_t)1 << rank) - 1;
    if (!gk_given(call->axis)) return 0;
    bool several = PyTuple_Check(call->axis) && !only_one;
    for (Py_ssize_t i = 0; i < (several ? PyTuple_GET_SIZE(call->axis) : 1); ++i) {
        int64_t axis;
        if (gk_parse_integer("an axis", several ? PyTuple_GET_ITEM(call->axis, i) : call->axis,
                             &axis) < 0)
            return -1;
        if (axis < -rank || axis >= rank) return refuse_axis(axis, rank);
        uint64_t bit = (uint64_t)1 << (axis < 0 ? axis + rank : axis);
        if (*axes & bit)
            return gk_error(PyExc_ValueError, "%s(): axis %lld is repeated in %R",
                            call->work.function, axis, call->axis);
        *axes |= bit;
    }
    return 0;
}

static int check_out(const gk_reduction *call, const gk_view *wanted, bool any_shape) {
    const ArrayObject *out = call->out;
    PyArray_Descr *dtype = call->work.plan->results[0];
    if (out->dtype != dtype && !PyArray_EquivTypes(out->dtype, dtype))
        return gk_error(PyExc_TypeError, "%s() gives %S here, but out has dtype %S",
                        call->work.function, dtype, out->dtype);
    if (any_shape && out->size != 1)
        return gk_error(PyExc_ValueError, "%s() gives one value, but out has %lld elements",
                        call->work.function, out->size);
    if (!any_shape && !gk_has_shape(&out->view, wanted->rank, wanted->shape))
        return gk_refuse_shapes("the result has shape %R, but out has %R", wanted, &out->view);
    if (!gk_suits_kernel(&call->work, out)) return gk_error(PyExc_ValueError, "out is not aligned");
    return gk_require_writable(out);
}

static int prepare_out(gk_reduction *call, const gk_view *wanted, bool any_shape) {
    if (call->out) return check_out(call, wanted, any_shape);
    call->out =
        gk_new_array(call->work.queue, call->work.plan->results[0], wanted->rank, wanted->shape);
    if (!call->out) return -1;
    call->out->is_value = wanted->rank == 0;
    return 0;
}

/* A new reference to `out`, or to a stand-in if writing it could change an input that is yet to be
 * read. With `in_place`, a contiguous input may be `out` itself. */
static ArrayObject *choose_target(const gk_reduction *call, bool in_place) {
    ArrayObject *out = call->out;
    bool overlaps = gk_find_overlap(&call->work, out);
    for (int k = 0; !overlaps && k < call->work.count; ++k) {
        const ArrayObject *input = call->work.operands[k];
        overlaps = input && gk_arrays_may_overlap(input, out) &&
                   !(in_place && input->contiguous && out->contiguous && input->size == out->size &&
                     input->view.address == out->view.address && input->itemsize == out->itemsize);
    }
    return overlaps ? gk_new_array(call->work.queue, out->dtype, out->view.rank, out->view.shape)
                    : (ArrayObject *)Py_NewRef(out);
}

/* Steals `target`. */
static PyObject *deliver(const gk_reduction *call, ArrayObject *target, int result) {
    if (result == 0 && target != call->out)
        result = gk_copy_array(call->work.queue, call->out, target);
    Py_DECREF(target);
    return result < 0 ? NULL : Py_NewRef(call->out);
}

static int check_empty(const gk_reduction *reduction) {
    if (reduction->warns_if_empty)
        return PyErr_WarnEx(PyExc_RuntimeWarning, "Mean of empty slice", 1);
    if (!reduction->needs_elements) return 0;
    return gk_error(PyExc_ValueError, "%s() of an empty %s has no value", reduction->work.function,
                    gk_given(reduction->axis) ? "axis" : "array");
}

PyObject *gk_reduce(gk_reduction *reduction) {
    gk_work *work = &reduction->work;
    gk_walk walk;
    uint64_t axes;
    if (gk_start_walk(work, &walk) < 0 ||
        parse_axes(reduction, walk.rank, reduction->gives_index, &axes) < 0)
        return NULL;
    gk_draft draft;
    gk_view *result = gk_start_draft(&draft, 0);
    bool empty = false, whole = !gk_given(reduction->axis);
    for (int d = 0; d < walk.rank; ++d) {
        bool reduced = axes >> d & 1;
        empty |= reduced && walk.shape[d] == 0;
        if (!reduced || reduction->keepdims)
            result->shape[result->rank++] = reduced ? 1 : walk.shape[d];
    }
    if (empty && check_empty(reduction) < 0) return NULL;
    if (work->plan->indexed) gk_add_index(work, &walk);
    if (whole && !reduction->out && !reduction->keepdims)
        return gk_reduce_all(reduction, &walk, NULL);
    if (prepare_out(reduction, result, whole) < 0) return NULL;
    if (reduction->out->size == 0) return Py_NewRef(reduction->out);
    if (reduction->out->size == 1) return gk_reduce_all(reduction, &walk, reduction->out);

    ArrayObject *target = choose_target(reduction, false);
    if (!target) return NULL;
    int64_t *strides = walk.strides[gk_add_output(work, &walk, target)];
    for (int d = 0, own = 0; d < walk.rank; ++d) {
        strides[d] = axes >> d & 1 ? 0 : target->view.strides[own];
        own += !(axes >> d & 1) || reduction->keepdims;
    }
    return deliver(reduction, target, gk_reduce_lines(reduction, &walk, axes));
}

PyObject *gk_scan(gk_reduction *scan) {
    gk_work *work = &scan->work;
    gk_walk walk;
    uint64_t axes;
    if (gk_start_walk(work, &walk) < 0 || parse_axes(scan, walk.rank, true, &axes) < 0) return NULL;
    int64_t size = gk_element_count(walk.rank, walk.shape);
    bool flat = !gk_given(scan->axis);
    gk_view result = {0, flat ? 1 : walk.rank, flat ? &size : walk.shape, NULL};
    if (prepare_out(scan, &result, false) < 0) return NULL;
    if (size == 0) return Py_NewRef(scan->out);

    ArrayObject *target = choose_target(scan, true);
    if (!target) return NULL;
    if (work->plan->indexed) gk_add_index(work, &walk);
    int k = gk_add_output(work, &walk, target);
    if (flat)
        gk_walk_set_contiguous(&walk, k, target->view.address, target->view.strides[0]);
    else
        memcpy(walk.strides[k], target->view.strides, walk.rank * sizeof(int64_t));
    return deliver(scan, target, gk_scan_lines(work, &walk, axes));
}
