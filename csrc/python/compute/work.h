/* One call of an elementwise kernel, a reduction or a scan. */
#ifndef GK_WORK_H
#define GK_WORK_H

#include "python/compute/plan.h"

/* As in gpukern/_array/_declarations.py. Pointers inside structs count too. */
#define GK_MAX_GENERATED_PARAMETERS 64
#define GK_MAX_BODY_BYTES 2048

typedef struct {
    const char *function; /* for messages */
    PyObject *stream;     /* the `stream=` argument, or NULL */
    gk_queue *queue;      /* the first array decides it */
    gk_plan *plan;
    void *body; /* the kernel's function object */
    int count;
    ArrayObject *operands[GK_MAX_OPERANDS]; /* owned; NULL for one that is in no memory */
    uint32_t outputs, indices;              /* a bit for each operand that is one */
    int64_t itemsizes[GK_MAX_OPERANDS];     /* as the kernel sees them */
    /* The rest is for a user's kernel. */
    bool sized;   /* it has no elementwise array, only... */
    int64_t size; /* ...this many indices */
    const gk_region *regions;
    size_t region_count;
} gk_work;

/* work.c */

/* Stores a new reference to `value` as a device array on the work's device. Returns 1, or 0 with no
 * exception if it is no device array. `name` is the argument's, or NULL. */
int gk_offer_array(gk_work *work, const char *name, PyObject *value, ArrayObject **array);

/* The same, but anything else is an error; NULL and None are left out. */
int gk_take_array(gk_work *work, const char *name, PyObject *value, ArrayObject **array);

void gk_release_work(gk_work *work);

/* Whether the work's kernel can load and store an array's elements where they are. */
bool gk_suits_kernel(const gk_work *work, const ArrayObject *array);

/* Broadcasts the operands, after copying inputs that are misaligned. */
int gk_start_walk(gk_work *work, gk_walk *walk);

/* Adds an operand to a walk that has started: the flat index in its present shape... */
void gk_add_index(gk_work *work, gk_walk *walk);

/* ...or an output, whose strides are the caller's to set. Returns its number. */
int gk_add_output(gk_work *work, gk_walk *walk, ArrayObject *out);

bool gk_arrays_may_overlap(const ArrayObject *a, const ArrayObject *b);

/* The first of the work's regions that the array may overlap, or NULL. */
const gk_region *gk_find_overlap(const gk_work *work, const ArrayObject *array);

/* The elements in `bytes` of the widest operand, and at least one. */
int gk_chunk_width(const gk_work *work, int bytes);

/* Fills in the layout for chunks along the last dimension of a merged walk. `other`, if not NULL,
 * offsets it. Returns whether whole chunks can be moved at once; if not, all go by element. */
bool gk_choose_accesses(const gk_work *work, const gk_walk *walk, const gk_walk *other, int width,
                        gk_layout *layout);

/* Fills in the layout for chunks of one element. */
void gk_access_by_element(const gk_work *work, gk_layout *layout);

typedef struct {
    gk_layout *layout; /* all but its walks */
    int64_t grid[2];
    int threads;
    const gk_walk *walks[2]; /* the kernel's first parameters; the body follows them */
    void *job;               /* its last parameter, if it has one more */
    ArrayObject *others[2];  /* what else it touches */
} gk_work_launch;

int gk_launch_work(const gk_work *work, const gk_work_launch *launch);

/* elementwise.c */

/* Allocates the outputs that are NULL. Any operands may overlap. */
int gk_run_elementwise(gk_work *work);

/* The last step of that, for a walk that is not empty. */
int gk_launch_elementwise(gk_work *work, gk_walk *walk);

/* A new reference to the output, to a tuple of several, or to None. */
PyObject *gk_outputs_of(const gk_work *work);

/* ufunc.c and operators.c */

typedef struct gk_ufunc gk_ufunc;

/* For an operator: `out` may be NULL, and an operand of an unknown type gives NotImplemented. */
PyObject *gk_apply_operator(gk_ufunc *ufunc, PyObject *const *inputs, PyObject *out);
void gk_offer_operator(const char *name, gk_ufunc *ufunc);
extern PyMethodDef gk_ufunc_functions[];

/* generated.c */

extern PyMethodDef gk_generated_functions[];

#endif
