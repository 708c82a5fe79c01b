/* The device interface. Code above it knows a device by its attributes, never by its kind.
 *
 * Contract
 * - Every operation may be called from any thread, several at once, and never with the GIL: any of
 *   them may wait for queued work, and that may include another library's Python callback.
 * - A failure returns a status and leaves a message (status.h). Operations that return nothing
 *   never fail, and are safe while the process exits and in a forked child.
 * - Work on one stream runs in order. The default stream (NULL) also waits for earlier work on
 *   every other stream, and they wait for its earlier work. A device may finish work before the
 *   call that queues it returns.
 * - Another library's stream is outside that order. It may be given only to `record_event`,
 *   `order_after_event`, `query_stream` and `check_capture`.
 * - Another library may capture a graph from any stream whose handle it has. Events and waits on
 *   that stream then give GK_CAPTURING and leave the capture intact; other work needs
 *   `check_capture` first. `release`, `wait_for_device` and `record_device_event` involve every
 *   stream, so they give GK_CAPTURING during any capture, and spoil it.
 * - Devices live until the process ends. So do streams, which the layer above reuses.
 */
#ifndef GK_DEVICE_H
#define GK_DEVICE_H

#include <stddef.h>

#include "core/status.h"

typedef uint64_t gk_address;
typedef void *gk_stream;
typedef void *gk_event;
typedef void *gk_module;
typedef void *gk_function;
typedef void *gk_graph;

#define GK_WARP_SIZE 32
#define GK_ALLOCATION_ALIGNMENT 256
#define GK_MAX_PARAMETER_BYTES 32764
#define GK_MAX_PITCH INT32_MAX
#define GK_ALREADY_PINNED "could not register host memory: some of it is page-locked already"

/* The numbers that users see as `Device.attributes`. Sizes are in bytes. */
#define GK_DEVICE_ATTRIBUTES(X)                                                                    \
    X(multiprocessor_count)                                                                        \
    X(warp_size)                                                                                   \
    X(max_threads_per_block)                                                                       \
    X(max_threads_per_multiprocessor)                                                              \
    X(max_block_dim_x)                                                                             \
    X(max_block_dim_y)                                                                             \
    X(max_block_dim_z)                                                                             \
    X(max_grid_dim_x)                                                                              \
    X(max_grid_dim_y)                                                                              \
    X(max_grid_dim_z)                                                                              \
    X(max_registers_per_block)                                                                     \
    X(max_shared_memory_per_block)                                                                 \
    X(max_shared_memory_per_block_optin)                                                           \
    X(max_shared_memory_per_multiprocessor)                                                        \
    X(total_constant_memory)                                                                       \
    X(l2_cache_size)                                                                               \
    X(float32_to_float64_speed_ratio)                                                              \
    X(max_blocks_per_multiprocessor)                                                               \
    X(max_registers_per_multiprocessor)                                                            \
    X(clock_rate_khz)                                                                              \
    X(memory_clock_rate_khz)                                                                       \
    X(memory_bus_bits)                                                                             \
    X(async_engine_count)                                                                          \
    X(concurrent_kernels)                                                                          \
    X(kernel_exec_timeout)                                                                         \
    X(integrated)                                                                                  \
    X(ecc_enabled)                                                                                 \
    X(compute_mode)                                                                                \
    X(pci_domain_id)                                                                               \
    X(pci_bus_id)                                                                                  \
    X(pci_device_id)                                                                               \
    X(cooperative_launch)

typedef struct {
#define X(name) int name;
    GK_DEVICE_ATTRIBUTES(X)
#undef X
} gk_device_attributes;

typedef struct {
    int registers;             /* per thread */
    int static_shared_bytes;   /* per block */
    int local_bytes;           /* per thread */
    int max_threads_per_block; /* given its registers and launch bounds */
} gk_function_attributes;

/* Memory that an array argument covers. A device that checks accesses uses it for its messages.
 * It also confines the launch: an allocation that holds regions may be accessed only inside them.
 * A region with no `dtype` stands for a raw pointer, and opens all of its allocation. */
typedef struct {
    gk_address address;
    size_t bytes;
    size_t element_bytes;
    const char *name;  /* "x" */
    const char *dtype; /* "float32" */
    void *memory;      /* for the layer above, or NULL */
} gk_region;

#define GK_FAULT_FRAMES 12

/* A thread, and where it was. Frames run from the innermost inlined function or call outwards. */
typedef struct {
    uint32_t block[3], thread[3];
    int frame_count;
    struct {
        const char *file; /* owned by the module */
        int line;
    } frames[GK_FAULT_FRAMES];
} gk_fault_site;

/* Goes with GK_FAULT, whose message says what happened. A race has two sites. */
typedef struct {
    int site_count;
    gk_fault_site sites[2];
} gk_fault;

typedef struct {
    uint32_t grid[3], block[3];
    size_t shared_bytes; /* dynamic */
    bool cooperative;    /* every block is resident, and the grid may synchronise */
} gk_configuration;

typedef struct {
    gk_function function;
    const char *name;               /* the kernel's, for messages */
    gk_configuration configuration; /* within the device's and the function's limits */
    void **parameters;              /* one pointer for each, to its value */
    const gk_region *regions;
    size_t region_count;
    bool sanitize;   /* also find races and reads of unwritten memory; needs `can_sanitize` */
    gk_fault *fault; /* arrives with site_count 0 */
} gk_launch;

/* How a box of bytes lies in memory. It fits within the pitch and the rows of a layer. */
typedef struct {
    size_t pitch; /* from one row to the next, at most GK_MAX_PITCH */
    size_t layer_rows;
    bool on_host;
} gk_box_layout;

/* A copy of `layers` of `rows` of `width` bytes. All three are positive. */
typedef struct {
    size_t width, rows, layers;
    gk_box_layout to, from;
} gk_box;

/* From a box's first byte to the start of one of its rows. */
static inline size_t gk_row_offset(const gk_box_layout *layout, size_t layer, size_t row) {
    return (layer * layout->layer_rows + row) * layout->pitch;
}

/* From a box's first byte to past its last. */
static inline size_t gk_box_span(const gk_box *box, const gk_box_layout *layout) {
    return gk_row_offset(layout, box->layers - 1, box->rows - 1) + box->width;
}

/* One piece of a graph. The host's end of any copy is pinned memory. */
typedef struct {
    enum {
        GK_STEP_LAUNCH,
        GK_STEP_COPY,
        GK_STEP_COPY_BOX,
        GK_STEP_FILL,
        GK_STEP_UPLOAD,
        GK_STEP_DOWNLOAD,
    } kind;
    unsigned char value; /* of a fill */
    gk_address to, from;
    size_t bytes;
    gk_box box;
    const gk_launch *launch;
    void *to_memory, *from_memory; /* for the layer above, or NULL */
} gk_step;

typedef struct gk_device gk_device;

typedef struct {
    gk_status (*memory_info)(gk_device *, size_t *free_bytes, size_t *total_bytes);
    /* `bytes` is positive. The address is a multiple of GK_ALLOCATION_ALIGNMENT. */
    gk_status (*allocate)(gk_device *, size_t bytes, gk_address *);
    /* May wait for queued work, which can still use the memory. If it cannot wait, it fails,
     * and the memory is still the caller's. */
    gk_status (*release)(gk_device *, gk_address);
    /* Divides a new allocation into rows, with a gap before and after each. Until its release, a
     * kernel that accesses a gap faults. NULL unless the device `checks_accesses`. */
    void (*guard_rows)(gk_device *, gk_address, size_t row_bytes, size_t gap_bytes);
    /* Zeroed host memory that kernels can write. It is never released. */
    gk_status (*allocate_mapped)(gk_device *, size_t bytes, void **host, gk_address *);
    /* Host memory that a stream can copy to and from while the host goes on. */
    gk_status (*allocate_pinned)(gk_device *, size_t bytes, void **host);
    /* May wait for queued work. */
    void (*release_pinned)(gk_device *, void *host);
    /* Also true of managed and of registered memory. */
    bool (*is_pinned)(gk_device *, const void *host);
    /* Memory that the host and kernels use at one address, even at the same time. All of it counts
     * against the device's free memory until its release, wherever its pages are. */
    gk_status (*allocate_managed)(gk_device *, size_t bytes, void **host);
    /* Takes the size that was asked for. Waits for queued work. */
    void (*release_managed)(gk_device *, void *host, size_t bytes);
    /* Pins the caller's writable memory, and gives its address for kernels. `bytes` is positive.
     * Fails with the message GK_ALREADY_PINNED if some of it is. */
    gk_status (*register_host)(gk_device *, void *host, size_t bytes, gk_address *);
    /* Waits for queued work. */
    void (*unregister_host)(gk_device *, void *host);

    /* Returns once `host` may be changed. */
    gk_status (*upload)(gk_device *, gk_stream, gk_address, const void *host, size_t bytes);
    /* Returns once the data has arrived, so the stream's earlier work is done too. */
    gk_status (*download)(gk_device *, gk_stream, void *host, gk_address, size_t bytes);
    /* These two only queue the copy. `host` is pinned. */
    gk_status (*start_upload)(gk_device *, gk_stream, gk_address, const void *host, size_t bytes);
    gk_status (*start_download)(gk_device *, gk_stream, void *host, gk_address, size_t bytes);
    /* The two ranges do not overlap. */
    gk_status (*copy)(gk_device *, gk_stream, gk_address to, gk_address from, size_t bytes);
    /* The two boxes do not overlap. Host memory need not be pinned, but the copy is only queued. */
    gk_status (*copy_box)(gk_device *, gk_stream, gk_address to, gk_address from, const gk_box *);
    gk_status (*fill)(gk_device *, gk_stream, gk_address, unsigned char value, size_t bytes);

    gk_status (*create_stream)(gk_device *, gk_stream *);
    /* It also submits launches that the driver has been holding back in a batch. */
    gk_status (*query_stream)(gk_device *, gk_stream, bool *done);
    gk_status (*check_capture)(gk_device *, gk_stream);
    /* Waits also flush what kernels have printed to the C library's stdout. */
    gk_status (*wait_for_stream)(gk_device *, gk_stream);
    gk_status (*wait_for_device)(gk_device *);

    gk_status (*create_event)(gk_device *, gk_event *);
    void (*destroy_event)(gk_device *, gk_event);
    gk_status (*record_event)(gk_device *, gk_event, gk_stream);
    /* Places it after all work now queued, on other libraries' streams too. May wait for that. */
    gk_status (*record_device_event)(gk_device *, gk_event);
    /* An event that was never recorded is done. */
    gk_status (*query_event)(gk_device *, gk_event, bool *done);
    gk_status (*wait_for_event)(gk_device *, gk_event);
    /* Later work on the stream waits for the event; the caller does not. */
    gk_status (*order_after_event)(gk_device *, gk_stream, gk_event);
    /* Both events are recorded and done. */
    gk_status (*time_between)(gk_device *, gk_event start, gk_event end, double *seconds);

    /* `image` is PTX, or a cubin if `runs_cubin`. A NUL follows its `bytes`. It is not kept. */
    gk_status (*load_module)(gk_device *, const char *image, size_t bytes, gk_module *);
    /* Does not wait; launches already queued still run. */
    void (*unload_module)(gk_device *, gk_module);
    /* `symbol` is the mangled name. The function lives as long as the module. A kernel that
     * needs something the device lacks is refused here, with GK_BAD_CODE. */
    gk_status (*find_function)(gk_device *, gk_module, const char *symbol, gk_function *,
                               gk_function_attributes *);
    /* A __device__ or __constant__ variable. Its address serves like an allocation's. */
    gk_status (*find_variable)(gk_device *, gk_module, const char *symbol, gk_address *,
                               size_t *bytes);
    /* The size of a parameter, or 0 past the last one. */
    gk_status (*parameter_size)(gk_device *, gk_function, size_t index, size_t *bytes);

    /* How many blocks of this size one multiprocessor holds at once. */
    gk_status (*resident_blocks)(gk_device *, gk_function, int threads, size_t shared_bytes,
                                 int *blocks);
    gk_status (*launch)(gk_device *, gk_stream, const gk_launch *);

    /* Steps that run in order, for the cost of one launch. `count` is positive. If `build_graph` or
     * `launch_graph` is NULL, the layer above queues the steps one by one. */
    gk_status (*build_graph)(gk_device *, const gk_step *, size_t count, gk_graph *);
    /* It also follows the graph's earlier launches. */
    gk_status (*launch_graph)(gk_device *, gk_stream, gk_graph);
    /* Does not wait; launches already queued still run. */
    void (*destroy_graph)(gk_device *, gk_graph);
} gk_device_operations;

struct gk_device {
    const gk_device_operations *operations;
    const char *kind; /* "cuda" or "cpu" */
    int index;        /* among its kind */
    char name[256];
    int compute_capability[2]; /* what NVRTC compiles for */
    gk_device_attributes attributes;
    bool runs_cubin;
    bool queues_launches; /* a launch returns without waiting for its kernel */
    bool checks_accesses; /* so allocations must be exact, and released as soon as they are dead */
    bool can_sanitize;
};

#endif
