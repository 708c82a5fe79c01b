/* What the files of the GPU device share: its record, and calls made in its primary context. */
#ifndef GK_CONTEXT_H
#define GK_CONTEXT_H

#include <stdatomic.h>

#include "core/device.h"
#include "cuda/driver.h"

typedef struct gk_gpu_module gk_gpu_module;
typedef struct gk_stager gk_stager;
typedef struct gk_landing gk_landing;

typedef struct {
    gk_device device;
    CUdevice handle;
    _Atomic(CUcontext) context;
    _Atomic(gk_gpu_module *) retired; /* unloaded by their owners, but perhaps still running */
    gk_stager *stager;
    int reads_pageable_memory; /* through the host's page tables, as a GH200 does */
    int shares_managed_memory; /* with the host while kernels run, as it cannot under WSL */
    atomic_size_t managed_bytes, pending_bytes; /* see memory.c */
    atomic_uint launches; /* only its changing matters, so a count may be lost */
} gk_gpu;

static inline void gk_gpu_count_launch(gk_gpu *gpu) {
    atomic_store_explicit(&gpu->launches, gpu->launches + 1, memory_order_relaxed);
}

/* Makes the GPU's context current. If it sets `*restore`, the caller must put `*displaced` back. */
CUresult gk_gpu_enter(gk_device *device, CUcontext *displaced, bool *restore);

/* Evaluates a driver call in the device's context. The thread's own context is put back, since
 * the CUDA runtime takes its current device from it. */
#define GK_IN_STRICT_CONTEXT(device, call)                                                         \
    __extension__({                                                                                \
        CUcontext displaced = NULL;                                                                \
        bool restore = false;                                                                      \
        CUresult outcome = gk_gpu_enter(device, &displaced, &restore);                             \
        if (outcome == CUDA_SUCCESS) outcome = (call);                                             \
        if (restore) cu.CtxSetCurrent(displaced);                                                  \
        outcome;                                                                                   \
    })

/* While another library captures a graph, queries, waits and allocations would fail and spoil its
 * capture, lest the graph depend on them. None depends on ours, so this thread opts out. */
#define GK_RELAXED(call)                                                                           \
    __extension__({                                                                                \
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;                                 \
        bool exchanged = cu.ThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;                \
        CUresult answer = (call);                                                                  \
        if (exchanged) cu.ThreadExchangeStreamCaptureMode(&mode);                                  \
        answer;                                                                                    \
    })

/* For every call but a launch, which has no need of it and no time for it. */
#define GK_IN_CONTEXT(device, call) GK_IN_STRICT_CONTEXT(device, GK_RELAXED(call))

#define GK_CALL(device, action, call) gk_driver_status(GK_IN_CONTEXT(device, call), action)

/* gpu.c */
/* In the context. Fails, and leaves the capture intact, if the stream's work is being captured. */
CUresult gk_gpu_check_capture(CUstream);

/* Evaluates a call on the stream only if that check passes. */
#define GK_UNLESS_CAPTURED(stream, call)                                                           \
    __extension__({                                                                                \
        CUresult checked = gk_gpu_check_capture(stream);                                           \
        checked == CUDA_SUCCESS ? (call) : checked;                                                \
    })

/* memory.c */
gk_status gk_gpu_memory_info(gk_device *, size_t *free_bytes, size_t *total_bytes);
gk_status gk_gpu_allocate(gk_device *, size_t bytes, gk_address *);
gk_status gk_gpu_release(gk_device *, gk_address);
gk_status gk_gpu_allocate_mapped(gk_device *, size_t bytes, void **host, gk_address *);
gk_status gk_gpu_allocate_pinned(gk_device *, size_t bytes, void **host);
void gk_gpu_release_pinned(gk_device *, void *host);
bool gk_gpu_is_pinned(gk_device *, const void *host);
gk_status gk_gpu_allocate_managed(gk_device *, size_t bytes, void **host);
void gk_gpu_release_managed(gk_device *, void *host, size_t bytes);
gk_status gk_gpu_register_host(gk_device *, void *host, size_t bytes, gk_address *);
void gk_gpu_unregister_host(gk_device *, void *host);

/* boxes.c */
/* Refuses a box that leaves its allocation, as far as the driver knows. */
gk_status gk_gpu_describe_box(gk_device *, gk_address to, gk_address from, const gk_box *,
                              CUDA_MEMCPY3D *);

/* code.c */
gk_status gk_gpu_load_module(gk_device *, const char *image, size_t bytes, gk_module *);
void gk_gpu_unload_module(gk_device *, gk_module);
void gk_gpu_unload_finished_modules(gk_device *);
gk_status gk_gpu_find_function(gk_device *, gk_module, const char *symbol, gk_function *,
                               gk_function_attributes *);
gk_status gk_gpu_find_variable(gk_device *, gk_module, const char *symbol, gk_address *,
                               size_t *bytes);
gk_status gk_gpu_parameter_size(gk_device *, gk_function, size_t index, size_t *bytes);
gk_status gk_gpu_resident_blocks(gk_device *, gk_function, int threads, size_t shared_bytes,
                                 int *blocks);
gk_status gk_gpu_launch(gk_device *, gk_stream, const gk_launch *);
/* In the context. */
CUresult gk_gpu_add_launch(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count,
                           const gk_launch *);

/* staging.c */
/* NULL if out of memory. It holds nothing but its own record until it is used. */
gk_stager *gk_gpu_new_stager(gk_gpu *);
bool gk_gpu_worth_staging(size_t bytes);
/* Copies at once, whatever is queued, and returns when the data has arrived. */
gk_status gk_gpu_stage(gk_device *, bool up, void *host, gk_address, size_t bytes);
/* A pinned buffer for one small download on the stream, or NULL if there is none to be had. */
gk_landing *gk_gpu_take_landing(gk_device *, gk_stream, size_t bytes, void **buffer);
/* Gives it back, and returns whether it could copy what has arrived to `host`. */
bool gk_gpu_leave_landing(gk_landing *, bool arrived, void *host, size_t bytes);

/* graph.c */
gk_status gk_gpu_build_graph(gk_device *, const gk_step *, size_t count, gk_graph *);
gk_status gk_gpu_launch_graph(gk_device *, gk_stream, gk_graph);
void gk_gpu_destroy_graph(gk_device *, gk_graph);

#endif
