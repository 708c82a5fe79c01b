/* gpukern's own kernels. Python compiles each on first use; after that, dispatch stays in C. */
#ifndef GK_BUILTIN_H
#define GK_BUILTIN_H

#include "python/kernel.h"

/* The objects are borrowed from the device, which keeps them for good. */
typedef struct {
    KernelObject *kernel;
    PyArray_Descr *result;   /* of a reduction */
    int elements_per_thread; /* in one turn of its loop */
} gk_builtin;

/* The kernel for `operation`, a string literal, over a merged walk of these types. A `dense` one
 * has contiguous operands, aligned to 16 bytes. */
int gk_find_builtin(DeviceObject *device, const char *operation, const gk_walk *walk, bool dense,
                    const gk_type *types, gk_builtin *builtin);

typedef struct {
    const gk_walk *walk;
    void *job; /* points to the kernel's second parameter, if it has one */
    int blocks, threads;
    ArrayObject *arrays[GK_MAX_OPERANDS + 1]; /* all that it touches; NULL where unused */
} gk_builtin_launch;

int gk_run_builtin(gk_queue *queue, const gk_builtin *builtin, const gk_builtin_launch *launch);

#endif
