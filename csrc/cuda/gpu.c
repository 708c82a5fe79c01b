/* The GPU device: contexts, copies, streams and events. */
#include "cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cuda/context.h"

/* A wait spins this long, then sleeps for 1/64 of what it has waited, up to a millisecond. */
#define SPIN_NS 4000000
#define LONGEST_SLEEP_NS 1000000
/* The driver queues a pageable upload up to this size without waiting for the stream. */
#define SMALL_UPLOAD_BYTES 65536

CUresult gk_gpu_enter(gk_device *device, CUcontext *displaced, bool *restore) {
    if (gk_driver_forked) return CUDA_ERROR_NOT_INITIALIZED;
    gk_gpu *gpu = (gk_gpu *)device;
    CUcontext context = gpu->context, current = NULL;
    if (!context) { /* Threads that race here get the same context, and it is never released. */
        CUresult result = cu.DevicePrimaryCtxRetain(&context, gpu->handle);
        if (result != CUDA_SUCCESS) return result;
        gpu->context = context;
    }
    CUresult result = cu.CtxGetCurrent(&current);
    if (result != CUDA_SUCCESS || current == context) return result;
    *displaced = current;
    /* To the runtime, no context means GPU 0, so that one may stay and save the next switch. */
    *restore = current || device->index != 0;
    return cu.CtxSetCurrent(context);
}

CUresult gk_gpu_check_capture(CUstream stream) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = cu.StreamIsCapturing(stream, &capture);
    if (result != CUDA_SUCCESS || capture == CU_STREAM_CAPTURE_STATUS_NONE) return result;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

static gk_status check_capture(gk_device *device, gk_stream stream) {
    return gk_driver_status(GK_IN_STRICT_CONTEXT(device, gk_gpu_check_capture(stream)),
                            "ask about a stream");
}

static gk_status record_event(gk_device *device, gk_event event, gk_stream stream) {
    return GK_CALL(device, "record an event",
                   GK_UNLESS_CAPTURED(stream, cu.EventRecord(event, stream)));
}

static gk_status interpret_query(CUresult result, bool *done) {
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? gk_driver_status(result, "wait for the GPU") : GK_OK;
}

static gk_status query_stream(gk_device *device, gk_stream stream, bool *done) {
    CUresult result = GK_IN_CONTEXT(device, GK_UNLESS_CAPTURED(stream, cu.StreamQuery(stream)));
    return interpret_query(result, done);
}

static gk_status query_event(gk_device *device, gk_event event, bool *done) {
    return interpret_query(GK_IN_CONTEXT(device, cu.EventQuery(event)), done);
}

/* The driver's own waits ignore Ctrl-C, so they are entered only once the work is done. */
typedef struct {
    int64_t start, checked;
    bool sleeps;
} waiter;

static waiter start_waiting(void) {
    int64_t now = gk_now();
    return (waiter){now, now, false};
}

static gk_status rest(waiter *wait) {
    int64_t now = gk_now(), pause = (now - wait->start) / 64;
    if (now - wait->start < SPIN_NS) return GK_OK;
    wait->sleeps = true;
    if (pause > LONGEST_SLEEP_NS) pause = LONGEST_SLEEP_NS;
    nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    if (now - wait->checked < GK_INTERRUPT_INTERVAL_NS) return GK_OK;
    wait->checked = now;
    return gk_interrupted() ? GK_INTERRUPTED : GK_OK;
}

static gk_status poll_event(gk_device *device, CUevent event, waiter wait) {
    for (;;) {
        bool done;
        GK_TRY(query_event(device, event, &done));
        if (done) return GK_OK;
        GK_TRY(rest(&wait));
    }
}

/* Waits for all that the stream's next work would follow. That includes the default stream's work,
 * which a query of the stream leaves out. */
static gk_status await_turn(gk_device *device, gk_stream stream, waiter wait) {
    CUevent event = NULL;
    GK_TRY(GK_CALL(device, "create an event", cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING)));
    gk_status status = record_event(device, event, stream);
    if (status == GK_OK) status = poll_event(device, event, wait);
    GK_IN_CONTEXT(device, cu.EventDestroy(event));
    return status;
}

/* A query also counts work that is queued after the wait began, so a stream that another thread
 * keeps feeding is never done. Where that may be so, an event marks the end of the wait. Other
 * libraries feed the default stream unseen. */
static gk_status poll_stream(gk_device *device, gk_stream stream) {
    const gk_gpu *gpu = (gk_gpu *)device;
    unsigned launches = gpu->launches;
    for (waiter wait = start_waiting();;) {
        bool done;
        GK_TRY(query_stream(device, stream, &done));
        if (done) return GK_OK;
        if (wait.sleeps && (!stream || gpu->launches != launches))
            return await_turn(device, stream, wait);
        GK_TRY(rest(&wait));
    }
}

/* A driver wait hands what kernels printed to the C library, which may buffer it. */
static gk_status flushed(gk_status status) {
    fflush(stdout);
    return status;
}

static gk_status synchronize_stream(gk_device *device, gk_stream stream) {
    return flushed(GK_CALL(device, "wait for a stream",
                           GK_UNLESS_CAPTURED(stream, cu.StreamSynchronize(stream))));
}

static gk_status wait_for_stream(gk_device *device, gk_stream stream) {
    if (poll_stream(device, stream) == GK_INTERRUPTED) return GK_INTERRUPTED;
    return synchronize_stream(device, stream);
}

static gk_status wait_for_event(gk_device *device, gk_event event) {
    if (poll_event(device, event, start_waiting()) == GK_INTERRUPTED) return GK_INTERRUPTED;
    return flushed(GK_CALL(device, "wait for an event", cu.EventSynchronize(event)));
}

static gk_status wait_for_device(gk_device *device) {
    gk_status polled = poll_stream(device, NULL);
    if (polled == GK_INTERRUPTED || polled == GK_CAPTURING) return polled;
    GK_TRY(flushed(GK_CALL(device, "wait for the GPU", cu.CtxSynchronize())));
    gk_gpu_unload_finished_modules(device);
    return GK_OK;
}

static gk_status start_upload(gk_device *device, gk_stream stream, gk_address address,
                              const void *host, size_t bytes) {
    return GK_CALL(device, "upload", cu.MemcpyHtoDAsync(address, host, bytes, stream));
}

static gk_status start_download(gk_device *device, gk_stream stream, void *host, gk_address address,
                                size_t bytes) {
    return GK_CALL(device, "download", cu.MemcpyDtoHAsync(host, address, bytes, stream));
}

static gk_status upload(gk_device *device, gk_stream stream, gk_address address, const void *host,
                        size_t bytes) {
    bool pinned = gk_gpu_is_pinned(device, host);
    if (!pinned && gk_gpu_worth_staging(bytes)) {
        GK_TRY(await_turn(device, stream, start_waiting()));
        return gk_gpu_stage(device, true, (void *)host, address, bytes);
    }
    /* Memory that the GPU can reach may be read when the copy runs. The driver stages any other
     * before it returns. */
    bool read_later = pinned || ((gk_gpu *)device)->reads_pageable_memory;
    if (read_later || bytes > SMALL_UPLOAD_BYTES) GK_TRY(poll_stream(device, stream));
    GK_TRY(start_upload(device, stream, address, host, bytes));
    return read_later ? synchronize_stream(device, stream) : GK_OK;
}

static gk_status download(gk_device *device, gk_stream stream, void *host, gk_address address,
                          size_t bytes) {
    void *buffer = NULL;
    gk_landing *landing = gk_gpu_take_landing(device, stream, bytes, &buffer);
    if (landing) {
        gk_status status = start_download(device, stream, buffer, address, bytes);
        if (status == GK_OK) status = wait_for_stream(device, stream);
        bool delivered = gk_gpu_leave_landing(landing, status == GK_OK, host, bytes);
        if (delivered || status != GK_OK) return status;
    }
    if (gk_gpu_worth_staging(bytes) && !gk_gpu_is_pinned(device, host)) {
        GK_TRY(await_turn(device, stream, start_waiting()));
        GK_TRY(synchronize_stream(device, stream));
        return gk_gpu_stage(device, false, host, address, bytes);
    }
    if (poll_stream(device, stream) == GK_INTERRUPTED) return GK_INTERRUPTED;
    GK_TRY(start_download(device, stream, host, address, bytes));
    return synchronize_stream(device, stream);
}

static gk_status copy(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                      size_t bytes) {
    return GK_CALL(device, "copy memory", cu.MemcpyDtoDAsync(to, from, bytes, stream));
}

static gk_status copy_box(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                          const gk_box *box) {
    CUDA_MEMCPY3D description;
    GK_TRY(gk_gpu_describe_box(device, to, from, box, &description));
    return GK_CALL(device, "copy a box", cu.Memcpy3DAsync(&description, stream));
}

static gk_status fill(gk_device *device, gk_stream stream, gk_address address, unsigned char value,
                      size_t bytes) {
    return GK_CALL(device, "fill memory", cu.MemsetD8Async(address, value, bytes, stream));
}

static gk_status create_stream(gk_device *device, gk_stream *stream) {
    return GK_CALL(device, "create a stream",
                   cu.StreamCreate((CUstream *)stream, CU_STREAM_DEFAULT));
}

static gk_status create_event(gk_device *device, gk_event *event) {
    return GK_CALL(device, "create an event", cu.EventCreate((CUevent *)event, CU_EVENT_DEFAULT));
}

static void destroy_event(gk_device *device, gk_event event) {
    GK_IN_CONTEXT(device, cu.EventDestroy(event));
}

static gk_status record_device_event(gk_device *device, gk_event event) {
    if (cu.CtxRecordEvent) /* CUDA 12.5 */
        return GK_CALL(device, "record an event",
                       cu.CtxRecordEvent(((gk_gpu *)device)->context, event));
    GK_TRY(GK_CALL(device, "wait for the GPU", cu.CtxSynchronize()));
    return record_event(device, event, NULL);
}

static gk_status order_after_event(gk_device *device, gk_stream stream, gk_event event) {
    return GK_CALL(device, "make a stream wait",
                   GK_UNLESS_CAPTURED(stream, cu.StreamWaitEvent(stream, event, 0)));
}

static gk_status time_between(gk_device *device, gk_event start, gk_event end, double *seconds) {
    float milliseconds = 0;
    GK_TRY(GK_CALL(device, "time two events", cu.EventElapsedTime(&milliseconds, start, end)));
    *seconds = milliseconds * 1e-3;
    return GK_OK;
}

static const gk_device_operations operations = {
    .memory_info = gk_gpu_memory_info,
    .allocate = gk_gpu_allocate,
    .release = gk_gpu_release,
    .allocate_mapped = gk_gpu_allocate_mapped,
    .allocate_pinned = gk_gpu_allocate_pinned,
    .release_pinned = gk_gpu_release_pinned,
    .is_pinned = gk_gpu_is_pinned,
    .allocate_managed = gk_gpu_allocate_managed,
    .release_managed = gk_gpu_release_managed,
    .register_host = gk_gpu_register_host,
    .unregister_host = gk_gpu_unregister_host,
    .upload = upload,
    .download = download,
    .start_upload = start_upload,
    .start_download = start_download,
    .copy = copy,
    .copy_box = copy_box,
    .fill = fill,
    .create_stream = create_stream,
    .query_stream = query_stream,
    .check_capture = check_capture,
    .wait_for_stream = wait_for_stream,
    .wait_for_device = wait_for_device,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .record_device_event = record_device_event,
    .query_event = query_event,
    .wait_for_event = wait_for_event,
    .order_after_event = order_after_event,
    .time_between = time_between,
    .load_module = gk_gpu_load_module,
    .unload_module = gk_gpu_unload_module,
    .find_function = gk_gpu_find_function,
    .find_variable = gk_gpu_find_variable,
    .parameter_size = gk_gpu_parameter_size,
    .resident_blocks = gk_gpu_resident_blocks,
    .launch = gk_gpu_launch,
    .build_graph = gk_gpu_build_graph,
    .launch_graph = gk_gpu_launch_graph,
    .destroy_graph = gk_gpu_destroy_graph,
};

gk_status gk_gpu_start(const char *path, int *driver_version, int *count) {
    GK_TRY(gk_driver_start(path, driver_version));
    GK_TRY(gk_driver_status(cu.DeviceGetCount(count), "count GPUs"));
    return *count > 0 ? GK_OK : gk_fail(GK_NO_DEVICE, "the CUDA driver has no GPU");
}

static CUresult describe(gk_gpu *gpu) {
    gk_device *device = &gpu->device;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } wanted[] = {{&device->compute_capability[0], CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                  {&device->compute_capability[1], CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                  {&gpu->shares_managed_memory, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS},
                  {&gpu->reads_pageable_memory,
                   CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES},
#define X(field, name, number) {&device->attributes.field, number},
                  GK_DRIVER_ATTRIBUTES(X)
#undef X
    };
    CUresult result = cu.DeviceGet(&gpu->handle, device->index);
    if (result == CUDA_SUCCESS)
        result = cu.DeviceGetName(device->name, sizeof device->name - 1, gpu->handle);
    for (size_t i = 0; result == CUDA_SUCCESS && i < sizeof wanted / sizeof *wanted; ++i)
        result = cu.DeviceGetAttribute(wanted[i].value, wanted[i].attribute, gpu->handle);
    return result;
}

gk_status gk_gpu_open(int index, gk_device **device) {
    gk_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    gpu->device = (gk_device){.operations = &operations,
                              .kind = "cuda",
                              .index = index,
                              .runs_cubin = true,
                              .queues_launches = true};
    CUresult result = describe(gpu);
    if (result != CUDA_SUCCESS) {
        free(gpu);
        return gk_driver_failure(result, "describe a GPU");
    }
    if (!(gpu->stager = gk_gpu_new_stager(gpu))) {
        free(gpu);
        return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    }
    *device = &gpu->device;
    return GK_OK;
}
