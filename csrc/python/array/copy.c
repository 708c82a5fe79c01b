/* Copies and casts within a device. */
#include "python/array/array.h"

#include "python/compute/work.h"

bool gk_is_aligned(const ArrayObject *array) {
    return array->type == GK_RECORD ||
           gk_alignment(&array->view) >= array->itemsize / (gk_is_complex(array->type) ? 2 : 1);
}

static int run(gk_queue *queue, gk_walk *walk, PyArray_Descr *const dtypes[2], ArrayObject *to,
               ArrayObject *from) {
    char body = 0;
    gk_work work = {.function = "copy",
                    .queue = queue,
                    .plan = gk_builtin_plan("copy", NULL, 2, dtypes),
                    .body = &body,
                    .count = 2,
                    .operands = {to, from},
                    .outputs = 1,
                    .itemsizes = {PyDataType_ELSIZE(dtypes[0]), PyDataType_ELSIZE(dtypes[1])}};
    return work.plan ? gk_launch_elementwise(&work, walk) : -1;
}

int gk_convert_elements(gk_queue *queue, ArrayObject *to, ArrayObject *from) {
    gk_walk walk;
    gk_walk_start(&walk, 2, (const gk_view *[]){&to->view, &from->view});
    return run(queue, &walk, (PyArray_Descr *[]){to->dtype, from->dtype}, to, from);
}

/* Elements of any type are moved as the widest words that their addresses allow. */
static int move_words(gk_queue *queue, gk_walk *walk, ArrayObject *to, ArrayObject *from) {
    if (to->contiguous && from->contiguous && to->size == from->size)
        return gk_queue_copy(queue, gk_place_of(to), gk_place_of(from), to->size * to->itemsize);
    int64_t bits = to->itemsize | gk_alignment(&to->view) | gk_alignment(&from->view) | 8;
    int64_t word = bits & -bits;
    walk->shape[walk->rank] = to->itemsize / word;
    walk->strides[0][walk->rank] = walk->strides[1][walk->rank] = word;
    ++walk->rank;
    PyArray_Descr *dtype = gk_dtypes[GK_UINT8 + __builtin_ctzll(word)];
    return run(queue, walk, (PyArray_Descr *[]){dtype, dtype}, to, from);
}

static int warn_of_lost_imaginary_part(void) {
    PyObject *exceptions = PyImport_ImportModule("numpy.exceptions");
    PyObject *category = exceptions ? PyObject_GetAttrString(exceptions, "ComplexWarning") : NULL;
    int result = category ? PyErr_WarnEx(category,
                                         "Casting complex values to real discards the imaginary "
                                         "part; use x.real",
                                         1)
                          : -1;
    Py_XDECREF(category);
    Py_XDECREF(exceptions);
    return result;
}

static int copy_through_temporary(gk_queue *queue, ArrayObject *to, ArrayObject *from,
                                  PyArray_Descr *dtype) {
    ArrayObject *temporary = gk_copy_as(queue, from, dtype);
    int result = temporary ? gk_copy_array(queue, to, temporary) : -1;
    Py_XDECREF(temporary);
    return result;
}

int gk_copy_array(gk_queue *queue, ArrayObject *to, ArrayObject *from) {
    gk_view source = from->view;
    while (source.rank > to->view.rank && source.shape[0] == 1)
        source = (gk_view){source.address, source.rank - 1, source.shape + 1, source.strides + 1};
    gk_walk walk;
    if (!gk_walk_start(&walk, 2, (const gk_view *[]){&to->view, &source}) ||
        !gk_has_shape(&to->view, walk.rank, walk.shape))
        return gk_refuse_shapes("cannot broadcast shape %R into shape %R", &from->view, &to->view);
    bool same = PyArray_EquivTypes(to->dtype, from->dtype);
    if (!same && (to->type == GK_RECORD || from->type == GK_RECORD))
        return gk_error(PyExc_TypeError, "cannot cast %S to %S on the device", from->dtype,
                        to->dtype);
    /* x[1:] += y ends by assigning a view to itself. */
    if (to->size == 0 || (same && gk_walk_same_elements(&walk, 0, 1))) return 0;
    if (gk_arrays_may_overlap(to, from) || (!same && !gk_is_aligned(from)))
        return copy_through_temporary(queue, to, from, from->dtype);
    if (!same && !gk_is_aligned(to)) return copy_through_temporary(queue, to, from, to->dtype);
    if (same) to->memory->odd_bools |= from->memory->odd_bools;
    if (same) return move_words(queue, &walk, to, from);
    if (gk_is_complex(from->type) && !gk_is_complex(to->type) && to->type != GK_BOOL &&
        warn_of_lost_imaginary_part() < 0)
        return -1;
    return run(queue, &walk, (PyArray_Descr *[]){to->dtype, from->dtype}, to, from);
}

ArrayObject *gk_copy_as(gk_queue *queue, ArrayObject *array, PyArray_Descr *dtype) {
    ArrayObject *copy = gk_new_array(queue, dtype, array->view.rank, array->view.shape);
    if (copy && gk_copy_array(queue, copy, array) < 0) Py_CLEAR(copy);
    if (copy) copy->is_value = array->is_value && array->view.rank == 0;
    return copy;
}

PyObject *gk_array_copy(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$O:copy", (char *[]){"stream", NULL}, &stream))
        return NULL;
    gk_queue *queue = gk_queue_for(gk_array_device(self), stream);
    return queue ? (PyObject *)gk_copy_as(queue, self, self->dtype) : NULL;
}

PyObject *gk_array_astype(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *type, *stream = NULL;
    int copy = 1;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$pO:astype",
                                     (char *[]){"dtype", "copy", "stream", NULL}, &type, &copy,
                                     &stream))
        return NULL;
    gk_queue *queue = gk_queue_for(gk_array_device(self), stream);
    PyArray_Descr *dtype = queue ? gk_dtype_from(type) : NULL;
    if (!dtype) return NULL;
    PyObject *result = !copy && PyArray_EquivTypes(dtype, self->dtype)
                           ? Py_NewRef(self)
                           : (PyObject *)gk_copy_as(queue, self, dtype);
    Py_DECREF(dtype);
    return result;
}
