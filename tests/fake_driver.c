/* A libcuda with no GPU behind it, for the driver's error paths and for several GPUs. Its memory
 * is the host's and its kernels do nothing, but it insists on the right context as a driver does.
 * FAKE_* environment variables set its behaviour. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cuda/driver.h"

#define INVALID_CONTEXT 201
#define MAX_GPUS 8
#define MEMORY_BYTES ((size_t)setting("FAKE_MEBIBYTES", 16) << 20)

typedef struct allocation {
    CUcontext owner; /* NULL for pinned memory */
    size_t bytes;
    struct allocation *next;
    _Alignas(256) char data[];
} allocation;

typedef struct {
    CUcontext owner;
    bool faults, faults_late;
} function;

static _Thread_local CUcontext current;
static size_t allocated;
static _Atomic CUresult sticky, pending; /* `pending` becomes sticky at the next query */
static allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* For tests to set and read. While `fake_busy` is set, no event or stream is done. */
int fake_busy, fake_pinned_count, fake_registered_count, fake_node_count, fake_graph_launches;
CUstream fake_waiting_stream; /* the last that was made to wait */
/* The events, modules and graphs that are alive, and the allocations on a GPU. */
_Atomic int fake_handle_count;
/* So many calls succeed, and then one runs out of memory. It is negative once that has happened. */
_Atomic long fake_countdown = -1;

/* The stream that another library is capturing, in the global mode, and what became of that. */
CUstream fake_capturing;
int fake_capture_spoiled, fake_captured_count;
/* A word for each launch or copy ("work@stream") and for each wait ("waiting<awaited"). */
char fake_trace[4096];
/* From the last launch to the first query after it. */
long fake_nanoseconds_to_query;

static _Thread_local CUstreamCaptureMode capture_mode;
static _Atomic long launch_time;

/* A copy that reads the host only when it runs, if FAKE_HOST_PAGE_TABLES is set. */
static struct {
    void *to;
    const void *from;
    size_t bytes;
} late_upload;

static int setting(const char *name, int otherwise) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static allocation *holder(CUdeviceptr address) {
    pthread_mutex_lock(&lock);
    allocation *found = allocations;
    while (found && address - (CUdeviceptr)found->data >= found->bytes) found = found->next;
    pthread_mutex_unlock(&lock);
    return found;
}

static void *add_allocation(CUcontext owner, size_t bytes) {
    allocation *memory = aligned_alloc(256, sizeof *memory + (bytes + 255) / 256 * 256);
    pthread_mutex_lock(&lock);
    *memory = (allocation){owner, bytes, allocations};
    allocations = memory;
    if (owner) allocated += bytes;
    fake_pinned_count += !owner;
    fake_handle_count += !!owner;
    pthread_mutex_unlock(&lock);
    return memory->data;
}

/* Any call may wait for a Python callback that is queued, so none may be made with the GIL. */
static void forbid_gil(void) {
    extern int PyGILState_Check(void) __attribute__((weak));
    if (!PyGILState_Check || !PyGILState_Check()) return;
    fputs("the driver was called with the GIL\n", stderr);
    abort();
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void trace(const char *format, CUstream first, CUstream second) {
    pthread_mutex_lock(&lock);
    size_t used = strlen(fake_trace);
    snprintf(fake_trace + used, sizeof fake_trace - used, format, (size_t)first, (size_t)second);
    pthread_mutex_unlock(&lock);
}

static bool is_captured(CUstream stream) { return stream && stream == fake_capturing; }

static void note_work(CUstream stream) {
    fake_captured_count += is_captured(stream);
    trace("work@%zu ", stream, NULL);
}

static CUresult spoil_capture(void) {
    fake_capture_spoiled = 1;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* Whether the calls that cuda.h calls potentially unsafe are forbidden now. */
static bool is_unsafe(void) {
    return fake_capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

static bool runs_out(void) { return fake_countdown >= 0 && fake_countdown-- == 0; }

static CUresult succeed(void) { return runs_out() ? CUDA_ERROR_OUT_OF_MEMORY : sticky; }

static CUresult check(CUcontext owner) { return owner == current ? succeed() : INVALID_CONTEXT; }

/* A handle points to its context, so that a sanitizer sees one that is used after its end.
 * An event's second word is the stream that it was recorded on. */
static CUresult create(CUcontext **handle) {
    CUresult result = succeed();
    if (result) return result;
    *handle = calloc(2, sizeof(CUcontext));
    **handle = current;
    return ++fake_handle_count, 0;
}

static CUresult destroy(CUcontext *handle) {
    return fake_handle_count -= !!handle, free(handle), sticky;
}

static CUresult use(CUcontext *handle) { return check(*handle); }

static CUresult Init(unsigned flags) { return flags + setting("FAKE_INIT_RESULT", 0); }

static CUresult GetErrorName(CUresult result, const char **name) {
    *name = result == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return 0;
}

static CUresult DeviceGetCount(int *count) { return *count = setting("FAKE_GPUS", 2), 0; }

static CUresult DeviceGet(CUdevice *device, int index) { return *device = index, 0; }

static CUresult DeviceGetName(char *name, int size, CUdevice device) {
    return snprintf(name, size, "Fake %d", device), 0;
}

static CUresult DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8 + device; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
        *value = setting("FAKE_HOST_PAGE_TABLES", 0);
        break;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
        *value = setting("FAKE_CONCURRENT_MANAGED", 1);
        break;
    default: *value = 1024;
    }
    return 0;
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return *context = (CUcontext)(size_t)(device + 1L), 0;
}

/* It precedes nearly every other call. */
CUresult cuCtxGetCurrent(CUcontext *context) {
    forbid_gil();
    *context = current;
    return 0;
}

CUresult cuCtxSetCurrent(CUcontext context) { return current = context, 0; }

static CUresult MemGetInfo(size_t *free_bytes, size_t *total) {
    return *free_bytes = MEMORY_BYTES - allocated, *total = MEMORY_BYTES, 0;
}

static CUresult MemAlloc(CUdeviceptr *address, size_t bytes) {
    if (!current) return INVALID_CONTEXT;
    if (is_unsafe()) return spoil_capture();
    if (runs_out() || bytes > MEMORY_BYTES - allocated) return CUDA_ERROR_OUT_OF_MEMORY;
    return *address = (CUdeviceptr)add_allocation(current, bytes), 0;
}

static CUresult MemHostAlloc(void **host, size_t bytes) {
    if (is_unsafe()) return spoil_capture();
    if (runs_out() || setting("FAKE_NO_PINNING", 0)) return CUDA_ERROR_OUT_OF_MEMORY;
    return *host = add_allocation(NULL, bytes), 0;
}

/* Like a real driver's, it takes nothing from what is free, and so never runs out. */
static CUresult MemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    if (!current) return INVALID_CONTEXT;
    if (!bytes || flags != CU_MEM_ATTACH_GLOBAL) return CUDA_ERROR_INVALID_VALUE;
    if (runs_out()) return CUDA_ERROR_OUT_OF_MEMORY;
    return *address = (CUdeviceptr)add_allocation(NULL, bytes), 0;
}

static CUresult MemHostRegister(void) { return ++fake_registered_count, succeed(); }

static CUresult MemHostUnregister(void) { return --fake_registered_count, 0; }

static CUresult MemHostGetDevicePointer(CUdeviceptr *address, void *host) {
    return *address = (CUdeviceptr)host, succeed();
}

static CUresult MemFree(CUdeviceptr address) {
    allocation *memory = holder(address), **link = &allocations;
    pthread_mutex_lock(&lock);
    while (*link != memory) link = &(*link)->next;
    *link = memory->next;
    if (memory->owner) allocated -= memory->bytes;
    fake_pinned_count -= !memory->owner;
    fake_handle_count -= !!memory->owner;
    pthread_mutex_unlock(&lock);
    return free(memory), 0;
}

static CUresult PointerGetAttributes(unsigned count, void *names, int **values,
                                     CUdeviceptr address) {
    (void)names;
    forbid_gil();
    const allocation *memory = holder(address);
    *values[0] = !memory ? 0 : memory->owner ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    *values[1] = memory && memory->owner ? (int)(size_t)memory->owner - 1 : 0;
    if (count == 4 && memory) {
        *(CUdeviceptr *)values[2] = (CUdeviceptr)memory->data;
        *(size_t *)values[3] = memory->bytes;
    }
    return 0;
}

static CUresult StreamCreate(CUstream *stream) { return *stream = malloc(1), succeed(); }

static CUresult EventRecord(CUcontext *event, CUstream stream) {
    fake_captured_count += is_captured(stream);
    event[1] = (CUcontext)stream;
    return use(event);
}

static CUresult StreamWaitEvent(CUstream stream, CUcontext *event) {
    if (is_captured(stream)) return spoil_capture();
    fake_waiting_stream = stream;
    trace("%zu<%zu ", stream, (CUstream)event[1]);
    return succeed();
}

static CUresult StreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    *status = is_captured(stream);
    return 0;
}

static CUresult ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return 0;
}

static CUresult query(void) {
    if (is_unsafe()) return spoil_capture();
    if (pending) sticky = pending;
    return fake_busy ? CUDA_ERROR_NOT_READY : sticky;
}

static CUresult StreamQuery(CUstream stream) {
    if (launch_time) fake_nanoseconds_to_query = now() - launch_time;
    launch_time = 0;
    return is_captured(stream) ? spoil_capture() : query();
}

static void run_late_upload(void) {
    if (!late_upload.bytes) return;
    memcpy(late_upload.to, late_upload.from, late_upload.bytes);
    late_upload.bytes = 0;
}

static CUresult StreamSynchronize(CUstream stream) {
    if (is_unsafe() || is_captured(stream)) return spoil_capture();
    run_late_upload();
    if (setting("FAKE_PRINTS", 0)) puts("printed");
    return succeed();
}

static CUresult involve_every_stream(void) { return fake_capturing ? spoil_capture() : succeed(); }

static CUresult add_node(void) { return ++fake_node_count, succeed(); }

static CUresult GraphLaunch(CUcontext *graph, CUstream stream) {
    note_work(stream);
    ++fake_graph_launches;
    return use(graph);
}

static CUresult MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    note_work(stream);
    run_late_upload();
    if (setting("FAKE_HOST_PAGE_TABLES", 0)) {
        late_upload.to = (void *)to;
        late_upload.from = from;
        late_upload.bytes = bytes;
    } else {
        memcpy((void *)to, from, bytes);
    }
    return check(holder(to)->owner);
}

static CUresult MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    note_work(stream);
    run_late_upload();
    return memcpy(to, (void *)from, bytes), check(holder(from)->owner);
}

/* NULL if the type is not that of the memory. */
static char *box_start(unsigned type, const void *host, CUdeviceptr address) {
    if (type != CU_MEMORYTYPE_HOST) return holder(address) ? (char *)address : NULL;
    const allocation *memory = holder((CUdeviceptr)host);
    return memory && memory->owner ? NULL : (char *)host;
}

static CUresult Memcpy3DAsync(const CUDA_MEMCPY3D *box, CUstream stream) {
    note_work(stream);
    char *to = box_start(box->dstMemoryType, box->dstHost, box->dstDevice);
    const char *from = box_start(box->srcMemoryType, box->srcHost, box->srcDevice);
    if (!to || !from || box->srcPitch < box->WidthInBytes || box->dstPitch < box->WidthInBytes ||
        box->srcHeight < box->Height || box->dstHeight < box->Height)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t z = 0; z < box->Depth; ++z)
        for (size_t y = 0; y < box->Height; ++y)
            memcpy(to + (z * box->dstHeight + y) * box->dstPitch,
                   from + (z * box->srcHeight + y) * box->srcPitch, box->WidthInBytes);
    return succeed();
}

/* A fill, or a copy within the device. Neither changes any memory. */
static CUresult write_memory(CUdeviceptr to, size_t source, size_t bytes, CUstream stream) {
    (void)to, (void)source, (void)bytes;
    note_work(stream);
    return succeed();
}

static CUresult ModuleLoadDataEx(CUcontext **module) {
    CUresult refusal = setting("FAKE_LOAD_RESULT", 0);
    return refusal ? refusal : create(module);
}

static CUresult ModuleGetFunction(function **found, CUcontext *module, const char *name) {
    static function functions[MAX_GPUS][2][2];
    bool faults = strstr(name, "crash"), late = strstr(name, "late");
    *found = &functions[(size_t)*module - 1][faults][late];
    **found = (function){*module, faults && !late, faults && late};
    return use(module);
}

/* All variables are the same few bytes. */
static CUresult ModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUcontext *module) {
    static void *variables[MAX_GPUS];
    void **variable = &variables[(size_t)*module - 1];
    if (!*variable) *variable = add_allocation(*module, 256);
    return *address = (CUdeviceptr)*variable, *bytes = 256, use(module);
}

static CUresult OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) {
    return *blocks = 1, succeed();
}

static CUresult FuncGetAttribute(int *value, CUfunction_attribute attribute) {
    return *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0, 0;
}

static CUresult LaunchKernel(function *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                             CUstream stream) {
    (void)grid_x, (void)grid_y, (void)grid_z, (void)block_x, (void)block_y, (void)block_z,
        (void)shared;
    note_work(stream);
    launch_time = now();
    CUresult result = check(kernel->owner);
    if (kernel->faults) sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (kernel->faults_late) pending = CUDA_ERROR_ILLEGAL_ADDRESS;
    return result;
}

CUresult cuDriverGetVersion(int *version) { return *version = setting("FAKE_VERSION", 12000), 0; }

CUresult cuGetProcAddress_v2(const char *name, void **found, int version) {
#define FAKE(function)                                                                             \
    { "cu" #function, function }
    static const struct {
        const char *name;
        void *function;
    } fakes[] = {
        FAKE(Init),
        FAKE(GetErrorName),
        FAKE(DeviceGetCount),
        FAKE(DeviceGet),
        FAKE(DeviceGetName),
        FAKE(DeviceGetAttribute),
        FAKE(DevicePrimaryCtxRetain),
        FAKE(MemGetInfo),
        FAKE(MemAlloc),
        FAKE(MemAllocManaged),
        FAKE(MemFree),
        FAKE(MemHostRegister),
        FAKE(MemHostUnregister),
        FAKE(MemHostGetDevicePointer),
        FAKE(Memcpy3DAsync),
        FAKE(MemcpyHtoDAsync),
        FAKE(MemcpyDtoHAsync),
        FAKE(MemHostAlloc),
        FAKE(PointerGetAttributes),
        FAKE(StreamCreate),
        FAKE(StreamWaitEvent),
        FAKE(ModuleGetGlobal),
        FAKE(OccupancyMaxActiveBlocksPerMultiprocessor),
        FAKE(GraphLaunch),
        {"cuMemFreeHost", MemFree},
        {"cuEventCreate", create},
        FAKE(EventRecord),
        FAKE(StreamQuery),
        FAKE(StreamSynchronize),
        FAKE(StreamIsCapturing),
        FAKE(ThreadExchangeStreamCaptureMode),
        {"cuCtxSynchronize", involve_every_stream},
        {"cuCtxRecordEvent", involve_every_stream},
        {"cuMemsetD8Async", write_memory},
        {"cuMemcpyDtoDAsync", write_memory},
        {"cuEventDestroy", destroy},
        {"cuGraphCreate", create},
        {"cuGraphDestroy", destroy},
        {"cuGraphInstantiateWithFlags", create},
        {"cuGraphExecDestroy", destroy},
        {"cuModuleUnload", destroy},
        {"cuEventQuery", query},
        {"cuGraphAddKernelNode", add_node},
        {"cuGraphAddMemcpyNode", add_node},
        {"cuGraphAddMemsetNode", add_node},
        FAKE(ModuleLoadDataEx),
        FAKE(ModuleGetFunction),
        FAKE(FuncGetAttribute),
        FAKE(LaunchKernel),
        {"cuCtxGetCurrent", cuCtxGetCurrent},
        {"cuCtxSetCurrent", cuCtxSetCurrent},
    };
    *found = succeed;
    for (size_t i = 0; i < sizeof fakes / sizeof *fakes; ++i)
        if (strcmp(name, fakes[i].name) == 0) *found = fakes[i].function;
    return version > setting("FAKE_VERSION", 12000) ? CUDA_ERROR_INVALID_VALUE : 0;
}
