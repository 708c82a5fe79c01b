/* The GPU device: a copy of a box, in the driver's terms. */
#include <inttypes.h>

#include "cuda/context.h"

/* The driver finds out for itself where memory that it knows is. It would take any other address
 * for the host's and follow it, so only a host array may be that. */
static gk_status classify(gk_device *device, gk_address address, const gk_box *box,
                          const gk_box_layout *layout, unsigned *type) {
    unsigned known = 0;
    int index;
    CUdeviceptr start = 0;
    size_t room = 0, bytes = gk_box_span(box, layout);
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&known, &index, &start, &room};
    GK_TRY(GK_CALL(device, "look up an address",
                   cu.PointerGetAttributes(4, attributes, values, address)));
    bool on_host = layout->on_host && known != CU_MEMORYTYPE_DEVICE; /* not managed */
    *type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_UNIFIED;
    if (!known && !layout->on_host)
        return gk_fail(GK_DEVICE_ERROR,
                       "cannot access %zu bytes at %#" PRIx64 ": no memory is there", bytes,
                       address);
    size_t offset = address - start;
    if (known == CU_MEMORYTYPE_DEVICE && offset < room && bytes > room - offset)
        return gk_fail(GK_DEVICE_ERROR,
                       "cannot access %zu bytes at offset %zu of an allocation of %zu bytes", bytes,
                       offset, room);
    return GK_OK;
}

gk_status gk_gpu_describe_box(gk_device *device, gk_address to, gk_address from, const gk_box *box,
                              CUDA_MEMCPY3D *copy) {
    *copy = (CUDA_MEMCPY3D){.srcPitch = box->from.pitch,
                            .srcHeight = box->from.layer_rows,
                            .dstPitch = box->to.pitch,
                            .dstHeight = box->to.layer_rows,
                            .WidthInBytes = box->width,
                            .Height = box->rows,
                            .Depth = box->layers};
    GK_TRY(classify(device, from, box, &box->from, &copy->srcMemoryType));
    GK_TRY(classify(device, to, box, &box->to, &copy->dstMemoryType));
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST)
        copy->srcHost = (const void *)from;
    else
        copy->srcDevice = from;
    if (copy->dstMemoryType == CU_MEMORYTYPE_HOST)
        copy->dstHost = (void *)to;
    else
        copy->dstDevice = to;
    return GK_OK;
}
