/* The live memory whose address has been read as a number. A kernel can reach it without being
 * given its array, which tuning must know. */
#include "python/array/array.h"

struct gk_span {
    gk_address low, high;
    struct gk_span *next, **link; /* `link` points to this one */
};

static struct gk_span *spans;

int gk_reveal_address(const ArrayObject *array) {
    if (!array->size) return 0;
    struct gk_span *span = array->memory->revealed;
    gk_address low, high;
    gk_find_span(&array->view, array->itemsize, &low, &high);
    if (span) {
        span->low = Py_MIN(span->low, low);
        span->high = Py_MAX(span->high, high);
        return 0;
    }
    if (!(span = PyMem_Malloc(sizeof *span))) return PyErr_NoMemory(), -1;
    *span = (struct gk_span){low, high, spans, &spans};
    if (spans) spans->link = &span->next;
    spans = array->memory->revealed = span;
    return 0;
}

void gk_forget_span(struct gk_span *span) {
    *span->link = span->next;
    if (span->next) span->next->link = span->link;
    PyMem_Free(span);
}

/* Making bytes runs no code that could change the list. */
PyObject *gk_revealed_spans(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    Py_ssize_t count = 0;
    for (const struct gk_span *span = spans; span; span = span->next) ++count;
    gk_address ends[2];
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof ends);
    if (!bytes) return NULL;
    char *to = PyBytes_AS_STRING(bytes);
    for (const struct gk_span *span = spans; span; span = span->next, to += sizeof ends) {
        ends[0] = span->low;
        ends[1] = span->high;
        memcpy(to, ends, sizeof ends);
    }
    return bytes;
}
