/* x[i] and iteration. An element is a value: a read-only copy, made in stream order. */
#include "python/array/array.h"

/* An iterator allocates this much at a time, since an allocation is far larger than an element. */
#define SLAB_BYTES 4096

/* Copies a 0-d array to `address`, which is in `memory`. */
static PyObject *snapshot_at(gk_queue *queue, ArrayObject *source, MemoryObject *memory,
                             gk_address address) {
    ArrayObject *element =
        gk_wrap_array(memory, source->dtype, &(gk_view){.address = address}, true);
    if (!element) return NULL;
    element->is_value = true;
    if (gk_copy_array(queue, element, source) < 0) Py_CLEAR(element);
    return (PyObject *)element;
}

static PyObject *snapshot(ArrayObject *source) {
    gk_queue *queue = gk_own_queue(gk_array_device(source));
    ArrayObject *room = queue ? gk_new_array(queue, source->dtype, 0, NULL) : NULL;
    PyObject *element = room ? snapshot_at(queue, source, room->memory, room->view.address) : NULL;
    Py_XDECREF(room);
    return element;
}

/* As in NumPy, an ellipsis or a field's name gives a view even if that has no dimensions. */
static bool asks_for_view(PyObject *index) {
    if (!PyTuple_Check(index)) return index == Py_Ellipsis || PyUnicode_Check(index);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(index); ++i)
        if (PyTuple_GET_ITEM(index, i) == Py_Ellipsis) return true;
    return false;
}

PyObject *gk_array_index(ArrayObject *self, PyObject *index) {
    if (!gk_is_basic_index(index))
        return PyObject_CallFunctionObjArgs(gk.hooks.select_by_arrays, self, index, NULL);
    ArrayObject *view = (ArrayObject *)gk_view_at(self, index);
    if (!view || view->view.rank > 0 || asks_for_view(index)) return (PyObject *)view;
    PyObject *element = snapshot(view);
    Py_DECREF(view);
    return element;
}

Py_ssize_t gk_array_length(ArrayObject *self) {
    if (self->view.rank == 0) return gk_error(PyExc_TypeError, "a 0-d array has no len()");
    return self->view.shape[0];
}

PyObject *gk_array_item(ArrayObject *self, Py_ssize_t position) {
    PyObject *index = gk_array_length(self) < 0 ? NULL : PyLong_FromSsize_t(position);
    PyObject *item = index ? gk_array_index(self, index) : NULL;
    Py_XDECREF(index);
    return item;
}

typedef struct {
    PyObject_HEAD
    ArrayObject *array;
    int64_t position;
    ArrayObject *slab; /* room for the elements from `slab_start` on, or NULL */
    int64_t slab_start;
    gk_queue *slab_queue;
} IteratorObject;

/* A new reference to a slab with room for the element at `position`, which goes at `address`. */
static ArrayObject *find_room(IteratorObject *self, gk_queue *queue, int64_t position,
                              gk_address *address) {
    const ArrayObject *array = self->array;
    ArrayObject *slab = self->slab;
    int64_t slot = position - self->slab_start;
    if (slab && queue == self->slab_queue && slot >= 0 && slot < slab->size) {
        *address = slab->view.address + slot * slab->itemsize;
        return (ArrayObject *)Py_NewRef(slab);
    }
    int64_t count = Py_MIN(array->view.shape[0] - position, SLAB_BYTES / array->itemsize + 1);
    if (!(slab = gk_new_array(queue, array->dtype, 1, &count))) return NULL;
    *address = slab->view.address;
    self->slab_start = position;
    self->slab_queue = queue;
    Py_XSETREF(self->slab, (ArrayObject *)Py_NewRef(slab));
    return slab;
}

/* Each element is copied when it is reached, so a loop sees what it wrote further on. */
static PyObject *next_item(IteratorObject *self) {
    ArrayObject *array = self->array;
    if (self->position >= array->view.shape[0]) return NULL;
    int64_t position = self->position++;
    if (array->view.rank > 1) return gk_array_item(array, position);
    gk_view place = {.address = array->view.address + position * array->view.strides[0]};
    gk_address address;
    gk_queue *queue = gk_own_queue(gk_array_device(array));
    ArrayObject *slab = queue ? find_room(self, queue, position, &address) : NULL;
    ArrayObject *source = slab ? gk_wrap_array(array->memory, array->dtype, &place, true) : NULL;
    PyObject *element = source ? snapshot_at(queue, source, slab->memory, address) : NULL;
    Py_XDECREF(source);
    Py_XDECREF(slab);
    return element;
}

static void iterator_dealloc(IteratorObject *self) {
    Py_DECREF(self->array);
    Py_XDECREF(self->slab);
    gk_free_object(self);
}

static PyType_Slot iterator_slots[] = {
    {Py_tp_dealloc, iterator_dealloc},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, next_item},
    {0},
};

PyType_Spec gk_iterator_spec = {"gpukern._core.ArrayIterator", sizeof(IteratorObject), 0,
                                GK_INTERNAL_CLASS, iterator_slots};

PyObject *gk_iterate_array(ArrayObject *array) {
    if (array->view.rank == 0) return PyErr_Format(PyExc_TypeError, "iteration over a 0-d array");
    IteratorObject *self = PyObject_New(IteratorObject, gk.classes.iterator);
    if (self)
        *self =
            (IteratorObject){.ob_base = self->ob_base, .array = (ArrayObject *)Py_NewRef(array)};
    return (PyObject *)self;
}
