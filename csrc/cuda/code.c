/* The GPU device: modules, their functions and launches. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/context.h"

typedef struct gpu_function {
    CUfunction handle;
    size_t shared_without_opt_in, shared_with_opt_in; /* dynamic bytes */
    atomic_bool opted_in;
    struct gpu_function *next;
} gpu_function;

struct gk_gpu_module {
    CUmodule handle;
    _Atomic(gpu_function *) functions;
    CUevent last_use;    /* once retired; NULL until that could be marked */
    gk_gpu_module *next; /* among the retired */
};

static void retire(gk_gpu *gpu, gk_gpu_module *module) {
    module->next = gpu->retired;
    while (!atomic_compare_exchange_weak(&gpu->retired, &module->next, module)) continue;
}

static CUresult mark_last_use(gk_gpu_module *module) {
    CUevent event = NULL;
    CUresult result = cu.EventCreate(&event, CU_EVENT_DEFAULT);
    if (result != CUDA_SUCCESS) return result;
    result = GK_UNLESS_CAPTURED(NULL, cu.EventRecord(event, NULL));
    if (result == CUDA_SUCCESS)
        module->last_use = event;
    else
        cu.EventDestroy(event);
    return result;
}

static CUresult unload_if_finished(gk_gpu_module *module) {
    CUresult result = module->last_use ? CUDA_SUCCESS : mark_last_use(module);
    if (result == CUDA_SUCCESS) result = cu.EventQuery(module->last_use);
    if (result != CUDA_SUCCESS) return result;
    cu.EventDestroy(module->last_use);
    cu.ModuleUnload(module->handle);
    return CUDA_SUCCESS;
}

/* Unloading would wait for the GPU, and a module often dies right after its last launch. So it
 * is only marked here, and unloaded by a later load or wait. */
void gk_gpu_unload_module(gk_device *device, gk_module handle) {
    gk_gpu_module *module = handle;
    for (gpu_function *function = module->functions, *next; function; function = next) {
        next = function->next;
        free(function);
    }
    GK_IN_CONTEXT(device, mark_last_use(module));
    retire((gk_gpu *)device, module);
}

void gk_gpu_unload_finished_modules(gk_device *device) {
    gk_gpu *gpu = (gk_gpu *)device;
    for (gk_gpu_module *module = atomic_exchange(&gpu->retired, NULL), *next; module;
         module = next) {
        next = module->next;
        if (GK_IN_CONTEXT(device, unload_if_finished(module)) == CUDA_SUCCESS)
            free(module);
        else
            retire(gpu, module);
    }
}

gk_status gk_gpu_load_module(gk_device *device, const char *image, size_t bytes,
                             gk_module *handle) {
    (void)bytes; /* Both formats carry their own length. */
    gk_gpu_unload_finished_modules(device);
    gk_gpu_module *module = calloc(1, sizeof *module);
    if (!module) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    char log[1536] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    gk_status status = GK_CALL(device, "load the code",
                               cu.ModuleLoadDataEx(&module->handle, image, 2, options, values));
    if (status != GK_OK) {
        free(module);
        return gk_fail(status, "%s%s%s", gk_message(), log[0] ? "\n" : "", log);
    }
    *handle = module;
    return GK_OK;
}

static CUresult describe(CUmodule module, const char *symbol, CUfunction *function,
                         gk_function_attributes *attributes) {
    const struct {
        int *value;
        CUfunction_attribute attribute;
    } wanted[] = {
        {&attributes->registers, CU_FUNC_ATTRIBUTE_NUM_REGS},
        {&attributes->static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
        {&attributes->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
        {&attributes->max_threads_per_block, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    };
    CUresult result = cu.ModuleGetFunction(function, module, symbol);
    for (size_t i = 0; result == CUDA_SUCCESS && i < sizeof wanted / sizeof *wanted; ++i)
        result = cu.FuncGetAttribute(wanted[i].value, wanted[i].attribute, *function);
    return result;
}

gk_status gk_gpu_find_function(gk_device *device, gk_module handle, const char *symbol,
                               gk_function *found, gk_function_attributes *attributes) {
    gk_gpu_module *module = handle;
    CUfunction code = NULL;
    GK_TRY(GK_CALL(device, "load a kernel", describe(module->handle, symbol, &code, attributes)));
    gpu_function *function = calloc(1, sizeof *function);
    if (!function) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    const gk_device_attributes *limits = &device->attributes;
    int own = attributes->static_shared_bytes, ordinary = limits->max_shared_memory_per_block;
    function->handle = code;
    function->shared_without_opt_in = own < ordinary ? ordinary - own : 0;
    function->shared_with_opt_in = limits->max_shared_memory_per_block_optin - own;
    function->next = module->functions;
    while (!atomic_compare_exchange_weak(&module->functions, &function->next, function)) continue;
    *found = function;
    return GK_OK;
}

gk_status gk_gpu_find_variable(gk_device *device, gk_module handle, const char *symbol,
                               gk_address *address, size_t *bytes) {
    gk_gpu_module *module = handle;
    CUdeviceptr pointer = 0;
    GK_TRY(GK_CALL(device, "find a variable",
                   cu.ModuleGetGlobal(&pointer, bytes, module->handle, symbol)));
    *address = pointer;
    return GK_OK;
}

gk_status gk_gpu_parameter_size(gk_device *device, gk_function handle, size_t index,
                                size_t *bytes) {
    gpu_function *function = handle;
    if (!cu.FuncGetParamInfo)
        return gk_fail(GK_DEVICE_ERROR, "checking a cubin's arguments needs a CUDA 12.4 driver "
                                        "(550 or newer); load the source or the PTX instead");
    size_t offset;
    CUresult result =
        GK_IN_CONTEXT(device, cu.FuncGetParamInfo(function->handle, index, &offset, bytes));
    if (result != CUDA_ERROR_INVALID_VALUE) return gk_driver_status(result, "list parameters");
    *bytes = 0;
    return GK_OK;
}

/* Opts in to all the shared memory there is, so that no thread can lower another's limit. */
static CUresult allow_shared(gpu_function *function, size_t bytes) {
    if (bytes <= function->shared_without_opt_in || function->opted_in) return CUDA_SUCCESS;
    CUresult result =
        cu.FuncSetAttribute(function->handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            (int)function->shared_with_opt_in);
    if (result == CUDA_SUCCESS) function->opted_in = true;
    return result;
}

static CUresult measure_occupancy(gpu_function *function, int threads, size_t shared, int *blocks) {
    CUresult result = allow_shared(function, shared);
    if (result != CUDA_SUCCESS) return result;
    return cu.OccupancyMaxActiveBlocksPerMultiprocessor(blocks, function->handle, threads, shared);
}

gk_status gk_gpu_resident_blocks(gk_device *device, gk_function function, int threads,
                                 size_t shared_bytes, int *blocks) {
    return GK_CALL(device, "compute occupancy",
                   measure_occupancy(function, threads, shared_bytes, blocks));
}

static CUresult start(CUstream stream, const gk_launch *launch) {
    gpu_function *function = launch->function;
    const uint32_t *grid = launch->configuration.grid, *block = launch->configuration.block;
    unsigned shared = launch->configuration.shared_bytes;
    CUresult result = allow_shared(function, shared);
    if (result != CUDA_SUCCESS) return result;
    if (launch->configuration.cooperative)
        return cu.LaunchCooperativeKernel(function->handle, grid[0], grid[1], grid[2], block[0],
                                          block[1], block[2], shared, stream, launch->parameters);
    return cu.LaunchKernel(function->handle, grid[0], grid[1], grid[2], block[0], block[1],
                           block[2], shared, stream, launch->parameters, NULL);
}

CUresult gk_gpu_add_launch(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                           const gk_launch *launch) {
    gpu_function *function = launch->function;
    const uint32_t *grid = launch->configuration.grid, *block = launch->configuration.block;
    unsigned shared = launch->configuration.shared_bytes;
    CUDA_KERNEL_NODE_PARAMS_v1 kernel = {function->handle,   grid[0],  grid[1],  grid[2],
                                         block[0],           block[1], block[2], shared,
                                         launch->parameters, NULL};
    CUresult result = allow_shared(function, shared);
    if (result == CUDA_SUCCESS) result = cu.GraphAddKernelNode(node, graph, after, count, &kernel);
    if (result != CUDA_SUCCESS || !launch->configuration.cooperative) return result;
    return cu.GraphKernelNodeSetAttribute(*node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                          &(CUkernelNodeAttrValue){.cooperative = 1});
}

gk_status gk_gpu_launch(gk_device *device, gk_stream stream, const gk_launch *launch) {
    gk_gpu_count_launch((gk_gpu *)device);
    CUresult result = GK_IN_STRICT_CONTEXT(device, start(stream, launch));
    if (result == CUDA_SUCCESS) return GK_OK;
    char action[256];
    snprintf(action, sizeof action, "launch %s", launch->name);
    gk_status status = gk_driver_failure(result, action);
    return result == CUDA_ERROR_INVALID_VALUE ? GK_BAD_LAUNCH : status;
}
