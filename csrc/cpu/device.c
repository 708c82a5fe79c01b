/* The CPU device's operations. All work is done before the call that queues it returns, so streams
 * have nothing to order and events are only times. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/cpu.h"
#include "cpu/host.h"
#include "cpu/memory.h"
#include "cpu/run/launch.h"

/* An H100's. */
#define MAX_THREADS_PER_MULTIPROCESSOR 2048
#define MAX_BLOCKS_PER_MULTIPROCESSOR 32
#define MAX_REGISTERS_PER_THREAD 255
#define SHARED_BYTES_PER_MULTIPROCESSOR (CPU_MAX_SHARED_BYTES + CPU_RESERVED_SHARED_BYTES)

static gk_device the_device;
static const cpu_lane_loops *loops;

static gk_status memory_info(gk_device *device, size_t *free_bytes, size_t *total_bytes) {
    (void)device;
    cpu_memory_info(free_bytes, total_bytes);
    return GK_OK;
}

static gk_status allocate(gk_device *device, size_t bytes, gk_address *address) {
    (void)device;
    return cpu_allocate(&(cpu_request){.bytes = bytes, .purpose = CPU_FOR_HOST}, address);
}

static gk_status release(gk_device *device, gk_address address) {
    (void)device;
    cpu_release(address, CPU_FOR_HOST);
    return GK_OK;
}

static void guard_rows(gk_device *device, gk_address address, size_t row_bytes, size_t gap_bytes) {
    (void)device;
    cpu_allocation *allocation = cpu_find_allocation(address); /* which the caller keeps alive */
    allocation->row_bytes = row_bytes;
    allocation->gap_bytes = gap_bytes;
}

static gk_status allocate_mapped(gk_device *device, size_t bytes, void **host,
                                 gk_address *address) {
    (void)device;
    GK_TRY(cpu_allocate(&(cpu_request){.bytes = bytes, .purpose = CPU_FOR_MAPPING}, address));
    *host = (void *)(uintptr_t)*address;
    return GK_OK;
}

static gk_status allocate_pinned(gk_device *device, size_t bytes, void **host) {
    gk_address address;
    return allocate_mapped(device, bytes, host, &address);
}

static void release_pinned(gk_device *device, void *host) {
    (void)device;
    cpu_release((uintptr_t)host, CPU_FOR_MAPPING);
}

static void release_managed(gk_device *device, void *host, size_t bytes) {
    (void)bytes;
    release_pinned(device, host);
}

static gk_status register_host(gk_device *device, void *host, size_t bytes, gk_address *address) {
    (void)device;
    *address = (uintptr_t)host;
    return cpu_register(*address, bytes);
}

static void unregister_host(gk_device *device, void *host) {
    (void)device;
    cpu_unregister((uintptr_t)host);
}

/* Any memory would do here, but a program that a GPU refuses should not pass. */
static bool is_pinned(gk_device *device, const void *host) {
    (void)device;
    cpu_reader reader;
    cpu_begin_reading(&reader);
    const cpu_allocation *allocation = cpu_find_allocation((uintptr_t)host);
    bool pinned = allocation && (allocation->purpose == CPU_FOR_MAPPING ||
                                 allocation->purpose == CPU_FOR_REGISTERING);
    cpu_end_reading(&reader);
    return pinned;
}

/* An asynchronous msync does nothing but look the pages up. */
static gk_status check_mapped(gk_address address, size_t bytes) {
    size_t offset = address % (size_t)sysconf(_SC_PAGESIZE);
    if (msync((void *)(uintptr_t)(address - offset), offset + bytes, MS_ASYNC) == 0 ||
        errno != ENOMEM)
        return GK_OK;
    return gk_fail(GK_DEVICE_ERROR, "cannot access %zu bytes at %#" PRIx64 ": no memory is there",
                   bytes, address);
}

/* Memory in no allocation is the host's. If it exists, the caller answers for it. */
static gk_status check_range(gk_address address, size_t bytes, bool is_target) {
    if (address == 0)
        return gk_fail(GK_DEVICE_ERROR, "cannot access %zu bytes at a null address", bytes);
    cpu_allocation *allocation = cpu_find_allocation(address);
    if (!allocation) return check_mapped(address, bytes);
    if (allocation->released)
        return gk_fail(GK_DEVICE_ERROR,
                       "cannot access %zu bytes at %#" PRIx64 ": that memory was freed", bytes,
                       address);
    if (!cpu_allocation_holds(allocation, address, bytes))
        return gk_fail(GK_DEVICE_ERROR,
                       "cannot access %zu bytes at offset %" PRId64
                       " of an allocation of %zu bytes",
                       bytes, (int64_t)(address - allocation->address), allocation->bytes);
    if (is_target) cpu_mark_written(allocation, address, bytes);
    return GK_OK;
}

/* Copies from `*from`, or fills with `value` if that is NULL. */
static gk_status write_range(gk_address to, const gk_address *from, unsigned char value,
                             size_t bytes) {
    if (bytes == 0) return GK_OK;
    cpu_reader reader;
    cpu_begin_reading(&reader);
    gk_status status = from ? check_range(*from, bytes, false) : GK_OK;
    if (status == GK_OK) status = check_range(to, bytes, true);
    if (status == GK_OK && from)
        memmove((void *)(uintptr_t)to, (const void *)(uintptr_t)*from, bytes);
    if (status == GK_OK && !from) memset((void *)(uintptr_t)to, value, bytes);
    cpu_end_reading(&reader);
    return status;
}

static gk_status copy(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                      size_t bytes) {
    (void)device, (void)stream;
    return write_range(to, &from, 0, bytes);
}

static void copy_rows(gk_address to, gk_address from, const gk_box *box) {
    cpu_allocation *target = cpu_find_allocation(to);
    for (size_t layer = 0; layer < box->layers; ++layer)
        for (size_t row = 0; row < box->rows; ++row) {
            gk_address start = to + gk_row_offset(&box->to, layer, row);
            gk_address source = from + gk_row_offset(&box->from, layer, row);
            memmove((void *)(uintptr_t)start, (const void *)(uintptr_t)source, box->width);
            if (target) cpu_mark_written(target, start, box->width);
        }
}

/* Unlike a plain copy, this has no use for a device address that is in no allocation. */
static gk_status check_box(gk_address address, const gk_box *box, const gk_box_layout *layout) {
    size_t bytes = gk_box_span(box, layout);
    if (layout->on_host || cpu_find_allocation(address)) return check_range(address, bytes, false);
    return gk_fail(GK_DEVICE_ERROR, "cannot access %zu bytes at %#" PRIx64 ": no memory is there",
                   bytes, address);
}

static gk_status copy_box(gk_device *device, gk_stream stream, gk_address to, gk_address from,
                          const gk_box *box) {
    (void)device, (void)stream;
    cpu_reader reader;
    cpu_begin_reading(&reader);
    gk_status status = check_box(from, box, &box->from);
    if (status == GK_OK) status = check_box(to, box, &box->to);
    if (status == GK_OK) copy_rows(to, from, box);
    cpu_end_reading(&reader);
    return status;
}

static gk_status upload(gk_device *device, gk_stream stream, gk_address to, const void *host,
                        size_t bytes) {
    return copy(device, stream, to, (uintptr_t)host, bytes);
}

static gk_status download(gk_device *device, gk_stream stream, void *host, gk_address from,
                          size_t bytes) {
    return copy(device, stream, (uintptr_t)host, from, bytes);
}

static gk_status fill(gk_device *device, gk_stream stream, gk_address to, unsigned char value,
                      size_t bytes) {
    (void)device, (void)stream;
    return write_range(to, NULL, value, bytes);
}

static gk_status create_stream(gk_device *device, gk_stream *stream) {
    static _Atomic uintptr_t created;
    (void)device;
    *stream =
        (gk_stream)(16 * ++created); /* distinct, and clear of the numbers that CUDA reserves */
    return GK_OK;
}

static gk_status query(gk_device *device, void *stream_or_event, bool *done) {
    (void)device, (void)stream_or_event;
    *done = true;
    return GK_OK;
}

static gk_status wait_for(gk_device *device, void *stream_or_event) {
    (void)device, (void)stream_or_event;
    return GK_OK;
}

static gk_status wait_for_device(gk_device *device) { return wait_for(device, NULL); }

static gk_status order_after_event(gk_device *device, gk_stream stream, gk_event event) {
    (void)stream;
    return wait_for(device, event);
}

static gk_status check_capture(gk_device *device, gk_stream stream) {
    (void)device, (void)stream;
    return GK_OK;
}

typedef _Atomic int64_t event_time;

static gk_status create_event(gk_device *device, gk_event *event) {
    (void)device;
    *event = calloc(1, sizeof(event_time));
    return *event ? GK_OK : gk_fail(GK_OUT_OF_MEMORY, "out of host memory for an event");
}

static void destroy_event(gk_device *device, gk_event event) {
    (void)device;
    free(event);
}

static gk_status record_event(gk_device *device, gk_event event, gk_stream stream) {
    (void)device, (void)stream;
    *(event_time *)event = gk_now();
    return GK_OK;
}

static gk_status record_device_event(gk_device *device, gk_event event) {
    return record_event(device, event, NULL);
}

static gk_status time_between(gk_device *device, gk_event start, gk_event end, double *seconds) {
    (void)device;
    *seconds = 1e-9 * (double)(*(event_time *)end - *(event_time *)start);
    return GK_OK;
}

static gk_status load_module(gk_device *device, const char *image, size_t bytes,
                             gk_module *module) {
    (void)device;
    cpu_module *loaded;
    GK_TRY(cpu_load_module(image, bytes, &loaded));
    *module = loaded;
    return GK_OK;
}

static void unload_module(gk_device *device, gk_module module) {
    (void)device;
    cpu_drop_module(module);
}

static int max_threads_of(const cpu_kernel *kernel) {
    return kernel->function->max_threads ? (int)kernel->function->max_threads
                                         : CPU_MAX_THREADS_PER_BLOCK;
}

static gk_status find_function(gk_device *device, gk_module module, const char *symbol,
                               gk_function *function, gk_function_attributes *attributes) {
    (void)device;
    const cpu_kernel *kernel;
    GK_TRY(cpu_find_kernel(module, symbol, &kernel));
    size_t words = kernel->function->register_bytes / CPU_NARROW_ROW_BYTES;
    *function = (gk_function)kernel;
    *attributes = (gk_function_attributes){
        .registers = words < MAX_REGISTERS_PER_THREAD ? (int)words : MAX_REGISTERS_PER_THREAD,
        .static_shared_bytes = (int)kernel->static_shared_bytes,
        .local_bytes = (int)kernel->function->local_bytes,
        .max_threads_per_block = max_threads_of(kernel),
    };
    return GK_OK;
}

static gk_status find_variable(gk_device *device, gk_module handle, const char *symbol,
                               gk_address *address, size_t *bytes) {
    (void)device;
    const cpu_module *module = handle;
    for (size_t i = 0; i < module->variable_count; i++) {
        if (strcmp(module->variables[i].name, symbol) != 0) continue;
        *address = module->variables[i].address;
        *bytes = module->variables[i].bytes;
        return GK_OK;
    }
    return gk_fail(GK_BAD_CODE, "the module has no variable '%s'", symbol);
}

static gk_status parameter_size(gk_device *device, gk_function function, size_t index,
                                size_t *bytes) {
    (void)device;
    const cpu_signature *signature = &((const cpu_kernel *)function)->function->signature;
    *bytes = index < signature->parameter_count ? signature->parameters[index].bytes : 0;
    return GK_OK;
}

static gk_status resident_blocks(gk_device *device, gk_function function, int threads,
                                 size_t shared_bytes, int *blocks) {
    (void)device;
    const cpu_kernel *kernel = function;
    *blocks = 0;
    if (threads < 1 || threads > max_threads_of(kernel) || shared_bytes > CPU_MAX_SHARED_BYTES)
        return GK_OK;
    int warps = (threads + GK_WARP_SIZE - 1) / GK_WARP_SIZE;
    int by_threads = MAX_THREADS_PER_MULTIPROCESSOR / GK_WARP_SIZE / warps;
    int by_memory = SHARED_BYTES_PER_MULTIPROCESSOR /
                    (int)(kernel->static_shared_bytes + shared_bytes + CPU_RESERVED_SHARED_BYTES);
    *blocks = by_threads < by_memory ? by_threads : by_memory;
    if (*blocks > MAX_BLOCKS_PER_MULTIPROCESSOR) *blocks = MAX_BLOCKS_PER_MULTIPROCESSOR;
    return GK_OK;
}

/* The interpreter takes an array's word for memory that is in no allocation. */
static gk_status check_regions(const gk_launch *description) {
    for (size_t i = 0; i < description->region_count; i++) {
        const gk_region *region = &description->regions[i];
        if (region->dtype && region->bytes && !cpu_find_allocation(region->address))
            GK_TRY(check_mapped(region->address, region->bytes));
    }
    return GK_OK;
}

static gk_status launch(gk_device *device, gk_stream stream, const gk_launch *description) {
    (void)stream;
    GK_TRY(check_regions(description));
    return cpu_launch(description, loops, device->attributes.multiprocessor_count);
}

static const gk_device_operations operations = {
    .memory_info = memory_info,
    .allocate = allocate,
    .release = release,
    .guard_rows = guard_rows,
    .allocate_mapped = allocate_mapped,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .is_pinned = is_pinned,
    .allocate_managed = allocate_pinned,
    .release_managed = release_managed,
    .register_host = register_host,
    .unregister_host = unregister_host,
    .upload = upload,
    .download = download,
    .start_upload = upload,
    .start_download = download,
    .copy = copy,
    .copy_box = copy_box,
    .fill = fill,
    .create_stream = create_stream,
    .query_stream = query,
    .check_capture = check_capture,
    .wait_for_stream = wait_for,
    .wait_for_device = wait_for_device,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .record_device_event = record_device_event,
    .query_event = query,
    .wait_for_event = wait_for,
    .order_after_event = order_after_event,
    .time_between = time_between,
    .load_module = load_module,
    .unload_module = unload_module,
    .find_function = find_function,
    .find_variable = find_variable,
    .parameter_size = parameter_size,
    .resident_blocks = resident_blocks,
    .launch = launch,
};

static void start(void) {
    cpu_memory_start();
    loops = cpu_best_loops();
    the_device = (gk_device){
        .operations = &operations,
        .kind = "cpu",
        .compute_capability = {9, 0},
        .attributes =
            {
                .multiprocessor_count = cpu_host_cores(),
                .warp_size = GK_WARP_SIZE,
                .max_threads_per_block = CPU_MAX_THREADS_PER_BLOCK,
                .max_threads_per_multiprocessor = MAX_THREADS_PER_MULTIPROCESSOR,
                .max_block_dim_x = CPU_MAX_THREADS_PER_BLOCK,
                .max_block_dim_y = CPU_MAX_THREADS_PER_BLOCK,
                .max_block_dim_z = 64,
                .max_grid_dim_x = INT32_MAX,
                .max_grid_dim_y = UINT16_MAX,
                .max_grid_dim_z = UINT16_MAX,
                .max_registers_per_block = 65536,
                .max_registers_per_multiprocessor = 65536,
                .max_blocks_per_multiprocessor = MAX_BLOCKS_PER_MULTIPROCESSOR,
                .max_shared_memory_per_block = CPU_MAX_STATIC_SHARED_BYTES,
                .max_shared_memory_per_block_optin = CPU_MAX_SHARED_BYTES,
                .max_shared_memory_per_multiprocessor = SHARED_BYTES_PER_MULTIPROCESSOR,
                .total_constant_memory = CPU_MAX_CONSTANT_BYTES,
                .l2_cache_size = cpu_host_cache_bytes(),
                .float32_to_float64_speed_ratio = 2,
                .cooperative_launch = true,
            },
        .checks_accesses = true,
        .can_sanitize = true,
    };
    char processor[128];
    cpu_host_name(processor, sizeof processor);
    snprintf(the_device.name, sizeof the_device.name, "%s (%s interpreter)", processor,
             loops->name);
}

bool gk_cpu_has_address(gk_address address) { return cpu_find_allocation(address) != NULL; }

gk_status gk_cpu_open(gk_device **device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    *device = &the_device;
    return GK_OK;
}
