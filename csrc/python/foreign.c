/* Arrays over memory that belongs to something else. */
#include "python/array.h"

/* DLPack's ABI, version 1. */
typedef struct {
    void *data;
    int32_t device_type, device_index, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* in elements; no strides means C order */
    uint64_t byte_offset;
} dlpack_tensor;

typedef struct dlpack_legacy {
    dlpack_tensor tensor;
    void *context;
    void (*release)(struct dlpack_legacy *);
} dlpack_legacy;

typedef struct dlpack_versioned {
    uint32_t major, minor;
    void *context;
    void (*release)(struct dlpack_versioned *);
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_versioned;

#define DLPACK_READ_ONLY 1

/* NumPy's kind for each of DLPack's type codes. */
static const char dlpack_kinds[] = {'i', 'u', 'f', 0, 0, 'c', 'b'};

PyObject *gk_share_array(PyObject *object) {
    if (gk_is_array(object)) return Py_NewRef(object);
    if (PyArray_Check(object) || PyArray_IsAnyScalar(object)) Py_RETURN_NONE;
    return PyObject_CallOneArg(gk.hooks.share_array, object);
}

/* Without `strided`, the view's strides are filled in. */
static PyObject *borrow(DeviceObject *device, PyObject *owner, PyArray_Descr *dtype, gk_view *view,
                        bool strided, bool readonly) {
    int64_t dense[GK_MAX_DIMENSIONS];
    bool valid = true;
    for (int d = 0; d < view->rank; ++d) valid &= view->shape[d] >= 0;
    if (!valid || !gk_contiguous_strides(view->rank, view->shape, PyDataType_ELSIZE(dtype),
                                         strided ? dense : view->strides))
        return PyErr_Format(PyExc_ValueError, "the shared array has an impossible shape");
    MemoryObject *memory = gk_borrow_memory(device, owner);
    ArrayObject *array = memory ? gk_wrap_array(memory, dtype, view, readonly) : NULL;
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
    PyObject *array =
        dtype ? borrow(device, owner, dtype, view, gk_given(strides), readonly) : NULL;
    Py_XDECREF(dtype);
    return array;
}

/* Borrowed. */
static PyArray_Descr *tensor_dtype(const dlpack_tensor *tensor) {
    for (int type = 0; type < GK_RECORD; ++type)
        if (tensor->code < sizeof dlpack_kinds && tensor->lanes == 1 &&
            gk_dtypes[type]->kind == dlpack_kinds[tensor->code] &&
            PyDataType_ELSIZE(gk_dtypes[type]) * 8 == tensor->bits)
            return gk_dtypes[type];
    PyErr_Format(PyExc_TypeError, "no dtype for DLPack's type code %d with %d bits and %d lanes",
                 tensor->code, tensor->bits, tensor->lanes);
    return NULL;
}

static PyObject *borrow_tensor(DeviceObject *device, PyObject *owner, const dlpack_tensor *tensor,
                               bool readonly) {
    PyArray_Descr *dtype = tensor_dtype(tensor);
    if (!dtype || (tensor->rank > GK_MAX_DIMENSIONS && gk_refuse_rank())) return NULL;
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, (gk_address)tensor->data + tensor->byte_offset);
    for (; view->rank < tensor->rank; ++view->rank) {
        view->shape[view->rank] = tensor->shape[view->rank];
        if (tensor->strides)
            view->strides[view->rank] = tensor->strides[view->rank] * PyDataType_ELSIZE(dtype);
    }
    return borrow(device, owner, dtype, view, tensor->strides != NULL, readonly);
}

/* The capsule is not renamed as used: it stays the owner, and its own destructor releases the
 * tensor when our last view dies. */
static PyObject *borrow_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O!O", gk.classes.device, &device, &capsule)) return NULL;
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        dlpack_legacy *legacy = PyCapsule_GetPointer(capsule, "dltensor");
        return borrow_tensor(device, capsule, &legacy->tensor, false);
    }
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return PyErr_Format(PyExc_TypeError, "__dlpack__ returned %R, not a DLPack capsule",
                            capsule);
    dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (versioned->major != 1)
        return PyErr_Format(PyExc_BufferError, "DLPack version %u is not supported; 1 is",
                            versioned->major);
    return borrow_tensor(device, capsule, &versioned->tensor, versioned->flags & DLPACK_READ_ONLY);
}

static PyObject *follow_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    unsigned long long handle;
    if (!PyArg_ParseTuple(args, "O!K", gk.classes.device, &device, &handle)) return NULL;
    if (gk_check(device, gk_order_streams(device->device, NULL, (gk_stream)handle))) return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gk_foreign_functions[] = {
    {"borrow_memory", borrow_memory, METH_VARARGS, NULL},
    {"borrow_dlpack", borrow_dlpack, METH_VARARGS, NULL},
    {"follow_stream", follow_stream, METH_VARARGS, NULL},
    {0},
};
