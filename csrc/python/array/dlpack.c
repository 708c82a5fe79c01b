/* DLPack capsules, both ways. gpukern/_array/_interop.py has the protocol's rules. */
#include "python/array/foreign.h"

#include <stdatomic.h>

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
#define DLPACK_COPIED 2
#define LEGACY "dltensor"
#define VERSIONED "dltensor_versioned"

/* NumPy's kind for each of DLPack's type codes. */
static const char dlpack_kinds[] = {'i', 'u', 'f', 0, 0, 'c', 'b'};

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
    if (tensor->rank < 0 || (tensor->rank > 0 && !tensor->shape))
        return PyErr_Format(PyExc_ValueError, "the shared array has an impossible shape");
    gk_draft draft;
    gk_view *view = gk_start_draft(&draft, (gk_address)tensor->data + tensor->byte_offset);
    for (; view->rank < tensor->rank; ++view->rank) {
        view->shape[view->rank] = tensor->shape[view->rank];
        /* CuPy 14 divides a negative stride as if it were unsigned. Wrapping round undoes that. */
        if (tensor->strides)
            view->strides[view->rank] =
                (int64_t)((uint64_t)tensor->strides[view->rank] * PyDataType_ELSIZE(dtype));
    }
    return gk_borrow_array(device, owner, dtype, view, tensor->strides != NULL, readonly);
}

/* The destructor of a capsule that nobody has consumed, and of the owner of an imported tensor. */
static void release_capsule(PyObject *capsule) {
    PyObject *type, *value, *traceback; /* A deleter may run Python code. */
    PyErr_Fetch(&type, &value, &traceback);
    if (PyCapsule_IsValid(capsule, LEGACY)) {
        dlpack_legacy *legacy = PyCapsule_GetPointer(capsule, LEGACY);
        if (legacy->release) legacy->release(legacy);
    } else if (PyCapsule_IsValid(capsule, VERSIONED)) {
        dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, VERSIONED);
        if (versioned->release) versioned->release(versioned);
    }
    PyErr_Restore(type, value, traceback);
}

PyObject *gk_borrow_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O!O", gk.classes.device, &device, &capsule)) return NULL;
    bool is_legacy = PyCapsule_IsValid(capsule, LEGACY);
    if (!is_legacy && !PyCapsule_IsValid(capsule, VERSIONED))
        return PyErr_Format(PyExc_TypeError, "__dlpack__ returned %R, not an unused DLPack capsule",
                            capsule);
    const char *name = is_legacy ? LEGACY : VERSIONED;
    void *managed = PyCapsule_GetPointer(capsule, name);
    PyObject *owner = PyCapsule_New(managed, name, release_capsule), *array;
    if (!owner) return NULL;
    PyCapsule_SetName(capsule, is_legacy ? "used_" LEGACY : "used_" VERSIONED);
    const dlpack_versioned *versioned = managed;
    if (is_legacy)
        array = borrow_tensor(device, owner, &((dlpack_legacy *)managed)->tensor, false);
    else if (versioned->major == 1)
        array =
            borrow_tensor(device, owner, &versioned->tensor, versioned->flags & DLPACK_READ_ONLY);
    else
        array = PyErr_Format(PyExc_BufferError, "DLPack version %u is not supported; 1 is",
                             versioned->major);
    Py_DECREF(owner);
    return array;
}

typedef struct exported {
    union {
        dlpack_legacy legacy;
        dlpack_versioned versioned;
    };
    ArrayObject *array;
    gk_loan loan; /* has no array unless the consumer is JAX */
    struct exported *next;
    int64_t numbers[]; /* the shape, then the strides */
} exported;

static _Atomic(exported *) abandoned;

void gk_release_exports(void) {
    if (!atomic_load_explicit(&abandoned, memory_order_relaxed)) return;
    for (exported *item = atomic_exchange(&abandoned, NULL), *next; item; item = next) {
        next = item->next;
        if (item->loan.array) gk_end_loan(&item->loan);
        Py_DECREF(item->array);
        free(item);
    }
}

/* A consumer's own thread may hold a lock that the GIL's holder wants, or be in a CUDA callback,
 * where driver calls are forbidden. So it leaves the array to a later call, as exit does. */
static void release_export(exported *item) {
    item->next = abandoned;
    while (!atomic_compare_exchange_weak(&abandoned, &item->next, item)) continue;
    if (!Py_IsInitialized() || !PyGILState_GetThisThreadState()) return;
    PyGILState_STATE held = PyGILState_Ensure();
    gk_release_exports();
    PyGILState_Release(held);
}

static void release_legacy(dlpack_legacy *legacy) { release_export(legacy->context); }

static void release_versioned(dlpack_versioned *versioned) { release_export(versioned->context); }

PyObject *gk_export_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    ArrayObject *array;
    dlpack_tensor tensor = {.lanes = 1};
    int versioned, copied, immutable;
    if (!PyArg_ParseTuple(args, "O!(ii)ppp", gk.classes.array, &array, &tensor.device_type,
                          &tensor.device_index, &versioned, &copied, &immutable))
        return NULL;
    gk_release_exports();
    const char *kind = memchr(dlpack_kinds, array->dtype->kind, sizeof dlpack_kinds);
    if (!kind)
        return PyErr_Format(PyExc_BufferError, "DLPack has no type for %S; export its fields",
                            array->dtype);
    int rank = array->view.rank;
    exported *item = malloc(sizeof *item + sizeof(int64_t) * 2 * rank);
    if (!item) return PyErr_NoMemory();
    tensor.data = array->size ? (void *)array->view.address : NULL;
    tensor.rank = rank;
    tensor.code = (uint8_t)(kind - dlpack_kinds);
    tensor.bits = (uint8_t)(8 * array->itemsize);
    tensor.shape = item->numbers;
    tensor.strides = item->numbers + rank;
    for (int d = 0; d < rank; ++d) {
        tensor.shape[d] = array->view.shape[d];
        tensor.strides[d] = array->view.strides[d] / array->itemsize;
    }
    /* Consumers that insist on C order compare even the strides that are never used. */
    if (array->contiguous) gk_contiguous_strides(rank, tensor.shape, 1, tensor.strides);
    uint64_t flags = (array->readonly ? DLPACK_READ_ONLY : 0) | (copied ? DLPACK_COPIED : 0);
    if (versioned)
        item->versioned = (dlpack_versioned){1, 0, item, release_versioned, flags, tensor};
    else
        item->legacy = (dlpack_legacy){tensor, item, release_legacy};
    PyObject *capsule = PyCapsule_New(item, versioned ? VERSIONED : LEGACY, release_capsule);
    if (!capsule) {
        free(item);
        return NULL;
    }
    item->array = (ArrayObject *)Py_NewRef(array);
    item->loan.array = NULL;
    if (immutable) gk_start_loan(&item->loan, array);
    return capsule;
}
