/* A libcuda with no GPU behind it, for the driver's error paths and for several GPUs. Its memory
 * is the host's and its kernels do nothing, but it insists on the right context as a driver does.
 * FAKE_* environment variables set its behaviour. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
int fake_busy, fake_pinned_count, fake_node_count, fake_graph_launches;
CUstream fake_waiting_stream; /* the last that was made to wait */
/* The events, modules and graphs that are alive, and the allocations on a GPU. */
_Atomic int fake_handle_count;
/* So many calls succeed, and then one runs out of memory. It is negative once that has happened. */
_Atomic long fake_countdown = -1;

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

static bool runs_out(void) { return fake_countdown >= 0 && fake_countdown-- == 0; }

static CUresult succeed(void) { return runs_out() ? CUDA_ERROR_OUT_OF_MEMORY : sticky; }

static CUresult check(CUcontext owner) { return owner == current ? succeed() : INVALID_CONTEXT; }

/* A handle points to its context, so that a sanitizer sees one that is used after its end. */
static CUresult create(CUcontext **handle) {
    CUresult result = succeed();
    if (result) return result;
    *handle = malloc(sizeof(CUcontext));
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
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 8 + device
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
                                                                         : 1024;
    return 0;
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return *context = (CUcontext)(size_t)(device + 1L), 0;
}

CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current, 0; }

CUresult cuCtxSetCurrent(CUcontext context) { return current = context, 0; }

static CUresult MemGetInfo(size_t *free_bytes, size_t *total) {
    return *free_bytes = MEMORY_BYTES - allocated, *total = MEMORY_BYTES, 0;
}

static CUresult MemAlloc(CUdeviceptr *address, size_t bytes) {
    if (!current) return INVALID_CONTEXT;
    if (runs_out() || bytes > MEMORY_BYTES - allocated) return CUDA_ERROR_OUT_OF_MEMORY;
    return *address = (CUdeviceptr)add_allocation(current, bytes), 0;
}

static CUresult MemHostAlloc(void **host, size_t bytes) {
    if (runs_out() || setting("FAKE_NO_PINNING", 0)) return CUDA_ERROR_OUT_OF_MEMORY;
    return *host = add_allocation(NULL, bytes), 0;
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
    (void)count, (void)names;
    const allocation *memory = holder(address);
    *values[0] = !memory ? 0 : memory->owner ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    *values[1] = memory && memory->owner ? (int)(size_t)memory->owner - 1 : 0;
    return 0;
}

static CUresult StreamCreate(CUstream *stream) { return *stream = malloc(1), succeed(); }

static CUresult StreamWaitEvent(CUstream stream) { return fake_waiting_stream = stream, succeed(); }

static CUresult query(void) {
    if (pending) sticky = pending;
    return fake_busy ? CUDA_ERROR_NOT_READY : sticky;
}

static CUresult add_node(void) { return ++fake_node_count, succeed(); }

static CUresult GraphLaunch(CUcontext *graph) { return ++fake_graph_launches, use(graph); }

static CUresult MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes) {
    return memcpy((void *)to, from, bytes), check(holder(to)->owner);
}

static CUresult MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes) {
    return memcpy(to, (void *)from, bytes), check(holder(from)->owner);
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

static CUresult LaunchKernel(function *kernel) {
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
        FAKE(MemFree),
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
        {"cuEventRecord", use},
        {"cuEventDestroy", destroy},
        {"cuGraphCreate", create},
        {"cuGraphDestroy", destroy},
        {"cuGraphInstantiateWithFlags", create},
        {"cuGraphExecDestroy", destroy},
        {"cuModuleUnload", destroy},
        {"cuEventQuery", query},
        {"cuStreamQuery", query},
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
