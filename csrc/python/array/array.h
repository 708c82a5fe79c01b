/* gpukern.DeviceArray. An array never changes its shape, strides, dtype or address. */
#ifndef GK_ARRAY_H
#define GK_ARRAY_H

#include "python/array/dtypes.h"
#include "python/runtime/memory.h"

#include "core/layout.h"

typedef struct {
    PyObject_VAR_HEAD
    MemoryObject *memory;
    PyArray_Descr *dtype;
    PyObject *weak_references;
    gk_view view; /* its shape and strides point into `numbers` */
    int64_t size, itemsize;
    gk_type type;
    bool contiguous, readonly;
    /* It stands for one of NumPy's scalars, so `+=` makes a new one; or it is a view of an element.
     */
    bool is_value;
    int64_t numbers[];
} ArrayObject;

/* A view with room of its own, in which to describe a new array. */
typedef struct {
    gk_view view;
    int64_t shape[GK_MAX_DIMENSIONS], strides[GK_MAX_DIMENSIONS];
} gk_draft;

static inline gk_view *gk_start_draft(gk_draft *draft, gk_address address) {
    draft->view = (gk_view){address, 0, draft->shape, draft->strides};
    return &draft->view;
}

static inline bool gk_is_array(PyObject *object) { return Py_IS_TYPE(object, gk.classes.array); }

static inline DeviceObject *gk_array_device(const ArrayObject *array) {
    return array->memory->device;
}

/* A copy that indexing made, or a view of one. A write to it would not reach the indexed array. */
static inline bool gk_is_element(const ArrayObject *array) {
    return array->is_value && array->readonly;
}
#define GK_ELEMENT_ADVICE "x[i] is a copy of an element; x[i, ...] is the view"

/* Whether it can serve as an index, as NumPy's integer scalars can. */
static inline bool gk_is_one_integer(const ArrayObject *array) {
    return array->view.rank == 0 && PyDataType_ISINTEGER(array->dtype);
}

/* Call before queueing work that touches the array. */
static inline int gk_use_array(const ArrayObject *array, gk_queue *queue) {
    return gk_use_memory(array->memory, queue);
}

static inline gk_place gk_place_of(const ArrayObject *array) {
    return (gk_place){array->memory, array->view.address};
}

/* array.c. A `dtype` is borrowed, and from gk_dtype_from. */

ArrayObject *gk_wrap_array(MemoryObject *memory, PyArray_Descr *dtype, const gk_view *view,
                           bool readonly);
ArrayObject *gk_new_array(gk_queue *queue, PyArray_Descr *dtype, int rank, const int64_t *shape);

/* An integer or a sequence of them; signs are not checked. Returns their number. */
int gk_parse_extents(const char *what, PyObject *argument, int64_t *extents);
int gk_refuse_rank(void);

/* Raises a ValueError whose format has two %R for the views' shapes. */
int gk_refuse_shapes(const char *format, const gk_view *a, const gk_view *b);
int gk_require_writable(const ArrayObject *array);
extern PyMethodDef gk_array_functions[];

/* views.c */

/* Whether it has no masks or index arrays, and so gives a view or an element. */
bool gk_is_basic_index(PyObject *index);
/* What such an index selects, as a view even if that is one element. */
PyObject *gk_view_at(ArrayObject *self, PyObject *index);
PyObject *gk_array_transposed(ArrayObject *self, void *closure);
PyObject *gk_array_matrices_transposed(ArrayObject *self, void *closure);
PyObject *gk_restride(PyObject *module, PyObject *args);
PyObject *gk_array_real(ArrayObject *self, void *closure);
PyObject *gk_array_imag(ArrayObject *self, void *closure);
PyObject *gk_array_view(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_reshape(ArrayObject *self, PyObject *args);

/* A view if there is one, else a copy. The sizes are equal. */
ArrayObject *gk_reshaped(gk_queue *queue, ArrayObject *array, int rank, const int64_t *shape);

/* elements.c */

PyObject *gk_array_index(ArrayObject *self, PyObject *index);
Py_ssize_t gk_array_length(ArrayObject *self);
PyObject *gk_array_item(ArrayObject *self, Py_ssize_t position);
PyObject *gk_iterate_array(ArrayObject *array);

/* addresses.c */

int gk_reveal_address(const ArrayObject *array);

/* Bytes that hold the first address of each span, and the one after its last. */
PyObject *gk_revealed_spans(PyObject *module, PyObject *unused);

/* bools.c */

/* Whether a contiguous array of bools has a byte other than 0 and 1. */
bool gk_has_odd_bools(PyArrayObject *host);

/* The same truths as 0 and 1. The result is borrowed from the list `*keep`, which may be NULL. */
ArrayObject *gk_plain_bools(gk_queue *queue, ArrayObject *array, bool in_place, PyObject **keep);

/* copy.c */

/* Takes each element through a kernel. The arrays are aligned, not empty, and of one shape. */
int gk_convert_elements(gk_queue *queue, ArrayObject *to, ArrayObject *from);

/* Broadcasts and casts. The arrays are on the queue's device, and may overlap. */
int gk_copy_array(gk_queue *queue, ArrayObject *to, ArrayObject *from);

/* A contiguous copy. */
ArrayObject *gk_copy_as(gk_queue *queue, ArrayObject *array, PyArray_Descr *dtype);

/* Whether kernels can load its numbers. */
bool gk_is_aligned(const ArrayObject *array);

PyObject *gk_array_copy(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_astype(ArrayObject *self, PyObject *args, PyObject *kwargs);

/* transfer.c */

/* A new NumPy array with the same contents. */
PyObject *gk_download(gk_queue *queue, ArrayObject *array);
PyObject *gk_array_get(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_set(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_fill(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_to_device(ArrayObject *self, PyObject *args, PyObject *kwargs);
PyObject *gk_array_to_numpy(ArrayObject *self, PyObject *args, PyObject *kwargs);
int gk_array_assign(ArrayObject *self, PyObject *index, PyObject *value);

/* loans.c */

/* Call before queueing work that writes to the array; gk_require_writable does. */
int gk_prepare_write(const ArrayObject *array);

/* Waits until JAX is done with `part` of the memory, or all of it for NULL. Fails if it keeps it.
 */
int gk_recall_loans(MemoryObject *memory, const ArrayObject *part);

/* foreign.c */

/* A new reference to `object` as a device array, without copying; to None if it is not one. */
PyObject *gk_share_array(PyObject *object);
extern PyMethodDef gk_foreign_functions[];

#endif
