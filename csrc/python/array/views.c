/* Arrays that share another's memory. */
#include "python/array/array.h"

static PyObject *make_view(ArrayObject *base, PyArray_Descr *dtype, const gk_view *view) {
    ArrayObject *array = gk_wrap_array(base->memory, dtype, view, base->readonly);
    if (array) array->is_value = gk_is_element(base) || (base->is_value && view->rank == 0);
    return (PyObject *)array;
}

static int append(gk_view *view, int64_t extent, int64_t stride) {
    if (view->rank == GK_MAX_DIMENSIONS) return gk_refuse_rank();
    view->shape[view->rank] = extent;
    view->strides[view->rank++] = stride;
    return 0;
}

static gk_view *draft_from(gk_draft *draft, const ArrayObject *array) {
    gk_view *view = gk_start_draft(draft, array->view.address);
    view->rank = array->view.rank;
    memcpy(view->shape, array->view.shape, view->rank * sizeof(int64_t));
    memcpy(view->strides, array->view.strides, view->rank * sizeof(int64_t));
    return view;
}

/* Applies a slice or an integer to one axis of `from`. */
static int index_axis(const gk_view *from, int axis, PyObject *index, gk_view *to) {
    int64_t extent = from->shape[axis], stride = from->strides[axis];
    if (PySlice_Check(index)) {
        Py_ssize_t start, stop, step;
        if (PySlice_Unpack(index, &start, &stop, &step) < 0) return -1;
        Py_ssize_t length = PySlice_AdjustIndices(extent, &start, &stop, step);
        if (length > 0) to->address += start * stride;
        return append(to, length, length > 1 ? stride * step : stride);
    }
    Py_ssize_t position = PyNumber_AsSsize_t(index, PyExc_IndexError);
    if (position == -1 && PyErr_Occurred()) return -1;
    if (position < -extent || position >= extent)
        return gk_error(PyExc_IndexError, "index %zd is out of bounds for axis %d with size %lld",
                        position, axis, extent);
    to->address += (position < 0 ? position + extent : position) * stride;
    return 0;
}

static bool is_integer(PyObject *item) {
    if (gk_is_array(item)) return gk_is_one_integer((ArrayObject *)item);
    return PyIndex_Check(item) && !PyBool_Check(item) && !PyArray_Check(item);
}

bool gk_is_basic_index(PyObject *index) {
    bool several = PyTuple_Check(index);
    for (Py_ssize_t i = 0; i < (several ? PyTuple_GET_SIZE(index) : 1); ++i) {
        PyObject *item = several ? PyTuple_GET_ITEM(index, i) : index;
        if (!PySlice_Check(item) && item != Py_Ellipsis && item != Py_None && !is_integer(item) &&
            !PyUnicode_Check(item))
            return false;
    }
    return true;
}

/* How many axes the slices and integers among `items` use up. */
static int count_axes(PyObject *const *items, Py_ssize_t count, int rank) {
    Py_ssize_t axes = 0, ellipses = 0;
    for (Py_ssize_t i = 0; i < count; ++i) {
        PyObject *item = items[i];
        if (item == Py_Ellipsis)
            ++ellipses;
        else if (PySlice_Check(item) || is_integer(item))
            ++axes;
        else if (item != Py_None)
            return gk_error(PyExc_IndexError,
                            "a view's indices are integers, slices, ... and None, not %s",
                            Py_TYPE(item)->tp_name);
    }
    if (ellipses > 1) return gk_error(PyExc_IndexError, "an index can have only one ellipsis");
    if (axes <= rank) return (int)axes;
    return gk_error(PyExc_IndexError, "too many indices: %zd for an array of %d dimensions", axes,
                    rank);
}

static int keep_axes(const gk_view *from, int *axis, int count, gk_view *to) {
    for (; count > 0; --count, ++*axis)
        if (append(to, from->shape[*axis], from->strides[*axis]) < 0) return -1;
    return 0;
}

/* Appends the dimensions of a field that is itself an array; returns its borrowed element type. */
static PyArray_Descr *unfold_field(PyArray_Descr *field, gk_view *view) {
    int first = view->rank;
    for (; PyDataType_HASSUBARRAY(field); field = PyDataType_SUBARRAY(field)->base) {
        int64_t shape[GK_MAX_DIMENSIONS];
        int rank = gk_parse_extents("an extent", PyDataType_SUBARRAY(field)->shape, shape);
        for (int d = 0; d < rank; ++d)
            if (append(view, shape[d], 0) < 0) return NULL;
        if (rank < 0) return NULL;
    }
    gk_contiguous_strides(view->rank - first, view->shape + first, PyDataType_ELSIZE(field),
                          view->strides + first);
    return field;
}

static PyObject *select_field(ArrayObject *self, PyObject *name) {
    PyObject *entry = PyDict_GetItem(PyDataType_FIELDS(self->dtype), name);
    if (!entry)
        return PyErr_Format(PyExc_ValueError, "no field of name %R in %S", name, self->dtype);
    gk_draft draft;
    gk_view *view = draft_from(&draft, self);
    view->address += PyLong_AsSize_t(PyTuple_GET_ITEM(entry, 1));
    PyArray_Descr *field = unfold_field((PyArray_Descr *)PyTuple_GET_ITEM(entry, 0), view);
    PyArray_Descr *dtype = field ? gk_dtype_from((PyObject *)field) : NULL;
    self->memory->odd_bools |= dtype && PyDataType_ISBOOL(dtype);
    PyObject *result = dtype ? make_view(self, dtype, view) : NULL;
    Py_XDECREF(dtype);
    return result;
}

PyObject *gk_view_at(ArrayObject *self, PyObject *index) {
    if (self->type == GK_RECORD && PyUnicode_Check(index)) return select_field(self, index);
    bool several = PyTuple_Check(index);
    PyObject *const *items = several ? PySequence_Fast_ITEMS(index) : &index;
    Py_ssize_t count = several ? PyTuple_GET_SIZE(index) : 1;
    const gk_view *from = &self->view;
    int indexed = count_axes(items, count, from->rank), axis = 0;
    if (indexed < 0) return NULL;
    gk_draft draft;
    gk_view *to = gk_start_draft(&draft, from->address);
    for (Py_ssize_t i = 0; i < count; ++i) {
        int result = items[i] == Py_None       ? append(to, 1, 0)
                     : items[i] == Py_Ellipsis ? keep_axes(from, &axis, from->rank - indexed, to)
                                               : index_axis(from, axis++, items[i], to);
        if (result < 0) return NULL;
    }
    return keep_axes(from, &axis, from->rank - axis, to) < 0 ? NULL
                                                             : make_view(self, self->dtype, to);
}

PyObject *gk_array_transposed(ArrayObject *self, void *Py_UNUSED(closure)) {
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, self->view.address);
    for (int d = self->view.rank - 1; d >= 0; --d)
        append(view, self->view.shape[d], self->view.strides[d]);
    return make_view(self, self->dtype, view);
}

PyObject *gk_array_matrices_transposed(ArrayObject *self, void *Py_UNUSED(closure)) {
    int rank = self->view.rank;
    if (rank < 2)
        return PyErr_Format(PyExc_ValueError, "mT needs two dimensions or more, not %d", rank);
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, self->view.address);
    for (int d = 0; d < rank; ++d) {
        int source = d < rank - 2 ? d : d == rank - 2 ? d + 1 : d - 1;
        append(view, self->view.shape[source], self->view.strides[source]);
    }
    return make_view(self, self->dtype, view);
}

/* Any view of an array's memory. Python has checked that it stays inside. */
PyObject *gk_restride(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    long long offset;
    PyObject *type, *shape, *strides;
    if (!PyArg_ParseTuple(args, "O!LOOO", gk.classes.array, &array, &offset, &type, &shape,
                          &strides))
        return NULL;
    gk_draft draft = {0};
    gk_view *view = gk_start_draft(&draft, array->view.address + offset);
    view->rank = gk_parse_extents("an extent of a shape", shape, view->shape);
    if (view->rank < 0 || gk_parse_extents("a stride", strides, view->strides) < 0) return NULL;
    PyArray_Descr *dtype = gk_dtype_from(type);
    PyObject *result = dtype ? make_view(array, dtype, view) : NULL;
    Py_XDECREF(dtype);
    return result;
}

static PyObject *complex_part(ArrayObject *self, int64_t offset) {
    gk_view view = self->view;
    view.address += offset;
    return make_view(self, gk_dtypes[self->type == GK_COMPLEX64 ? GK_FLOAT32 : GK_FLOAT64], &view);
}

PyObject *gk_array_real(ArrayObject *self, void *Py_UNUSED(closure)) {
    return gk_is_complex(self->type) ? complex_part(self, 0) : Py_NewRef(self);
}

PyObject *gk_array_imag(ArrayObject *self, void *Py_UNUSED(closure)) {
    if (gk_is_complex(self->type)) return complex_part(self, self->itemsize / 2);
    gk_queue *queue = gk_own_queue(gk_array_device(self));
    ArrayObject *zeros =
        queue ? gk_new_array(queue, self->dtype, self->view.rank, self->view.shape) : NULL;
    if (!zeros) return NULL;
    zeros->readonly = true;
    if (zeros->size &&
        gk_queue_fill(queue, gk_place_of(zeros), 0, zeros->size * zeros->itemsize) < 0)
        Py_CLEAR(zeros);
    return (PyObject *)zeros;
}

static int resize_elements(gk_view *view, int64_t old_bytes, int64_t new_bytes, bool empty) {
    int last = view->rank - 1;
    if (last < 0)
        return gk_error(PyExc_ValueError, "a 0-d array can be viewed only as a dtype of its size");
    if (!empty && view->shape[last] != 1 && view->strides[last] != old_bytes)
        return gk_error(
            PyExc_ValueError,
            "to be viewed as a dtype of another size, the last axis must be contiguous");
    int64_t bytes = view->shape[last] * old_bytes;
    if (bytes % new_bytes)
        return gk_error(
            PyExc_ValueError,
            "the last axis has %lld bytes, which is no multiple of the new dtype's %lld", bytes,
            new_bytes);
    view->shape[last] = bytes / new_bytes;
    view->strides[last] = new_bytes;
    return 0;
}

PyObject *gk_array_view(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *type = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:view", (char *[]){"dtype", NULL}, &type))
        return NULL;
    PyArray_Descr *dtype = gk_dtype_from(gk_given(type) ? type : (PyObject *)self->dtype);
    if (!dtype) return NULL;
    gk_draft draft;
    gk_view *view = draft_from(&draft, self);
    int64_t bytes = PyDataType_ELSIZE(dtype);
    PyObject *result = NULL;
    self->memory->odd_bools |= PyDataType_ISBOOL(dtype) != (self->type == GK_BOOL);
    if (bytes == self->itemsize || resize_elements(view, self->itemsize, bytes, !self->size) == 0)
        result = make_view(self, dtype, view);
    Py_DECREF(dtype);
    return result;
}

ArrayObject *gk_reshaped(gk_queue *queue, ArrayObject *array, int rank, const int64_t *shape) {
    int64_t strides[GK_MAX_DIMENSIONS];
    gk_view view = {array->view.address, rank, (int64_t *)shape, strides};
    if (array->contiguous ? gk_contiguous_strides(rank, shape, array->itemsize, strides)
                          : gk_reshape(&array->view, array->itemsize, rank, shape, strides))
        return (ArrayObject *)make_view(array, array->dtype, &view);
    if (array->contiguous) /* It is empty, and the other extents are huge. */
        return (ArrayObject *)PyErr_Format(PyExc_ValueError,
                                           "the array is too big: the limit is 2^63 - 1 bytes");
    ArrayObject *copy = gk_copy_as(queue, array, array->dtype);
    ArrayObject *result = copy ? gk_reshaped(queue, copy, rank, shape) : NULL;
    Py_XDECREF(copy);
    return result;
}

/* Works out an extent of -1. Returns whether the shape then has the array's size. */
static bool complete_shape(const ArrayObject *array, gk_view *view) {
    int unknown = -1;
    for (int d = 0; d < view->rank; ++d) {
        if (view->shape[d] >= 0) continue;
        if (view->shape[d] != -1 || unknown >= 0) return false;
        unknown = d;
    }
    if (unknown >= 0) view->shape[unknown] = 1;
    bool fits = gk_contiguous_strides(view->rank, view->shape, array->itemsize, view->strides);
    int64_t known = fits ? gk_element_count(view->rank, view->shape) : -1;
    if (unknown < 0) return known == array->size;
    fits = known > 0 && array->size % known == 0;
    view->shape[unknown] = fits ? array->size / known : -1;
    return fits;
}

PyObject *gk_array_reshape(ArrayObject *self, PyObject *args) {
    if (PyTuple_GET_SIZE(args) == 0)
        return PyErr_Format(PyExc_TypeError, "reshape() needs a shape");
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, 0);
    PyObject *extents = PyTuple_GET_SIZE(args) == 1 ? PyTuple_GET_ITEM(args, 0) : args;
    view->rank = gk_parse_extents("an extent of a shape", extents, view->shape);
    if (view->rank < 0) return NULL;
    if (!complete_shape(self, view)) {
        gk_refuse_shapes("cannot reshape an array of shape %R into %R", &self->view, view);
        return NULL;
    }
    gk_queue *queue = gk_own_queue(gk_array_device(self));
    return queue ? (PyObject *)gk_reshaped(queue, self, view->rank, view->shape) : NULL;
}
