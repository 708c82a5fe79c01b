/* What the files that share memory with other libraries and with NumPy have in common. */
#ifndef GK_FOREIGN_H
#define GK_FOREIGN_H

#include "python/array/array.h"

/* foreign.c */

/* An array over `owner`'s memory. Without `strided`, the view's strides are filled in. */
PyObject *gk_borrow_array(DeviceObject *device, PyObject *owner, PyArray_Descr *dtype,
                          gk_view *view, bool strided, bool readonly);

/* dlpack.c */

PyObject *gk_borrow_dlpack(PyObject *module, PyObject *args);
PyObject *gk_export_dlpack(PyObject *module, PyObject *args);

/* loans.c */

/* Elements that JAX shares. Whoever owns the record keeps the array alive. */
typedef struct gk_loan {
    const ArrayObject *array;
    struct gk_loan *next;
} gk_loan;

void gk_start_loan(gk_loan *loan, const ArrayObject *array);
void gk_end_loan(gk_loan *loan);

/* pinned.c */

bool gk_is_pinned(DeviceObject *device, const void *host);
PyObject *gk_new_pinned(DeviceObject *device, PyArray_Descr *dtype, int rank, const int64_t *shape);
PyObject *gk_pinned_empty(PyObject *module, PyObject *args, PyObject *kwargs);

#endif
