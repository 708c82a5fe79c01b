/* Our memory while JAX has it. JAX assumes that its arrays never change, so nothing of ours may
 * write to such a loan until JAX has given it back and finished reading. */
#include "python/array/foreign.h"

#include "python/compute/work.h"
#include "python/runtime/graph.h"

/* JAX gives a dead array back from a thread of its own, shortly after the last work on it. */
#define GRACE_NS 500000000
#define PAUSE_NS 100000

void gk_start_loan(gk_loan *loan, const ArrayObject *array) {
    *loan = (gk_loan){.array = array, .next = array->memory->loans};
    array->memory->loans = loan;
}

void gk_end_loan(gk_loan *loan) {
    MemoryObject *memory = loan->array->memory;
    gk_loan **link = &memory->loans;
    while (*link != loan) link = &(*link)->next;
    *link = loan->next;
    memory->loan_may_be_read = true;
}

static bool is_on_loan(const MemoryObject *memory, const ArrayObject *part) {
    gk_release_exports();
    for (const gk_loan *loan = memory->loans; loan; loan = loan->next)
        if (!part || gk_arrays_may_overlap(loan->array, part)) return true;
    return false;
}

static int await_return(MemoryObject *memory, const ArrayObject *part) {
    if (gk_wait_for_device(memory->device) < 0) return -1;
    int64_t start = gk_now();
    for (bool collected = false; is_on_loan(memory, part);) {
        int64_t waited = gk_now() - start;
        if (waited > GRACE_NS && collected)
            return gk_error(PyExc_ValueError,
                            "the array is read-only while JAX shares it, since JAX's arrays must "
                            "not change. Delete the JAX array first, or give JAX a copy()");
        if (waited > GRACE_NS / 10 && !collected) {
            gk_collect_garbage();
            collected = true;
        }
        if (PyErr_CheckSignals() < 0) return -1;
        Py_BEGIN_ALLOW_THREADS
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        Py_END_ALLOW_THREADS
    }
    return 0;
}

int gk_recall_loans(MemoryObject *memory, const ArrayObject *part) {
    if (is_on_loan(memory, part) && await_return(memory, part) < 0) return -1;
    if (!memory->loan_may_be_read) return 0;
    memory->loan_may_be_read = false;
    if (gk_wait_for_device(memory->device) == 0) return 0;
    memory->loan_may_be_read = true;
    return -1;
}

int gk_prepare_write(const ArrayObject *array) {
    MemoryObject *memory = array->memory;
    if (gk_capture_count) memory->graph_may_write = true;
    return memory->shared ? gk_recall_loans(memory, array) : 0;
}
