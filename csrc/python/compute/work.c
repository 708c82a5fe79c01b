#include "python/compute/work.h"

#define VECTOR_BYTES 16 /* the widest load */

int gk_offer_array(gk_work *work, const char *name, PyObject *value, ArrayObject **array) {
    PyObject *shared = gk_share_array(value);
    if (!shared) return -1;
    if (!gk_is_array(shared)) {
        Py_DECREF(shared);
        return 0;
    }
    *array = (ArrayObject *)shared;
    DeviceObject *device = gk_array_device(*array);
    if (!work->queue && !(work->queue = gk_queue_for(device, work->stream))) return -1;
    if (device == work->queue->device) return 1;
    const char *quote = name ? "'" : "";
    return gk_error(PyExc_ValueError,
                    "%s(): %s%s%s is on %U, but the first array is on %U; move it with to_device()",
                    work->function, quote, name ? name : "an array", quote, device->label,
                    work->queue->device->label);
}

int gk_take_array(gk_work *work, const char *name, PyObject *value, ArrayObject **array) {
    if (!gk_given(value)) return 0;
    int found = gk_offer_array(work, name, value, array);
    if (found != 0) return found < 0 ? -1 : 0;
    return gk_error(PyExc_TypeError, "%s(): '%s' must be a device array, not %s; see gk.asarray()",
                    work->function, name, Py_TYPE(value)->tp_name);
}

void gk_release_work(gk_work *work) {
    for (int k = 0; k < work->count; ++k) Py_CLEAR(work->operands[k]);
}

/* A user's type, such as double2, may be aligned to its whole size. */
bool gk_suits_kernel(const gk_work *work, const ArrayObject *array) {
    if (!work->plan->values.size) return gk_is_aligned(array);
    int64_t bits = array->itemsize | VECTOR_BYTES;
    return gk_alignment(&array->view) >= (bits & -bits);
}

static int refuse_broadcast(const gk_work *work, const gk_view *const *views) {
    gk_walk walk;
    for (int b = 1; b < work->count; ++b)
        for (int a = 0; a < b; ++a)
            if (!gk_walk_start(&walk, 2, (const gk_view *[]){views[a], views[b]}))
                return gk_refuse_shapes("shapes %R and %R do not broadcast", views[a], views[b]);
    return gk_error(PyExc_ValueError, "the operands broadcast to 2^63 elements or more");
}

int gk_start_walk(gk_work *work, gk_walk *walk) {
    const gk_view *views[GK_MAX_OPERANDS];
    for (int k = 0; k < work->count; ++k) {
        ArrayObject **operand = &work->operands[k];
        if (*operand && !gk_suits_kernel(work, *operand)) {
            Py_SETREF(*operand, gk_copy_as(work->queue, *operand, (*operand)->dtype));
            if (!*operand) return -1;
        }
        views[k] = *operand ? &(*operand)->view : NULL;
        work->itemsizes[k] = *operand ? (*operand)->itemsize : 0;
    }
    if (!gk_walk_start(walk, work->count, views)) return refuse_broadcast(work, views);
    if (work->sized) walk->shape[walk->rank++] = work->size;
    return 0;
}

static int add_operand(gk_work *work, gk_walk *walk, ArrayObject *array) {
    work->operands[work->count] = (ArrayObject *)Py_XNewRef(array);
    work->itemsizes[work->count] = array ? array->itemsize : 0;
    walk->addresses[work->count] = array ? array->view.address : 0;
    walk->count = ++work->count;
    return work->count - 1;
}

void gk_add_index(gk_work *work, gk_walk *walk) {
    int k = add_operand(work, walk, NULL);
    work->indices |= 1u << k;
    gk_walk_set_contiguous(walk, k, 0, 1);
}

int gk_add_output(gk_work *work, gk_walk *walk, ArrayObject *out) {
    work->outputs |= 1u << work->count;
    return add_operand(work, walk, out);
}

bool gk_arrays_may_overlap(const ArrayObject *a, const ArrayObject *b) {
    if (a->memory != b->memory && a->memory->block && b->memory->block) return false;
    return a->size && b->size && gk_may_overlap(&a->view, a->itemsize, &b->view, b->itemsize);
}

const gk_region *gk_find_overlap(const gk_work *work, const ArrayObject *array) {
    if (!work->region_count || !array->size) return NULL;
    gk_address low, high;
    gk_find_span(&array->view, array->itemsize, &low, &high);
    for (size_t i = 0; i < work->region_count; ++i) {
        const gk_region *region = &work->regions[i];
        if (region->bytes && region->address < high && low < region->address + region->bytes)
            return region;
    }
    return NULL;
}

int gk_chunk_width(const gk_work *work, int bytes) {
    int64_t widest = 0;
    for (int k = 0; k < work->count; ++k) widest = Py_MAX(widest, work->itemsizes[k]);
    if (widest == 0) return 1;
    while (bytes > 1 && widest > 1) {
        bytes /= 2;
        widest = (widest + 1) / 2;
    }
    return bytes;
}

static char find_access(const gk_walk *walk, const gk_walk *other, int k, int64_t itemsize,
                        int width) {
    int last = walk->rank - 1;
    bool single = walk->shape[last] <= 1 && !other;
    if (!single && walk->strides[k][last] != itemsize)
        return walk->strides[k][last] ? GK_OPERAND_BY_ELEMENT : GK_OPERAND_UNIFORM;
    uint64_t bits = walk->addresses[k] + (other ? other->addresses[k] : 0);
    for (int d = 0; d < last; ++d) bits |= (uint64_t)walk->strides[k][d];
    for (int d = 0; other && d < other->rank; ++d) bits |= (uint64_t)other->strides[k][d];
    bool is_power_of_two = (itemsize & (itemsize - 1)) == 0;
    return is_power_of_two && bits % Py_MIN(itemsize * width, VECTOR_BYTES) == 0
               ? GK_OPERAND_BY_VECTOR
               : GK_OPERAND_BY_ELEMENT;
}

static char access_without_memory(const gk_work *work, int k) {
    return work->indices >> k & 1 ? GK_OPERAND_FLAT_INDEX : GK_OPERAND_NO_MEMORY;
}

void gk_access_by_element(const gk_work *work, gk_layout *layout) {
    for (int k = 0; k < work->count; ++k)
        layout->accesses[k] =
            (char)(work->operands[k] ? GK_OPERAND_BY_ELEMENT : access_without_memory(work, k));
    layout->device = work->queue->device;
    layout->width = 1;
}

bool gk_choose_accesses(const gk_work *work, const gk_walk *walk, const gk_walk *other, int width,
                        gk_layout *layout) {
    bool whole = walk->rank == 1 || walk->shape[walk->rank - 1] % width == 0;
    for (int k = 0; k < work->count; ++k) {
        if (work->operands[k])
            layout->accesses[k] = find_access(walk, other, k, work->itemsizes[k], width);
        else
            layout->accesses[k] = access_without_memory(work, k);
        whole &= layout->accesses[k] != GK_OPERAND_BY_ELEMENT;
    }
    if (!whole) gk_access_by_element(work, layout);
    layout->device = work->queue->device;
    layout->width = (uint8_t)width;
    return whole;
}

static int add_region(gk_queue *queue, const ArrayObject *array, gk_launch *launch,
                      gk_region *regions) {
    if (!array || !array->size) return 0;
    gk_address low, high;
    gk_find_span(&array->view, array->itemsize, &low, &high);
    regions[launch->region_count++] = (gk_region){
        low, high - low, array->itemsize, "array", gk_type_names[array->type], array->memory};
    return gk_use_array(array, queue);
}

int gk_launch_work(const gk_work *work, const gk_work_launch *request) {
    if (request->grid[0] > work->queue->device->device->attributes.max_grid_dim_x)
        return gk_error(PyExc_ValueError, "%s() would need %lld blocks, more than a launch has",
                        work->function, request->grid[0]);
    int64_t words[2][GK_PACKED_WALK_WORDS];
    void *parameters[4], **next = parameters;
    for (int w = 0; w < 2 && request->walks[w]; ++w) {
        const gk_walk *walk = request->walks[w];
        request->layout->walks[w].count = (uint8_t)walk->count;
        request->layout->walks[w].rank = (uint8_t)walk->rank;
        request->layout->walks[w].narrow = gk_walk_is_narrow(walk);
        gk_walk_pack(walk, words[w]);
        *next++ = words[w];
    }
    KernelObject *kernel = gk_plan_kernel(work->plan, request->layout);
    if (!kernel) return -1;
    *next++ = work->body;
    *next = request->job;
    gk_region regions[GK_MAX_OPERANDS + 2 + GK_MAX_GENERATED_PARAMETERS];
    gk_launch launch = {.configuration = {.grid = {request->grid[0], request->grid[1], 1},
                                          .block = {request->threads, 1, 1}},
                        .parameters = parameters,
                        .regions = regions};
    while (launch.region_count < work->region_count) {
        regions[launch.region_count] = work->regions[launch.region_count];
        ++launch.region_count;
    }
    for (int k = 0; k < work->count + 2; ++k) {
        ArrayObject *array = k < work->count ? work->operands[k] : request->others[k - work->count];
        if (add_region(work->queue, array, &launch, regions) < 0) return -1;
    }
    return gk_start_kernel(kernel, work->queue, &launch);
}
