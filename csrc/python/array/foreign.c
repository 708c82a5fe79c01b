/* Arrays over memory that belongs to something else, and ours in other hands. */
#include "python/array/foreign.h"

#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

PyObject *gk_share_array(PyObject *object) {
    if (gk_is_array(object)) return Py_NewRef(object);
    if (PyArray_Check(object) || PyArray_IsAnyScalar(object)) Py_RETURN_NONE;
    return PyObject_CallOneArg(gk.hooks.share_array, object);
}

/* Whether the owner is an array of ours whose span has all of the view's bytes. */
static bool lies_within(PyObject *owner, const gk_view *view, int64_t itemsize) {
    const ArrayObject *array = (ArrayObject *)owner;
    if (!owner || !gk_is_array(owner) || !array->size) return false;
    gk_address low, high, start, end;
    gk_find_span(&array->view, array->itemsize, &start, &end);
    gk_find_span(view, itemsize, &low, &high);
    return start <= low && low < high && high <= end;
}

PyObject *gk_borrow_array(DeviceObject *device, PyObject *owner, PyArray_Descr *dtype,
                          gk_view *view, bool strided, bool readonly) {
    int64_t dense[GK_MAX_DIMENSIONS];
    bool valid = true;
    for (int d = 0; d < view->rank; ++d) valid &= view->shape[d] >= 0;
    if (!valid || !gk_contiguous_strides(view->rank, view->shape, PyDataType_ELSIZE(dtype),
                                         strided ? dense : view->strides))
        return PyErr_Format(PyExc_ValueError, "the shared array has an impossible shape");
    /* The pool orders such a view's uses, so it needs no event when it dies. */
    if (lies_within(owner, view, PyDataType_ELSIZE(dtype)))
        return (PyObject *)gk_wrap_array(((ArrayObject *)owner)->memory, dtype, view, readonly);
    if (gk_limit_held(device, GK_FOR_IMPORT) < 0) return NULL;
    MemoryObject *memory = gk_borrow_memory(device, owner);
    ArrayObject *array = memory ? gk_wrap_array(memory, dtype, view, readonly) : NULL;
    if (array) memory->bytes = array->size * array->itemsize;
    Py_XDECREF(memory);
    return (PyObject *)array;
}

static PyObject *borrow_memory(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    PyObject *owner, *type, *shape, *strides;
    unsigned long long address;
    int readonly;
    if (!PyArg_ParseTuple(args, "O!OKOOOp", gk.classes.device, &device, &owner, &address, &type,
                          &shape, &strides, &readonly))
        return NULL;
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, address);
    view->rank = gk_parse_extents("an extent of a shape", shape, view->shape);
    if (view->rank < 0) return NULL;
    int count =
        gk_given(strides) ? gk_parse_extents("a stride", strides, view->strides) : view->rank;
    if (count < 0) return NULL;
    if (count != view->rank)
        return PyErr_Format(PyExc_ValueError, "shape %R does not go with strides %R", shape,
                            strides);
    PyArray_Descr *dtype = gk_dtype_from(type);
    if (owner == Py_None) owner = NULL;
    PyObject *array =
        dtype ? gk_borrow_array(device, owner, dtype, view, gk_given(strides), readonly) : NULL;
    Py_XDECREF(dtype);
    return array;
}

static PyObject *forbid_library_capture(PyObject *Py_UNUSED(module), PyObject *name) {
    DeviceObject *device = gk_device_from(name);
    return !device || gk_forbid_library_capture(device) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *forbid_captured(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    if (!PyArg_ParseTuple(args, "O!", gk.classes.array, &array) ||
        gk_forbid_captured(array->memory, "another library's work on its arrays") < 0)
        return NULL;
    Py_RETURN_NONE;
}

/* The array is another library's. A handle other than 0 is that of the stream that produces it. */
static PyObject *adopt_array(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    unsigned long long handle;
    if (!PyArg_ParseTuple(args, "O!K", gk.classes.array, &array, &handle)) return NULL;
    MemoryObject *memory = array->memory;
    gk_mark_shared(memory);
    if (!handle) Py_RETURN_NONE;
    if (gk_check_stream_handle(memory->device, handle) < 0 ||
        gk_follow(memory->device, NULL, (gk_stream)handle) < 0)
        return NULL;
    memory->producer = (gk_stream)handle;
    Py_RETURN_NONE;
}

/* Another library is about to use the array. A handle other than 0 is that of the stream that it
 * names. PyTorch names none to __cuda_array_interface__, and goes on in its current stream. */
static PyObject *lend_array(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    unsigned long long handle;
    if (!PyArg_ParseTuple(args, "O!K", gk.classes.array, &array, &handle)) return NULL;
    MemoryObject *memory = array->memory;
    DeviceObject *device = memory->device;
    if (gk_check_stream_handle(device, handle) < 0) return NULL;
    gk_stream followers[GK_MAX_LIBRARIES] = {(gk_stream)handle};
    int count = handle ? 1 : gk_find_current_streams(device, followers);
    if (count < 0) return NULL;
    for (int i = 0; i < count; ++i)
        if (gk_follow(device, followers[i], NULL) < 0) return NULL;
    gk_mark_shared(memory);
    memory->exported = true;
    Py_RETURN_NONE;
}

PyMethodDef gk_foreign_functions[] = {
    {"borrow_memory", borrow_memory, METH_VARARGS, NULL},
    {"borrow_dlpack", gk_borrow_dlpack, METH_VARARGS, NULL},
    {"export_dlpack", gk_export_dlpack, METH_VARARGS, NULL},
    {"forbid_library_capture", forbid_library_capture, METH_O, NULL},
    {"forbid_captured", forbid_captured, METH_VARARGS, NULL},
    {"adopt_array", adopt_array, METH_VARARGS, NULL},
    {"lend_array", lend_array, METH_VARARGS, NULL},
    {"pinned_empty", GK_METHOD(gk_pinned_empty), GK_WITH_KEYWORDS,
     "pinned_empty(shape, dtype=None, *, device=None)\n--\n\n"
     "A NumPy array in pinned memory, which is freed with it. Its elements are not set.\n\n"
     "Copies to and from it run at full speed, and with wait=False they overlap other work."},
    {0},
};
