/* NVIDIA GPUs as devices. */
#ifndef GK_GPU_H
#define GK_GPU_H

#include "core/device.h"

/* Starts the driver at `path` and counts its GPUs. Fails with GK_NO_DEVICE if it has none. */
gk_status gk_gpu_start(const char *path, int *driver_version, int *count);

/* Describes one GPU. Its context is made when it is first used. */
gk_status gk_gpu_open(int index, gk_device **device);

/* Which GPU an address from another library belongs to, or -1. */
gk_status gk_gpu_index_of(gk_address address, int *index);

#endif
