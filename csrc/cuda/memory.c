/* The GPU device: its own memory, and host memory that it can reach.
 *
 * The driver lets managed memory exceed the card's, and paging it can then hang the GPU. Nor does
 * it say which pages are on the card. So all managed memory counts as still to arrive there, and
 * an allocation of either kind is refused unless it fits beside that. Each allocation is counted
 * before it is checked, so that two threads cannot both take the last of the room. */
#include <string.h>
#include <unistd.h>

#include "cuda/context.h"
#include "cuda/gpu.h"

/* The driver hands out managed memory in blocks of this size, and shares a block among smaller. */
#define MANAGED_BLOCK_BYTES ((size_t)2 << 20)
/* Managed memory leaves this part of the card to code, stacks and page tables. */
#define SPARED_PART 64

static gk_status measure(gk_device *device, size_t *free_bytes, size_t *total_bytes) {
    return GK_CALL(device, "measure memory", cu.MemGetInfo(free_bytes, total_bytes));
}

gk_status gk_gpu_memory_info(gk_device *device, size_t *free_bytes, size_t *total_bytes) {
    GK_TRY(measure(device, free_bytes, total_bytes));
    size_t managed = ((gk_gpu *)device)->managed_bytes;
    *free_bytes = *free_bytes > managed ? *free_bytes - managed : 0;
    return GK_OK;
}

static gk_status require_room(gk_gpu *gpu) {
    size_t promised = gpu->managed_bytes + gpu->pending_bytes, free_bytes = 0, total = 0;
    GK_TRY(measure(&gpu->device, &free_bytes, &total));
    if (promised <= free_bytes && free_bytes - promised >= total / SPARED_PART) return GK_OK;
    return gk_fail(GK_OUT_OF_MEMORY, "out of memory, with managed memory counted");
}

/* No card has this much, and sums of such sizes cannot wrap. */
static bool is_absurd(size_t bytes) { return bytes >> 48; }

static bool exceeds_host_memory(size_t bytes) {
    return bytes / (size_t)sysconf(_SC_PAGESIZE) >= (size_t)sysconf(_SC_PHYS_PAGES);
}

gk_status gk_gpu_allocate(gk_device *device, size_t bytes, gk_address *address) {
    gk_gpu *gpu = (gk_gpu *)device;
    if (is_absurd(bytes)) return gk_fail(GK_OUT_OF_MEMORY, "out of memory");
    CUdeviceptr pointer = 0;
    gpu->pending_bytes += bytes;
    gk_status status = gpu->managed_bytes ? require_room(gpu) : GK_OK;
    if (status == GK_OK) status = GK_CALL(device, "allocate memory", cu.MemAlloc(&pointer, bytes));
    gpu->pending_bytes -= bytes;
    *address = pointer;
    return status;
}

gk_status gk_gpu_release(gk_device *device, gk_address address) {
    GK_TRY(GK_CALL(device, "free memory", cu.CtxSynchronize()));
    GK_IN_CONTEXT(device, cu.MemFree(address));
    return GK_OK;
}

gk_status gk_gpu_allocate_mapped(gk_device *device, size_t bytes, void **host,
                                 gk_address *address) {
    CUdeviceptr pointer = 0;
    GK_TRY(GK_CALL(device, "allocate pinned memory",
                   cu.MemHostAlloc(host, bytes, CU_MEMHOSTALLOC_DEVICEMAP)));
    GK_TRY(GK_CALL(device, "map pinned memory", cu.MemHostGetDevicePointer(&pointer, *host, 0)));
    memset(*host, 0, bytes);
    *address = pointer;
    return GK_OK;
}

/* `*type` is 0 for memory that the driver does not know. */
static CUresult describe_pointer(gk_address address, unsigned *type, int *index) {
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    return cu.PointerGetAttributes(2, attributes, (void *[]){type, index}, address);
}

gk_status gk_gpu_allocate_pinned(gk_device *device, size_t bytes, void **host) {
    /* The driver would lock pages until the system had none left. */
    if (exceeds_host_memory(bytes)) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    return GK_CALL(device, "allocate pinned memory",
                   cu.MemHostAlloc(host, bytes, CU_MEMHOSTALLOC_PORTABLE));
}

void gk_gpu_release_pinned(gk_device *device, void *host) {
    GK_IN_CONTEXT(device, cu.MemFreeHost(host));
}

bool gk_gpu_is_pinned(gk_device *device, const void *host) {
    unsigned type = 0;
    int index;
    return GK_IN_CONTEXT(device, describe_pointer((gk_address)host, &type, &index)) ==
               CUDA_SUCCESS &&
           type;
}

/* What it may take of the card, after the driver's rounding. */
static size_t managed_cost(size_t bytes) {
    size_t unit = GK_ALLOCATION_ALIGNMENT;
    while (unit < bytes && unit < MANAGED_BLOCK_BYTES) unit *= 2;
    return (bytes + unit - 1) / unit * unit;
}

gk_status gk_gpu_allocate_managed(gk_device *device, size_t bytes, void **host) {
    gk_gpu *gpu = (gk_gpu *)device;
    /* There, touching managed memory while any kernel runs would kill the process. */
    if (!gpu->shares_managed_memory) return gk_gpu_allocate_pinned(device, bytes, host);
    if (exceeds_host_memory(bytes)) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    CUdeviceptr pointer = 0;
    gpu->managed_bytes += managed_cost(bytes);
    gk_status status = require_room(gpu);
    if (status == GK_OK)
        status = GK_CALL(device, "allocate managed memory",
                         cu.MemAllocManaged(&pointer, bytes, CU_MEM_ATTACH_GLOBAL));
    if (status != GK_OK) gpu->managed_bytes -= managed_cost(bytes);
    *host = (void *)pointer;
    return status;
}

void gk_gpu_release_managed(gk_device *device, void *host, size_t bytes) {
    gk_gpu *gpu = (gk_gpu *)device;
    if (!gpu->shares_managed_memory)
        gk_gpu_release_pinned(device, host);
    else if (gk_gpu_release(device, (gk_address)host) == GK_OK)
        gpu->managed_bytes -= managed_cost(bytes);
}

gk_status gk_gpu_register_host(gk_device *device, void *host, size_t bytes, gk_address *address) {
    /* The driver calls it only an invalid value if the memory is its own. */
    if (gk_gpu_is_pinned(device, host)) return gk_fail(GK_DEVICE_ERROR, GK_ALREADY_PINNED);
    if (exceeds_host_memory(bytes)) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUresult result = GK_IN_CONTEXT(device, cu.MemHostRegister(host, bytes, flags));
    if (result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        return gk_fail(GK_DEVICE_ERROR, GK_ALREADY_PINNED);
    GK_TRY(gk_driver_status(result, "register host memory"));
    CUdeviceptr pointer = 0;
    result = GK_IN_CONTEXT(device, cu.MemHostGetDevicePointer(&pointer, host, 0));
    if (result != CUDA_SUCCESS) GK_IN_CONTEXT(device, cu.MemHostUnregister(host));
    *address = pointer;
    return gk_driver_status(result, "map host memory");
}

void gk_gpu_unregister_host(gk_device *device, void *host) {
    GK_IN_CONTEXT(device, cu.CtxSynchronize());
    GK_IN_CONTEXT(device, cu.MemHostUnregister(host));
}

gk_status gk_gpu_index_of(gk_address address, int *index) {
    unsigned type = 0;
    CUresult result = CUDA_SUCCESS;
    if (gk_driver_forked)
        result = CUDA_ERROR_NOT_INITIALIZED;
    else if (cu.PointerGetAttributes)
        result = GK_RELAXED(describe_pointer(address, &type, index));
    if (!type) *index = -1;
    return gk_driver_status(result, "look up an address");
}
