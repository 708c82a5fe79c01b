/* What `size=` means: a number, extents along x, y and z, or an array. */
#include "python/kernel/kernel.h"

static bool is_sequence(PyObject *value) { return PyTuple_Check(value) || PyList_Check(value); }

int gk_parse_triple(const char *what, PyObject *argument, int64_t values[3]) {
    values[1] = values[2] = 1;
    if (!is_sequence(argument)) return gk_parse_integer(what, argument, values);
    Py_ssize_t count = Py_SIZE(argument);
    if (count < 1 || count > 3)
        return gk_error(PyExc_ValueError, "%s has 1 to 3 dimensions (x, y, z), not %zd", what,
                        count);
    for (Py_ssize_t d = 0; d < count; ++d) {
        PyObject *item = PySequence_GetItem(argument, d);
        int result = item ? gk_parse_integer(what, item, &values[d]) : -1;
        Py_XDECREF(item);
        if (result < 0) return -1;
    }
    return 0;
}

/* A thread for each element, with x along the last axis unless the kernel's index is flat. */
static int cover_shape(KernelObject *self, int rank, const int64_t *shape, gk_size *size) {
    if (self->indexing == GK_INDEXING_FLAT || rank == 1) {
        *size = (gk_size){{gk_element_count(rank, shape), 1, 1}, .rank = 1};
        return 0;
    }
    if (self->indexing == GK_INDEXING_UNKNOWN)
        return gk_error(PyExc_TypeError,
                        "%U comes from a cubin, which does not show whether its index is flat. "
                        "Pass size=u.size, or size=u.shape[::-1]",
                        self->name);
    if (rank > 3)
        return gk_error(PyExc_ValueError,
                        "size has 1 to 3 dimensions (x, y, z), and this array has %d; reshape it",
                        rank);
    *size = (gk_size){{1, 1, 1}, .rank = rank};
    for (int d = 0; d < rank; ++d) size->extents[d] = shape[rank - 1 - d];
    return 0;
}

/* The rank of a NumPy array or another library's, or 0 for anything else. */
static int read_shape(PyObject *value, int64_t *shape) {
    if (PyArray_IsAnyScalar(value) || !PyObject_HasAttrString(value, "shape")) return 0;
    PyArrayObject *host = PyArray_Check(value) ? (PyArrayObject *)value : NULL;
    if (host && PyArray_NDIM(host) == 1 && PyArray_ISINTEGER(host) && PyArray_SIZE(host) <= 3)
        return gk_error(PyExc_TypeError,
                        "size=%R could mean its values or its length; pass a tuple or a number",
                        value);
    PyObject *given = PyObject_GetAttrString(value, "shape");
    int rank = given ? gk_parse_extents("an extent of size", given, shape) : -1;
    Py_XDECREF(given);
    return rank;
}

static int read_size(KernelObject *self, PyObject *given, gk_size *size) {
    if (gk_is_array(given)) {
        const gk_view *view = &((ArrayObject *)given)->view;
        if (view->rank) return cover_shape(self, view->rank, view->shape, size);
    } else if (!PyLong_CheckExact(given) && !is_sequence(given)) {
        int64_t shape[GK_MAX_DIMENSIONS];
        int rank = read_shape(given, shape);
        if (rank) return rank < 0 ? -1 : cover_shape(self, rank, shape, size);
    }
    size->is_listed = is_sequence(given);
    size->rank = size->is_listed ? (int)Py_MIN(Py_SIZE(given), 3) : 1;
    return gk_parse_triple("size", given, size->extents);
}

int gk_parse_size(KernelObject *self, PyObject *given, gk_size *size) {
    if (read_size(self, given, size) < 0) return -1;
    if (size->extents[0] < 0 || size->extents[1] < 0 || size->extents[2] < 0)
        return gk_error(PyExc_ValueError, "size is negative: %R", given);
    return 0;
}

/* Whether these extents are an array's first or its last, as those of an image's pixels are. */
static bool has_extents(PyObject *value, int rank, const int64_t *extents) {
    if (!gk_is_array(value)) return false;
    const gk_view *view = &((ArrayObject *)value)->view;
    size_t bytes = rank * sizeof *extents;
    return view->rank >= rank && (memcmp(view->shape, extents, bytes) == 0 ||
                                  memcmp(view->shape + view->rank - rank, extents, bytes) == 0);
}

static bool any_has_extents(const gk_launch_arrays *arrays, int rank, const int64_t *extents) {
    for (Py_ssize_t i = 0; i < arrays->count; ++i)
        if (has_extents(arrays->arguments[i], rank, extents)) return true;
    for (Py_ssize_t i = 0; arrays->others && i < PyList_GET_SIZE(arrays->others); ++i)
        if (has_extents(PyList_GET_ITEM(arrays->others, i), rank, extents)) return true;
    return false;
}

int gk_check_size_order(KernelObject *self, const gk_size *size, const gk_launch_arrays *arrays) {
    if (!size->is_listed || self->indexing == GK_INDEXING_FLAT) return 0;
    const int64_t *extents = size->extents;
    /* (width, height, 1) also stands for two dimensions. */
    int lowest = extents[2] == 1 ? 2 : 3;
    bool mistaken = false;
    for (int rank = size->rank; rank >= lowest; --rank) {
        int64_t reversed[3];
        for (int d = 0; d < rank; ++d) reversed[d] = extents[rank - 1 - d];
        if (any_has_extents(arrays, rank, reversed)) return 0;
        mistaken |= any_has_extents(arrays, rank, extents);
    }
    if (!mistaken) return 0;
    PyObject *given = gk_tuple_of(size->rank, extents);
    if (given)
        PyErr_Format(
            gk.exceptions.LaunchError,
            "cannot launch %U: size=%R is in the order of an argument's shape, but size is "
            "(x, y, z), and x runs along the last axis. Pass the array itself, as in "
            "size=u, or its shape reversed. If x does run along its first axis, pass "
            "size=u.T",
            self->name, given);
    Py_XDECREF(given);
    return -1;
}
