/* Choosing and checking the grid and block of a launch. */
#ifndef GK_CONFIGURATION_H
#define GK_CONFIGURATION_H

#include "core/device.h"

/* A function on a device, with what its code says about how it may be launched. */
typedef struct {
    gk_device *device;
    gk_function function;
    const char *name;
    gk_function_attributes attributes;
    int launch_bounds;         /* threads; 0 if it declares none */
    int64_t required_block[3]; /* zeros if any shape will do */
    /* Bit d is set if it reads the index along dimension d (x, y, z). */
    int thread_indices, block_indices;
    int axes; /* likewise, if threads that differ only along d do different work */
    struct {  /* the last answer of gk_resident_blocks */
        int64_t threads, shared_bytes;
        int blocks;
    } occupancy;
} gk_kernel;

/* A configuration as the user gave it, not yet known to be within any limit. */
typedef struct {
    int64_t grid[3], block[3], shared_bytes;
    bool cooperative;
} gk_request;

/* Blocks on one multiprocessor at once; 0 if such a block cannot run. Calls are serialised. */
gk_status gk_resident_blocks(gk_kernel *kernel, int64_t threads, int64_t shared_bytes, int *blocks);

/* Arranges about `threads` threads as a block that suits `size`. */
void gk_shape_block(const gk_kernel *kernel, int threads, const int64_t size[3], bool grid_stride,
                    int64_t block[3]);

/* Sets the grid that covers `size` with the request's block or, with `grid_stride`, as much of
 * that as the device holds at once. */
gk_status gk_choose_grid(gk_kernel *kernel, const int64_t size[3], bool grid_stride,
                         gk_request *request);

/* Fails with GK_BAD_LAUNCH, naming the limit and both numbers, unless the device can run it. */
gk_status gk_check_request(gk_kernel *kernel, const gk_request *request,
                           gk_configuration *configuration);

#endif
