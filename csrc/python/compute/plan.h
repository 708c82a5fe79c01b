/* What Python works out once for an operation and its operands' types, and the kernels that it has
 * compiled for them. After the first call of each kind, dispatch stays in C. */
#ifndef GK_PLAN_H
#define GK_PLAN_H

#include "python/kernel/kernel.h"

/* These three are as Form, Access and Role in gpukern/_array/_plans.py. */

typedef enum { GK_FORM_FLAT, GK_FORM_TILED, GK_FORM_ACROSS_LINES, GK_FORM_WITHIN_LINES } gk_form;

/* How a kernel reaches an operand. 0 ends a list of them. */
typedef enum {
    GK_OPERAND_BY_ELEMENT = 1,
    GK_OPERAND_BY_VECTOR,
    GK_OPERAND_UNIFORM,
    GK_OPERAND_NO_MEMORY,
    GK_OPERAND_FLAT_INDEX,
} gk_operand_access;

/* What an argument of a user's kernel is. 0 ends a list of them. */
typedef enum { GK_ROLE_INPUT = 1, GK_ROLE_OUTPUT, GK_ROLE_MEMBER } gk_role;

/* The instance of a kernel that suits one call's strides; Layout in gpukern/_array/_plans.py. It is
 * a key, so it has no padding, and unused bytes are zero. */
typedef struct {
    DeviceObject *device;
    uint8_t form; /* a gk_form */
    uint8_t width, unroll;
    struct {
        uint8_t count, rank, narrow;
    } walks[2];                         /* the second is for a line */
    char accesses[GK_MAX_OPERANDS + 5]; /* a gk_operand_access for each */
} gk_layout;

/* See Plan in gpukern/_array/_plans.py, which the objects are borrowed from. */
typedef struct {
    PyObject *source, *build, *check;
    PyArray_Descr *results[2], *scalars[3];
    int state_bytes, indexed, compares;
    const char *roles; /* a gk_role for each argument */
    gk_parameter values;
    PyObject *kernels;
    gk_layout last_layout;
    KernelObject *last_kernel;
} gk_plan;

/* The plan for a tuple, which is stolen and may be NULL. If `plans` lacks it, `planner(*key)` makes
 * it. It lives as long as `plans`. */
gk_plan *gk_find_plan(PyObject *plans, PyObject *planner, PyObject *key);

/* For gpukern's own copies, reductions and scans. `dtype` and any of `dtypes` may be NULL. */
gk_plan *gk_builtin_plan(const char *operation, PyArray_Descr *dtype, int count,
                         PyArray_Descr *const *dtypes);

/* Borrowed from the plan. */
KernelObject *gk_plan_kernel(gk_plan *plan, const gk_layout *layout);

#endif
