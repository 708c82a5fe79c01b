/* The GPU device: graphs, built node by node as one chain. */
#include "cuda/context.h"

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

/* `*last` is the end of the chain, or NULL. */
static CUresult add_step(CUgraphNode *last, CUgraph graph, const gk_step *step, CUcontext context) {
    CUgraphNode previous = *last;
    const CUgraphNode *after = previous ? &previous : NULL;
    size_t count = previous != NULL;
    if (step->kind == GK_STEP_LAUNCH)
        return gk_gpu_add_launch(last, graph, after, count, step->launch);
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
        result = add_step(&last, graph, &steps[i], gpu->context);
    if (result == CUDA_SUCCESS) result = cu.GraphInstantiateWithFlags(built, graph, 0);
    cu.GraphDestroy(graph);
    return result;
}

gk_status gk_gpu_build_graph(gk_device *device, const gk_step *steps, size_t count,
                             gk_graph *graph) {
    CUgraphExec built = NULL;
    GK_TRY(GK_CALL(device, "build a graph", build((gk_gpu *)device, steps, count, &built)));
    *graph = built;
    return GK_OK;
}

gk_status gk_gpu_launch_graph(gk_device *device, gk_stream stream, gk_graph graph) {
    return GK_CALL(device, "launch a graph", cu.GraphLaunch(graph, stream));
}

void gk_gpu_destroy_graph(gk_device *device, gk_graph graph) {
    GK_IN_CONTEXT(device, cu.GraphExecDestroy(graph));
}
