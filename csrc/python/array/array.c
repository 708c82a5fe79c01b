/* DeviceArray: making one, its attributes, and its table of methods. */
#include "python/array/array.h"

#include "python/array/methods.h"
#include "python/compute/operators.h"
#include "python/compute/reduction.h"

ArrayObject *gk_wrap_array(MemoryObject *memory, PyArray_Descr *dtype, const gk_view *view,
                           bool readonly) {
    int rank = view->rank;
    ArrayObject *self = PyObject_NewVar(ArrayObject, gk.classes.array, 2 * (Py_ssize_t)rank);
    if (!self) return NULL;
    self->memory = (MemoryObject *)Py_NewRef(memory);
    self->dtype = (PyArray_Descr *)Py_NewRef(dtype);
    self->weak_references = NULL;
    self->view = (gk_view){view->address, rank, self->numbers, self->numbers + rank};
    for (int d = 0; d < rank; ++d) {
        self->view.shape[d] = view->shape[d];
        self->view.strides[d] = view->strides[d];
    }
    self->size = gk_element_count(rank, view->shape);
    self->itemsize = PyDataType_ELSIZE(dtype);
    self->type = gk_type_of(dtype);
    self->contiguous = gk_is_contiguous(view, self->itemsize);
    self->readonly = readonly;
    self->is_value = false;
    return self;
}

ArrayObject *gk_new_array(gk_queue *queue, PyArray_Descr *dtype, int rank, const int64_t *shape) {
    int64_t strides[GK_MAX_DIMENSIONS], itemsize = PyDataType_ELSIZE(dtype);
    gk_view view = {0, rank, (int64_t *)shape, strides};
    for (int d = 0; d < rank; ++d)
        if (shape[d] < 0)
            return (ArrayObject *)PyErr_Format(
                PyExc_ValueError, "a shape cannot have a negative extent (%lld)", shape[d]);
    if (!gk_contiguous_strides(rank, shape, itemsize, strides))
        return (ArrayObject *)PyErr_Format(PyExc_ValueError,
                                           "the array is too big: the limit is 2^63 - 1 bytes");
    MemoryObject *memory = gk_allocate_memory(queue, gk_element_count(rank, shape) * itemsize);
    if (!memory) return NULL;
    if (memory->block) view.address = memory->block->address;
    ArrayObject *self = gk_wrap_array(memory, dtype, &view, false);
    Py_DECREF(memory);
    return self;
}

int gk_refuse_rank(void) {
    return gk_error(PyExc_ValueError, "a device array can have at most %d dimensions",
                    GK_MAX_DIMENSIONS);
}

int gk_parse_extents(const char *what, PyObject *argument, int64_t *extents) {
    if (!PySequence_Check(argument) || PyArray_IsZeroDim(argument) ||
        (gk_is_array(argument) && ((ArrayObject *)argument)->view.rank == 0))
        return gk_parse_integer(what, argument, extents) < 0 ? -1 : 1;
    Py_ssize_t count = PySequence_Size(argument);
    if (count > GK_MAX_DIMENSIONS) return gk_refuse_rank();
    for (Py_ssize_t d = 0; d < count; ++d) {
        PyObject *item = PySequence_GetItem(argument, d);
        int parsed = item ? gk_parse_integer(what, item, &extents[d]) : -1;
        Py_XDECREF(item);
        if (parsed < 0) return -1;
    }
    return (int)count;
}

int gk_refuse_shapes(const char *format, const gk_view *a, const gk_view *b) {
    PyObject *first = gk_tuple_of(a->rank, a->shape);
    PyObject *second = first ? gk_tuple_of(b->rank, b->shape) : NULL;
    if (second) PyErr_Format(PyExc_ValueError, format, first, second);
    Py_XDECREF(first);
    Py_XDECREF(second);
    return -1;
}

int gk_require_writable(const ArrayObject *array) {
    if (!array->readonly) return gk_prepare_write(array);
    if (gk_is_element(array))
        return gk_error(PyExc_ValueError, "an element is read-only: " GK_ELEMENT_ADVICE);
    return gk_error(PyExc_ValueError, "the array is read-only");
}

static void array_dealloc(ArrayObject *self) {
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    Py_DECREF(self->memory);
    Py_DECREF(self->dtype);
    gk_free_object(self);
}

static PyObject *get_shape(ArrayObject *self, void *Py_UNUSED(closure)) {
    return gk_tuple_of(self->view.rank, self->view.shape);
}

static PyObject *get_strides(ArrayObject *self, void *Py_UNUSED(closure)) {
    return gk_tuple_of(self->view.rank, self->view.strides);
}

static PyObject *get_nbytes(ArrayObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(self->size * self->itemsize);
}

/* An element's address would be that of a copy, which is about to die. */
static PyObject *get_pointer(ArrayObject *self, void *Py_UNUSED(closure)) {
    if (gk_is_element(self))
        return PyErr_Format(PyExc_AttributeError, "an element has no ptr: " GK_ELEMENT_ADVICE);
    return gk_reveal_address(self) < 0 ? NULL : PyLong_FromUnsignedLongLong(self->view.address);
}

static PyObject *get_device(ArrayObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(gk_array_device(self));
}

/* Shows no values: a repr that waited for the device could hang a debugger or hide a fault. */
static PyObject *array_repr(ArrayObject *self) {
    PyObject *shape = get_shape(self, NULL);
    if (!shape) return NULL;
    PyObject *text = PyUnicode_FromFormat("<DeviceArray %S %S on %U>", self->dtype, shape,
                                          gk_array_device(self)->label);
    Py_DECREF(shape);
    return text;
}

static PyObject *array_str(PyObject *self) { return PyObject_CallOneArg(gk.hooks.array_str, self); }

static PyObject *item(ArrayObject *self, PyObject *Py_UNUSED(unused)) {
    if (self->size != 1)
        return PyErr_Format(PyExc_ValueError,
                            "only an array of one element has a single value; this has %lld",
                            self->size);
    gk_queue *queue = gk_own_queue(gk_array_device(self));
    PyObject *host = queue ? gk_download(queue, self) : NULL;
    PyObject *value = host ? PyObject_CallMethod(host, "item", NULL) : NULL;
    Py_XDECREF(host);
    return value;
}

static PyObject *convert_item(ArrayObject *self, PyTypeObject *type) {
    PyObject *value = item(self, NULL);
    PyObject *converted = value ? PyObject_CallOneArg((PyObject *)type, value) : NULL;
    Py_XDECREF(value);
    return converted;
}

static PyObject *to_int(ArrayObject *self) { return convert_item(self, &PyLong_Type); }

static PyObject *to_float(ArrayObject *self) { return convert_item(self, &PyFloat_Type); }

static PyObject *to_complex(ArrayObject *self, PyObject *Py_UNUSED(unused)) {
    return convert_item(self, &PyComplex_Type);
}

static PyObject *to_index(ArrayObject *self) {
    if (gk_is_one_integer(self)) return item(self, NULL);
    return PyErr_Format(PyExc_TypeError, "%R is not one integer", self);
}

static PyObject *round_item(ArrayObject *self, PyObject *args) {
    PyObject *digits = NULL;
    if (!PyArg_UnpackTuple(args, "__round__", 0, 1, &digits)) return NULL;
    if (self->view.rank > 0)
        return PyErr_Format(PyExc_TypeError, "round() takes one element; use numpy.round");
    gk_queue *queue = gk_own_queue(gk_array_device(self));
    PyObject *value = queue ? gk_download(queue, self) : NULL;
    if (value) value = PyArray_Return((PyArrayObject *)value);
    if (value)
        Py_SETREF(value, PyObject_CallMethod(value, "__round__", digits ? "(O)" : NULL, digits));
    return value;
}

static PyObject *format_item(ArrayObject *self, PyObject *specification) {
    if (PyUnicode_Check(specification) && PyUnicode_GET_LENGTH(specification) == 0)
        return array_str((PyObject *)self);
    PyObject *value = item(self, NULL);
    PyObject *text = value ? PyObject_Format(value, specification) : NULL;
    Py_XDECREF(value);
    return text;
}

static int to_bool(ArrayObject *self) {
    PyObject *value = convert_item(self, &PyBool_Type);
    Py_XDECREF(value);
    return value ? value == Py_True : -1;
}

static PyObject *shallow_copy(ArrayObject *self, PyObject *Py_UNUSED(unused)) {
    gk_queue *queue = gk_queue_for(gk_array_device(self), NULL);
    return queue ? (PyObject *)gk_copy_as(queue, self, self->dtype) : NULL;
}

static PyObject *readonly_view(ArrayObject *self, PyObject *Py_UNUSED(unused)) {
    if (self->readonly) return Py_NewRef(self);
    return (PyObject *)gk_wrap_array(self->memory, self->dtype, &self->view, true);
}

static PyObject *get_cuda_interface(PyObject *self, void *Py_UNUSED(closure)) {
    return PyObject_CallOneArg(gk.hooks.cuda_interface, self);
}

/* Steals `part`, which may be NULL. */
static int assign_part(PyObject *part, PyObject *value) {
    int result = part ? gk_array_assign((ArrayObject *)part, Py_Ellipsis, value) : -1;
    Py_XDECREF(part);
    return result;
}

static int set_real(ArrayObject *self, PyObject *value, void *closure) {
    return assign_part(gk_array_real(self, closure), value);
}

static int set_imag(ArrayObject *self, PyObject *value, void *closure) {
    return assign_part(gk_array_imag(self, closure), value);
}

static PyMemberDef array_members[] = {
    {"dtype", T_OBJECT_EX, offsetof(ArrayObject, dtype), READONLY, "The NumPy element type."},
    {"ndim", T_INT, offsetof(ArrayObject, view.rank), READONLY, "The number of dimensions."},
    {"size", T_LONGLONG, offsetof(ArrayObject, size), READONLY, "The number of elements."},
    {"itemsize", T_LONGLONG, offsetof(ArrayObject, itemsize), READONLY, "Bytes in an element."},
    {"_address", T_ULONGLONG, offsetof(ArrayObject, view.address), READONLY, NULL},
    {"_contiguous", T_BOOL, offsetof(ArrayObject, contiguous), READONLY, NULL},
    {"_is_value", T_BOOL, offsetof(ArrayObject, is_value), READONLY, NULL},
    {"_readonly", T_BOOL, offsetof(ArrayObject, readonly), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(ArrayObject, weak_references), READONLY, NULL},
    {0},
};

static PyGetSetDef array_properties[] = {
    {"shape", (getter)get_shape, NULL, "The extent of each dimension.", NULL},
    {"strides", (getter)get_strides, NULL, "Bytes between neighbours in each dimension.", NULL},
    {"nbytes", (getter)get_nbytes, NULL, "Bytes in all the elements.", NULL},
    {"ptr", (getter)get_pointer, NULL, "The device address of the first element.", NULL},
    {"device", (getter)get_device, NULL, "The device that holds the array.", NULL},
    {"real", (getter)gk_array_real, (setter)set_real, "A view of the real parts.", NULL},
    {"imag", (getter)gk_array_imag, (setter)set_imag,
     "A view of the imaginary parts; read-only zeros for a real array.", NULL},
    {"__cuda_array_interface__", get_cuda_interface, NULL, NULL, NULL},
    {"T", (getter)gk_array_transposed, NULL, "A view with the dimensions reversed.", NULL},
    {"mT", (getter)gk_array_matrices_transposed, NULL,
     "A view with the last two dimensions exchanged.", NULL},
    {0},
};

/* As in NumPy, whether any element is equal. */
static int contains(PyObject *self, PyObject *value) {
    PyObject *found = PyObject_RichCompare(self, value, Py_EQ);
    if (found && !PyBool_Check(found)) Py_SETREF(found, PyObject_CallMethod(found, "any", NULL));
    int answer = found ? PyObject_IsTrue(found) : -1;
    Py_XDECREF(found);
    return answer;
}

GK_HOOK_METHOD(to_dlpack)
GK_HOOK_METHOD(dlpack_device)
GK_HOOK_METHOD(reduce_array)
GK_HOOK_METHOD(array_html)
GK_HOOK_METHOD(pretty_array)
GK_HOOK_METHOD(array_function)

#define X(name, parameters, summary)                                                               \
    static PyObject *method_##name(PyObject *self, PyObject *args, PyObject *kwargs) {             \
        return PyObject_CallFunction(gk.hooks.array_method, "OsOO", self, #name, args,             \
                                     kwargs ? kwargs : Py_None);                                   \
    }
GK_NUMPY_METHODS(X)
#undef X

#define NUMPY_METHOD(name, parameters, summary)                                                    \
    {#name, GK_METHOD(method_##name), GK_WITH_KEYWORDS,                                            \
     #name "($self, /, " parameters ")\n--\n\n" summary},

static PyMethodDef array_methods[] = {
    GK_NUMPY_METHODS(NUMPY_METHOD)
#define X(name, dtype, summary)                                                                    \
    {#name, GK_METHOD(gk_##name), METH_FASTCALL | METH_KEYWORDS,                                   \
     #name "($self, /, " GK_REDUCTION_DOC(dtype, summary)},
        GK_ARRAY_REDUCTIONS(X)
#undef X
            {"get", GK_METHOD(gk_array_get), GK_WITH_KEYWORDS,
             "get($self, /, out=None, *, stream=None, wait=True)\n--\n\n"
             "Wait, and copy to a new NumPy array, or into `out`, which has this shape and "
             "dtype.\n\n"
             "With wait=False a copy into pinned memory, as the new array then is, is only "
             "queued."},
    {"set", GK_METHOD(gk_array_set), GK_WITH_KEYWORDS,
     "set($self, /, host, *, stream=None, wait=True)\n--\n\n"
     "Copy in data of this shape. Its dtype may differ within its kind, as for numpy.copyto.\n\n"
     "With wait=False a copy from pinned memory is only queued: leave `host` alone until it ends."},
    {"fill", GK_METHOD(gk_array_fill), GK_WITH_KEYWORDS,
     "fill($self, /, value, *, stream=None)\n--\n\nSet every element to `value`."},
    {"copy", GK_METHOD(gk_array_copy), GK_WITH_KEYWORDS,
     "copy($self, /, *, stream=None)\n--\n\nA C-contiguous copy."},
    {"astype", GK_METHOD(gk_array_astype), GK_WITH_KEYWORDS,
     "astype($self, /, dtype, *, copy=True, stream=None)\n--\n\n"
     "A C-contiguous copy cast to `dtype`; with copy=False, the array itself if it has it."},
    {"to_device", GK_METHOD(gk_array_to_device), GK_WITH_KEYWORDS,
     "to_device($self, /, device, *, stream=None)\n--\n\n"
     "A copy on `device`, or the array itself if it is there. `stream` is one of `device`'s."},
    {"reshape", GK_METHOD(gk_array_reshape), METH_VARARGS,
     "reshape($self, /, *shape)\n--\n\n"
     "A view in another shape, or a copy if the strides allow none. One extent may be -1."},
    {"view", GK_METHOD(gk_array_view), GK_WITH_KEYWORDS,
     "view($self, /, dtype=None)\n--\n\nThe same bytes, seen as `dtype`."},
    {"conj", GK_METHOD(gk_array_conjugate), METH_NOARGS,
     "conj($self, /)\n--\n\nThe complex conjugate; a real array is its own."},
    {"conjugate", GK_METHOD(gk_array_conjugate), METH_NOARGS,
     "conjugate($self, /)\n--\n\nThe same as conj()."},
    {"item", GK_METHOD(item), METH_NOARGS,
     "item($self, /)\n--\n\nWait, and return the one element as a Python number."},
    {"_view_at", GK_METHOD(gk_view_at), METH_O, NULL},
    {"_readonly_view", GK_METHOD(readonly_view), METH_NOARGS, NULL},
    {"__array_ufunc__", GK_METHOD(gk_array_ufunc), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"to_numpy", GK_METHOD(gk_array_to_numpy), GK_WITH_KEYWORDS,
     "to_numpy($self, /, dtype=None)\n--\n\n"
     "Wait, and copy to a new NumPy array. Matplotlib looks for this name."},
    {"__array_function__", GK_METHOD(array_function), GK_WITH_KEYWORDS, NULL},
    {"__array__", GK_METHOD(gk_array_to_numpy), GK_WITH_KEYWORDS, NULL},
    {"__reduce_ex__", GK_METHOD(reduce_array), GK_WITH_KEYWORDS, NULL},
    {"_repr_html_", GK_METHOD(array_html), GK_WITH_KEYWORDS, NULL},
    {"_repr_pretty_", GK_METHOD(pretty_array), GK_WITH_KEYWORDS, NULL},
    {"__dlpack__", GK_METHOD(to_dlpack), GK_WITH_KEYWORDS, NULL},
    {"__dlpack_device__", GK_METHOD(dlpack_device), GK_WITH_KEYWORDS, NULL},
    {"__complex__", GK_METHOD(to_complex), METH_NOARGS, NULL},
    {"__round__", GK_METHOD(round_item), METH_VARARGS, NULL},
    {"__format__", GK_METHOD(format_item), METH_O, NULL},
    {"__copy__", GK_METHOD(shallow_copy), METH_NOARGS, NULL},
    {"__deepcopy__", GK_METHOD(shallow_copy), METH_O, NULL},
    {0},
};

#define BINARY_SLOTS(slot, ufunc)                                                                  \
    {Py_nb_##slot, gk_operator_##slot}, {Py_nb_inplace_##slot, gk_in_place_##slot},
#define UNARY_SLOT(slot, ufunc) {Py_nb_##slot, gk_operator_##slot},

static PyType_Slot array_slots[] = {
    {Py_tp_doc, "An n-dimensional array on a device, with NumPy's shapes, strides and dtypes.\n\n"
                "Make one with asarray, empty, zeros and their like. Slices are views, and an "
                "element is a value."},
    {Py_tp_dealloc, array_dealloc},
    {Py_tp_repr, array_repr},
    {Py_tp_str, array_str},
    {Py_tp_richcompare, gk_compare},
    {Py_tp_members, array_members},
    {Py_tp_getset, array_properties},
    {Py_tp_methods, array_methods},
    {Py_mp_subscript, gk_array_index},
    {Py_mp_ass_subscript, gk_array_assign},
    {Py_sq_length, gk_array_length},
    {Py_sq_item, gk_array_item},
    {Py_sq_contains, contains},
    {Py_tp_iter, gk_iterate_array},
    {Py_nb_bool, to_bool},
    {Py_nb_int, to_int},
    {Py_nb_index, to_index},
    {Py_nb_float, to_float},
    GK_BINARY_OPERATORS(BINARY_SLOTS)
        GK_UNARY_OPERATORS(UNARY_SLOT){Py_nb_power, gk_operator_power},
    {Py_nb_inplace_power, gk_in_place_power},
    {Py_nb_divmod, gk_operator_divmod},
    {Py_nb_matrix_multiply, gk_operator_matmul},
    {Py_nb_inplace_matrix_multiply, gk_in_place_matmul},
    {0},
};

PyType_Spec gk_array_spec = {"gpukern.DeviceArray", offsetof(ArrayObject, numbers), sizeof(int64_t),
                             GK_INTERNAL_CLASS, array_slots};

static PyObject *empty(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    PyObject *extents, *type = Py_None, *name = NULL, *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O$OO:empty",
                                     (char *[]){"shape", "dtype", "device", "stream", NULL},
                                     &extents, &type, &name, &stream))
        return NULL;
    int64_t shape[GK_MAX_DIMENSIONS];
    int rank = gk_parse_extents("an extent of a shape", extents, shape);
    DeviceObject *device = NULL;
    if (rank < 0 || (gk_given(name) && !(device = gk_device_from(name)))) return NULL;
    gk_queue *queue = gk_queue_for(device, stream);
    PyArray_Descr *dtype = queue ? gk_dtype_from(type) : NULL;
    ArrayObject *array = dtype ? gk_new_array(queue, dtype, rank, shape) : NULL;
    Py_XDECREF(dtype);
    return (PyObject *)array;
}

/* The array is new, and is divided as the device's operation says. */
static PyObject *guard_rows(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    Py_ssize_t row_bytes, gap_bytes;
    if (!PyArg_ParseTuple(args, "O!nn", gk.classes.array, &array, &row_bytes, &gap_bytes))
        return NULL;
    gk_device *device = gk_array_device(array)->device;
    const gk_block *block = array->memory->block;
    if (!device->checks_accesses || !block || row_bytes < 0 || gap_bytes <= 0)
        return PyErr_Format(PyExc_ValueError, "this array's rows cannot be guarded");
    device->operations->guard_rows(device, block->address, row_bytes, gap_bytes);
    Py_RETURN_NONE;
}

PyMethodDef gk_array_functions[] = {
    {"guard_rows", guard_rows, METH_VARARGS, NULL},
    {"empty", GK_METHOD(empty), GK_WITH_KEYWORDS,
     "empty(shape, dtype=None, *, device=None, stream=None)\n--\n\n"
     "A new array whose elements are not set. The default dtype is float64."},
    {"revealed_spans", gk_revealed_spans, METH_NOARGS, NULL},
    {"restride", gk_restride, METH_VARARGS, NULL},
    {0},
};
