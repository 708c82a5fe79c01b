/* Timing a device's work. While a recorder is on, the device has a table of operations that puts
 * events around its launches and copies; while it is off, nothing of this runs. */
#ifndef GK_RECORDER_H
#define GK_RECORDER_H

#include "core/device.h"

/* Operations that were alike, added up. */
typedef struct {
    const char *kind;        /* "kernel", "upload", "download", "copy", "fill" or "graph" */
    gk_function function;    /* of a kernel */
    int64_t blocks, threads; /* its grid's blocks, and a block's threads */
    int64_t count, bytes;
    double seconds;
} gk_tally;

/* Calls to these three are serialised for each device; the device may be in use meanwhile. */

/* Also forgets whatever an earlier recording left. */
gk_status gk_start_recording(gk_device *device);
void gk_stop_recording(gk_device *device);

/* Waits for the work recorded since the last call, and hands over its tallies, for free(). */
gk_status gk_collect_tallies(gk_device *device, gk_tally **tallies, size_t *count);

#endif
