/* Recording what went wrong, and saying it in the user's terms. */
#ifndef GK_CPU_FAULT_H
#define GK_CPU_FAULT_H

#include "cpu/run/access.h"

/* The other thread in a race. */
typedef struct {
    uint64_t block;
    uint32_t thread, location;
} cpu_rival;

/* Records a fault of a lane at the first path's instruction, unless a lower block has one. The
 * message goes after the kernel's name. `rival` may be NULL. Returns false. */
bool cpu_fault(const cpu_warp *warp, uint32_t lane, const cpu_rival *rival, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Ends every block, for a reason that is no thread's fault. Returns false. */
bool cpu_abort(cpu_grid *grid, gk_status status, const char *reason);

/* Records why the access is not allowed. Returns false. */
bool cpu_bad_access(const cpu_warp *warp, const cpu_access *access);

typedef struct {
    char text[400];
} cpu_phrase;

/* "argument 'x' (float32[1000], element 3)", for a valid access. */
cpu_phrase cpu_describe_target(const cpu_warp *warp, const cpu_access *access);
/* "wrote 4 bytes" */
cpu_phrase cpu_describe_action(const cpu_access *access);

#endif
