#include "core/configuration.h"

#include <inttypes.h>

#define AXES "xyz"

#define refuse(kernel, format, ...)                                                                \
    gk_fail(GK_BAD_LAUNCH, "cannot launch %s: " format, (kernel)->name, __VA_ARGS__)

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t volume(const int64_t extents[3]) { return extents[0] * extents[1] * extents[2]; }

static int64_t shared_limit(const gk_kernel *kernel) {
    return kernel->device->attributes.max_shared_memory_per_block_optin -
           kernel->attributes.static_shared_bytes;
}

static int block_limit(const gk_kernel *kernel, int d) {
    const gk_device_attributes *limits = &kernel->device->attributes;
    return d == 0   ? limits->max_block_dim_x
           : d == 1 ? limits->max_block_dim_y
                    : limits->max_block_dim_z;
}

static int grid_limit(const gk_kernel *kernel, int d) {
    const gk_device_attributes *limits = &kernel->device->attributes;
    return d == 0   ? limits->max_grid_dim_x
           : d == 1 ? limits->max_grid_dim_y
                    : limits->max_grid_dim_z;
}

/* Along such a dimension, every block would do the first one's work. */
static bool ignores_block_index(const gk_kernel *kernel, int d) {
    return (kernel->thread_indices & ~kernel->block_indices) >> d & 1;
}

/* Along such a dimension, every thread would do the first one's work. */
static bool ignores_thread_index(const gk_kernel *kernel, int d) {
    return (kernel->block_indices & ~kernel->thread_indices) >> d & 1;
}

gk_status gk_resident_blocks(gk_kernel *kernel, int64_t threads, int64_t shared_bytes,
                             int *blocks) {
    *blocks = 0;
    if (threads > kernel->attributes.max_threads_per_block || shared_bytes > shared_limit(kernel))
        return GK_OK;
    if (kernel->occupancy.threads != threads || kernel->occupancy.shared_bytes != shared_bytes) {
        void *caller = gk_unlock_caller();
        gk_status status = kernel->device->operations->resident_blocks(
            kernel->device, kernel->function, (int)threads, shared_bytes, blocks);
        gk_relock_caller(caller);
        GK_TRY(status);
        kernel->occupancy.threads = threads;
        kernel->occupancy.shared_bytes = shared_bytes;
        kernel->occupancy.blocks = *blocks;
    }
    *blocks = kernel->occupancy.blocks;
    return GK_OK;
}

void gk_shape_block(const gk_kernel *kernel, int threads, const int64_t size[3], bool grid_stride,
                    int64_t block[3]) {
    int64_t left = threads;
    int open[3], open_count = 0;
    for (int d = 0; d < 3; ++d) {
        block[d] = kernel->required_block[d] ? kernel->required_block[d] : 1;
        if (kernel->required_block[d] || ignores_thread_index(kernel, d)) continue;
        if (!grid_stride && ignores_block_index(kernel, d) && !kernel->launch_bounds) {
            block[d] = smaller(
                size[d], smaller(kernel->attributes.max_threads_per_block, block_limit(kernel, d)));
            left = left > block[d] ? left / block[d] : 1;
        } else if (size[d] > 1 || (size[0] == 1 && size[1] == 1 && size[2] == 1 && d == 0)) {
            open[open_count++] = d;
        }
    }
    /* Each dimension takes what it can use, and the last the rest. A warp's worth along x keeps
     * accesses coalesced, and a long later dimension needs the threads to fit the grid's limits. */
    for (int i = 0; i < open_count; ++i) {
        int d = open[i];
        if (i == open_count - 1)
            block[d] = smaller(left, block_limit(kernel, d));
        else
            while (left % (block[d] * 2) == 0 && block[d] < size[d] &&
                   (block[d] < (d ? 4 : GK_WARP_SIZE) || size[open[i + 1]] < left / block[d]))
                block[d] *= 2;
        left /= block[d];
    }
}

static gk_status check_block(const gk_kernel *kernel, const gk_request *request) {
    const gk_device *device = kernel->device;
    const int64_t *block = request->block, *required = kernel->required_block;
    for (int d = 0; d < 3; ++d) {
        if (block[d] < 1 || block[d] > block_limit(kernel, d))
            return refuse(kernel,
                          "block.%c is %" PRId64 ", and %s allows 1 to %d (max_block_dim_%c)",
                          AXES[d], block[d], device->name, block_limit(kernel, d), AXES[d]);
        if (required[d] && block[d] != required[d])
            return refuse(kernel, "block.%c is %" PRId64 ", and the kernel requires %" PRId64,
                          AXES[d], block[d], required[d]);
    }
    int64_t threads = volume(block);
    if (threads > device->attributes.max_threads_per_block)
        return refuse(kernel,
                      "the block has %" PRId64 " threads, and %s allows %d (max_threads_per_block)",
                      threads, device->name, device->attributes.max_threads_per_block);
    if (kernel->launch_bounds && threads > kernel->launch_bounds)
        return refuse(kernel,
                      "the block has %" PRId64 " threads, and its __launch_bounds__ allow %d",
                      threads, kernel->launch_bounds);
    if (threads > kernel->attributes.max_threads_per_block)
        return refuse(kernel,
                      /* The driver's own words come first, since tuners look for them. */
                      "too many resources requested for launch: "
                      "the block has %" PRId64 " threads, and this kernel can have %d: it uses %d "
                      "registers a thread, of %d a block (max_registers_per_block)",
                      threads, kernel->attributes.max_threads_per_block,
                      kernel->attributes.registers, device->attributes.max_registers_per_block);
    if (request->shared_bytes > shared_limit(kernel))
        return refuse(kernel,
                      "it needs %" PRId64 " bytes of dynamic shared memory and %d static, and %s "
                      "allows %d a block (max_shared_memory_per_block_optin)",
                      request->shared_bytes, kernel->attributes.static_shared_bytes, device->name,
                      device->attributes.max_shared_memory_per_block_optin);
    return GK_OK;
}

static gk_status find_capacity(gk_kernel *kernel, const gk_request *request, int64_t *blocks) {
    int resident;
    GK_TRY(gk_resident_blocks(kernel, volume(request->block), request->shared_bytes, &resident));
    *blocks = (int64_t)resident * kernel->device->attributes.multiprocessor_count;
    return GK_OK;
}

/* Along an axis whose indices the kernel never reads, its work would only be repeated. */
static gk_status check_axes(const gk_kernel *kernel, const int64_t size[3]) {
    for (int d = 2; d >= 0; --d)
        if (size[d] > 1 && !(kernel->axes >> d & 1))
            return refuse(kernel,
                          "size.%c is %" PRId64 ", but the kernel reads no index along %c, so it "
                          "would repeat its work. For a flat index, pass the array or its size",
                          AXES[d], size[d], AXES[d]);
    return GK_OK;
}

gk_status gk_choose_grid(gk_kernel *kernel, const int64_t size[3], bool grid_stride,
                         gk_request *request) {
    GK_TRY(check_block(kernel, request));
    if (size[1] > 1 || size[2] > 1) GK_TRY(check_axes(kernel, size));
    int64_t room = 0;
    if (grid_stride) GK_TRY(find_capacity(kernel, request, &room));
    for (int d = 0; d < 3; ++d) {
        int64_t blocks = size[d] == 1 ? 1 : (size[d] - 1) / request->block[d] + 1;
        if (grid_stride) {
            blocks = room < 1 || ignores_block_index(kernel, d) ? 1 : smaller(blocks, room);
            room /= blocks;
        } else if (blocks > 1 && ignores_block_index(kernel, d)) {
            return refuse(kernel,
                          "size %" PRId64 " needs more than one block of %" PRId64 " threads, but "
                          "the kernel never reads blockIdx.%c. Index with gk::thread_index(), or "
                          "pass grid_stride=True if it loops",
                          size[d], request->block[d], AXES[d]);
        }
        request->grid[d] = blocks;
    }
    return GK_OK;
}

static gk_status check_cooperative(gk_kernel *kernel, const gk_request *request) {
    if (!kernel->device->attributes.cooperative_launch)
        return refuse(kernel, "%s has no cooperative launch", kernel->device->name);
    int64_t capacity, blocks = volume(request->grid);
    GK_TRY(find_capacity(kernel, request, &capacity));
    if (blocks <= capacity) return GK_OK;
    return refuse(kernel,
                  "a cooperative grid must be resident at once, but it has %" PRId64
                  " blocks and %s holds %" PRId64 ". Loop in the kernel and pass size= with "
                  "grid_stride=True",
                  blocks, kernel->device->name, capacity);
}

gk_status gk_check_request(gk_kernel *kernel, const gk_request *request,
                           gk_configuration *configuration) {
    GK_TRY(check_block(kernel, request));
    for (int d = 0; d < 3; ++d) {
        if (request->grid[d] < 1 || request->grid[d] > grid_limit(kernel, d))
            return refuse(kernel, "grid.%c is %" PRId64 ", and %s allows 1 to %d (max_grid_dim_%c)",
                          AXES[d], request->grid[d], kernel->device->name, grid_limit(kernel, d),
                          AXES[d]);
        configuration->grid[d] = request->grid[d];
        configuration->block[d] = request->block[d];
    }
    configuration->shared_bytes = request->shared_bytes;
    configuration->cooperative = request->cooperative;
    return request->cooperative ? check_cooperative(kernel, request) : GK_OK;
}
