/* In NumPy any byte but 0 is a true bool, while C++ assumes 0 or 1. Our own kernels test each byte
 * as they load it. For a user's kernel, memory remembers whether it may hold other bytes. */
#include "python/array/array.h"

bool gk_has_odd_bools(PyArrayObject *host) {
    const unsigned char *bytes = PyArray_DATA(host);
    unsigned char bits = 0;
    for (npy_intp i = 0, count = PyArray_SIZE(host); i < count; ++i) bits |= bytes[i];
    return bits > 1;
}

ArrayObject *gk_plain_bools(gk_queue *queue, ArrayObject *array, bool in_place, PyObject **keep) {
    if (!array->size) return array;
    ArrayObject *plain =
        in_place ? (ArrayObject *)Py_NewRef(array)
                 : gk_new_array(queue, array->dtype, array->view.rank, array->view.shape);
    if (!plain) return NULL;
    bool done = (*keep || (*keep = PyList_New(0))) &&
                PyList_Append(*keep, (PyObject *)plain) == 0 &&
                gk_convert_elements(queue, plain, array) == 0;
    Py_DECREF(plain);
    return done ? plain : NULL;
}
