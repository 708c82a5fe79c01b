/* The GPU device: graphs, built node by node as one chain. */
#include <pthread.h>
#include <stdlib.h>

#include "cuda/context.h"

typedef struct {
    CUgraphExec handle;
    pthread_mutex_t lock; /* The driver forbids two calls on one graph at once. */
} gpu_graph;

static CUresult add_copy(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         const gk_step *step, CUcontext context) {
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = step->from,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = step->to,
                          .WidthInBytes = step->bytes,
                          .Height = 1,
                          .Depth = 1};
    if (step->kind == GK_STEP_UPLOAD) {
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = (const void *)step->from;
    } else if (step->kind == GK_STEP_DOWNLOAD) {
        copy.dstMemoryType = CU_MEMORYTYPE_HOST;
        copy.dstHost = (void *)step->to;
    }
    return cu.GraphAddMemcpyNode(node, graph, after, count, &copy, context);
}

static CUresult add_box(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        const gk_step *step, gk_gpu *gpu) {
    CUDA_MEMCPY3D copy;
    if (gk_gpu_describe_box(&gpu->device, step->to, step->from, &step->box, &copy) != GK_OK)
        return CUDA_ERROR_INVALID_VALUE;
    return cu.GraphAddMemcpyNode(node, graph, after, count, &copy, gpu->context);
}

/* `*last` is the end of the chain, or NULL. */
static CUresult add_step(CUgraphNode *last, CUgraph graph, const gk_step *step, gk_gpu *gpu) {
    CUcontext context = gpu->context;
    CUgraphNode previous = *last;
    const CUgraphNode *after = previous ? &previous : NULL;
    size_t count = previous != NULL;
    if (step->kind == GK_STEP_LAUNCH)
        return gk_gpu_add_launch(last, graph, after, count, step->launch);
    if (step->kind == GK_STEP_COPY_BOX) return add_box(last, graph, after, count, step, gpu);
    if (step->kind != GK_STEP_FILL) return add_copy(last, graph, after, count, step, context);
    CUDA_MEMSET_NODE_PARAMS fill = {
        .dst = step->to, .value = step->value, .elementSize = 1, .width = step->bytes, .height = 1};
    return cu.GraphAddMemsetNode(last, graph, after, count, &fill, context);
}

static CUresult build(gk_gpu *gpu, const gk_step *steps, size_t count, CUgraphExec *built) {
    CUgraph graph = NULL;
    CUresult result = cu.GraphCreate(&graph, 0);
    if (result != CUDA_SUCCESS) return result;
    CUgraphNode last = NULL;
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; ++i)
        result = add_step(&last, graph, &steps[i], gpu);
    if (result == CUDA_SUCCESS) result = cu.GraphInstantiateWithFlags(built, graph, 0);
    cu.GraphDestroy(graph);
    return result;
}

gk_status gk_gpu_build_graph(gk_device *device, const gk_step *steps, size_t count,
                             gk_graph *handle) {
    gpu_graph *graph = malloc(sizeof *graph);
    if (!graph) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    *graph = (gpu_graph){.lock = PTHREAD_MUTEX_INITIALIZER};
    gk_status status =
        GK_CALL(device, "build a graph", build((gk_gpu *)device, steps, count, &graph->handle));
    if (status == GK_OK)
        *handle = graph;
    else
        free(graph);
    return status;
}

static CUresult launch(gk_gpu *gpu, gpu_graph *graph, CUstream stream) {
    gk_gpu_count_launch(gpu);
    pthread_mutex_lock(&graph->lock);
    CUresult result = cu.GraphLaunch(graph->handle, stream);
    pthread_mutex_unlock(&graph->lock);
    return result;
}

gk_status gk_gpu_launch_graph(gk_device *device, gk_stream stream, gk_graph graph) {
    return GK_CALL(device, "launch a graph", launch((gk_gpu *)device, graph, stream));
}

void gk_gpu_destroy_graph(gk_device *device, gk_graph handle) {
    gpu_graph *graph = handle;
    GK_IN_CONTEXT(device, cu.GraphExecDestroy(graph->handle));
    free(graph);
}
