/* The part of the CUDA driver API that gpukern uses, loaded at run time.
 *
 * Declared here so that building needs no toolkit. tests/core/test_symbols.py compiles these tables
 * against the real headers, which it includes first.
 */
#ifndef GK_DRIVER_H
#define GK_DRIVER_H

#include <stddef.h>

#include "core/status.h"

#define GK_DRIVER_CONSTANTS(X)                                                                     \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                               \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                                                               \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                           \
    X(CUDA_ERROR_INVALID_PTX, 218)                                                                 \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                     \
    X(CUDA_ERROR_CONTAINED, 226)                                                                   \
    X(CUDA_ERROR_INVALID_SOURCE, 300)                                                              \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                                                     \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                              \
    X(CUDA_ERROR_ASSERT, 710)                                                                      \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)                                              \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                        \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                                                         \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                                          \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                                                       \
    X(CUDA_ERROR_INVALID_PC, 718)                                                                  \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                               \
    X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)                                                \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                                                          \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                                                       \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                                                  \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                                                  \
    X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)                                                    \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                                     \
    X(CUDA_ERROR_CAPTURED_EVENT, 907)                                                              \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)                                                             \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)                                           \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 100)                       \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                  \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                      \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                                       \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                                               \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                  \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                       \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                                   \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                                         \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_MEMORYTYPE_UNIFIED, 4)                                                                    \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                                          \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                 \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                                                              \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                                             \
    X(CU_MEM_ATTACH_GLOBAL, 1)                                                                     \
    X(CU_STREAM_DEFAULT, 0)                                                                        \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                            \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_EVENT_DEFAULT, 0)                                                                         \
    X(CU_GET_PROC_ADDRESS_LEGACY_STREAM, 1)

/* A field of gk_device_attributes, and the driver's name and number for it. */
#define GK_DRIVER_ATTRIBUTES(X)                                                                    \
    X(max_threads_per_block, MAX_THREADS_PER_BLOCK, 1)                                             \
    X(max_block_dim_x, MAX_BLOCK_DIM_X, 2)                                                         \
    X(max_block_dim_y, MAX_BLOCK_DIM_Y, 3)                                                         \
    X(max_block_dim_z, MAX_BLOCK_DIM_Z, 4)                                                         \
    X(max_grid_dim_x, MAX_GRID_DIM_X, 5)                                                           \
    X(max_grid_dim_y, MAX_GRID_DIM_Y, 6)                                                           \
    X(max_grid_dim_z, MAX_GRID_DIM_Z, 7)                                                           \
    X(max_shared_memory_per_block, MAX_SHARED_MEMORY_PER_BLOCK, 8)                                 \
    X(total_constant_memory, TOTAL_CONSTANT_MEMORY, 9)                                             \
    X(warp_size, WARP_SIZE, 10)                                                                    \
    X(max_registers_per_block, MAX_REGISTERS_PER_BLOCK, 12)                                        \
    X(multiprocessor_count, MULTIPROCESSOR_COUNT, 16)                                              \
    X(l2_cache_size, L2_CACHE_SIZE, 38)                                                            \
    X(max_threads_per_multiprocessor, MAX_THREADS_PER_MULTIPROCESSOR, 39)                          \
    X(max_shared_memory_per_multiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81)              \
    X(float32_to_float64_speed_ratio, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87)                   \
    X(max_blocks_per_multiprocessor, MAX_BLOCKS_PER_MULTIPROCESSOR, 106)                           \
    X(max_registers_per_multiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR, 82)                      \
    X(clock_rate_khz, CLOCK_RATE, 13)                                                              \
    X(memory_clock_rate_khz, MEMORY_CLOCK_RATE, 36)                                                \
    X(memory_bus_bits, GLOBAL_MEMORY_BUS_WIDTH, 37)                                                \
    X(async_engine_count, ASYNC_ENGINE_COUNT, 40)                                                  \
    X(concurrent_kernels, CONCURRENT_KERNELS, 31)                                                  \
    X(kernel_exec_timeout, KERNEL_EXEC_TIMEOUT, 17)                                                \
    X(integrated, INTEGRATED, 18)                                                                  \
    X(ecc_enabled, ECC_ENABLED, 32)                                                                \
    X(compute_mode, COMPUTE_MODE, 20)                                                              \
    X(pci_domain_id, PCI_DOMAIN_ID, 50)                                                            \
    X(pci_bus_id, PCI_BUS_ID, 33)                                                                  \
    X(pci_device_id, PCI_DEVICE_ID, 34)                                                            \
    X(cooperative_launch, COOPERATIVE_LAUNCH, 95)                                                  \
    X(max_shared_memory_per_block_optin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)

/* The members of the structures that graphs are built from: type and name. */
// clang-format off
#define GK_KERNEL_NODE_MEMBERS(X)                                                                  \
    X(CUfunction, func) X(unsigned, gridDimX) X(unsigned, gridDimY) X(unsigned, gridDimZ)          \
    X(unsigned, blockDimX) X(unsigned, blockDimY) X(unsigned, blockDimZ)                           \
    X(unsigned, sharedMemBytes) X(void **, kernelParams) X(void **, extra)
#define GK_MEMSET_NODE_MEMBERS(X)                                                                  \
    X(CUdeviceptr, dst) X(size_t, pitch) X(unsigned, value) X(unsigned, elementSize)               \
    X(size_t, width) X(size_t, height)
#define GK_MEMCPY_MEMBERS(X)                                                                       \
    X(size_t, srcXInBytes) X(size_t, srcY) X(size_t, srcZ) X(size_t, srcLOD)                       \
    X(unsigned, srcMemoryType) X(const void *, srcHost) X(CUdeviceptr, srcDevice)                  \
    X(void *, srcArray) X(void *, reserved0) X(size_t, srcPitch) X(size_t, srcHeight)              \
    X(size_t, dstXInBytes) X(size_t, dstY) X(size_t, dstZ) X(size_t, dstLOD)                       \
    X(unsigned, dstMemoryType) X(void *, dstHost) X(CUdeviceptr, dstDevice)                        \
    X(void *, dstArray) X(void *, reserved1) X(size_t, dstPitch) X(size_t, dstHeight)              \
    X(size_t, WidthInBytes) X(size_t, Height) X(size_t, Depth)
// clang-format on

#ifndef CUDA_VERSION
enum {
#define X(name, value) name = (value),
    GK_DRIVER_CONSTANTS(X)
#undef X
};
typedef int CUdevice;
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option,
    CUpointer_attribute, CUkernelNodeAttrID, CUdriverProcAddressQueryResult, CUstreamCaptureMode,
    CUstreamCaptureStatus;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
#define X(type, name) type name;
typedef struct {
    GK_KERNEL_NODE_MEMBERS(X)
} CUDA_KERNEL_NODE_PARAMS_v1;
typedef struct {
    GK_MEMSET_NODE_MEMBERS(X)
} CUDA_MEMSET_NODE_PARAMS;
typedef struct {
    GK_MEMCPY_MEMBERS(X)
} CUDA_MEMCPY3D;
#undef X
typedef union {
    _Alignas(8) char pad[64];
    int cooperative;
} CUkernelNodeAttrValue;
#endif

#define GK_OLDEST_DRIVER 12000

typedef CUresult (*gk_get_proc_address)(const char *, void **, int, uint64_t,
                                        CUdriverProcAddressQueryResult *);

/* Name, the version that introduced this form of it, and parameters. Each is asked for at that
 * version, since later ones may differ. One newer than GK_OLDEST_DRIVER may be NULL. */
// clang-format off
#define GK_DRIVER_FUNCTIONS(X)                                                                     \
    X(GetErrorName, 6000, CUresult, const char **)                                                 \
    X(GetErrorString, 6000, CUresult, const char **)                                               \
    X(Init, 2000, unsigned)                                                                        \
    X(DeviceGetCount, 2000, int *)                                                                 \
    X(DeviceGet, 2000, CUdevice *, int)                                                            \
    X(DeviceGetName, 2000, char *, int, CUdevice)                                                  \
    X(DeviceGetAttribute, 2000, int *, CUdevice_attribute, CUdevice)                               \
    X(DevicePrimaryCtxRetain, 7000, CUcontext *, CUdevice)                                         \
    X(CtxGetCurrent, 4000, CUcontext *)                                                            \
    X(CtxSetCurrent, 4000, CUcontext)                                                              \
    X(CtxSynchronize, 2000, void)                                                                  \
    X(CtxRecordEvent, 12050, CUcontext, CUevent)                                                   \
    X(MemGetInfo, 3020, size_t *, size_t *)                                                        \
    X(MemAlloc, 3020, CUdeviceptr *, size_t)                                                       \
    X(MemAllocManaged, 6000, CUdeviceptr *, size_t, unsigned)                                      \
    X(MemFree, 3020, CUdeviceptr)                                                                  \
    X(MemHostAlloc, 2020, void **, size_t, unsigned)                                               \
    X(MemFreeHost, 2000, void *)                                                                   \
    X(MemHostRegister, 6050, void *, size_t, unsigned)                                             \
    X(MemHostUnregister, 4000, void *)                                                             \
    X(MemHostGetDevicePointer, 3020, CUdeviceptr *, void *, unsigned)                              \
    X(MemcpyHtoDAsync, 3020, CUdeviceptr, const void *, size_t, CUstream)                          \
    X(MemcpyDtoHAsync, 3020, void *, CUdeviceptr, size_t, CUstream)                                \
    X(MemcpyDtoDAsync, 3020, CUdeviceptr, CUdeviceptr, size_t, CUstream)                           \
    X(Memcpy3DAsync, 3020, const CUDA_MEMCPY3D *, CUstream)                                        \
    X(MemsetD8Async, 3020, CUdeviceptr, unsigned char, size_t, CUstream)                           \
    X(PointerGetAttributes, 7000, unsigned, CUpointer_attribute *, void **, CUdeviceptr)           \
    X(StreamCreate, 2000, CUstream *, unsigned)                                                    \
    X(StreamQuery, 2000, CUstream)                                                                 \
    X(StreamSynchronize, 2000, CUstream)                                                           \
    X(StreamWaitEvent, 3020, CUstream, CUevent, unsigned)                                          \
    X(StreamIsCapturing, 10000, CUstream, CUstreamCaptureStatus *)                                 \
    X(ThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *)                               \
    X(EventCreate, 2000, CUevent *, unsigned)                                                      \
    X(EventDestroy, 4000, CUevent)                                                                 \
    X(EventRecord, 2000, CUevent, CUstream)                                                        \
    X(EventQuery, 2000, CUevent)                                                                   \
    X(EventSynchronize, 2000, CUevent)                                                             \
    X(EventElapsedTime, 2000, float *, CUevent, CUevent)                                           \
    X(ModuleLoadDataEx, 2010, CUmodule *, const void *, unsigned, CUjit_option *, void **)         \
    X(ModuleUnload, 2000, CUmodule)                                                                \
    X(ModuleGetFunction, 2000, CUfunction *, CUmodule, const char *)                               \
    X(ModuleGetGlobal, 3020, CUdeviceptr *, size_t *, CUmodule, const char *)                      \
    X(FuncGetAttribute, 2020, int *, CUfunction_attribute, CUfunction)                             \
    X(FuncSetAttribute, 9000, CUfunction, CUfunction_attribute, int)                               \
    X(FuncGetParamInfo, 12040, CUfunction, size_t, size_t *, size_t *)                             \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050, int *, CUfunction, int, size_t)             \
    X(GraphCreate, 10000, CUgraph *, unsigned)                                                     \
    X(GraphDestroy, 10000, CUgraph)                                                                \
    X(GraphAddKernelNode, 10000, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,              \
      const CUDA_KERNEL_NODE_PARAMS_v1 *)                                                          \
    X(GraphKernelNodeSetAttribute, 11000, CUgraphNode, CUkernelNodeAttrID,                         \
      const CUkernelNodeAttrValue *)                                                               \
    X(GraphAddMemcpyNode, 10000, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,              \
      const CUDA_MEMCPY3D *, CUcontext)                                                            \
    X(GraphAddMemsetNode, 10000, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,              \
      const CUDA_MEMSET_NODE_PARAMS *, CUcontext)                                                  \
    X(GraphInstantiateWithFlags, 11040, CUgraphExec *, CUgraph, unsigned long long)                \
    X(GraphLaunch, 10000, CUgraphExec, CUstream)                                                   \
    X(GraphExecDestroy, 10000, CUgraphExec)                                                        \
    X(LaunchKernel, 4000, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      unsigned, CUstream, void **, void **)                                                        \
    X(LaunchCooperativeKernel, 9000, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, CUstream, void **)
// clang-format on

typedef struct {
#define X(name, version, ...) CUresult (*(name))(__VA_ARGS__);
    GK_DRIVER_FUNCTIONS(X)
#undef X
} gk_driver_functions;

extern gk_driver_functions cu;

/* Set in a child that was forked after the driver started. No driver call works there. */
extern bool gk_driver_forked;

/* Loads and starts the driver. `version` is as CUDA counts: 13000 for 13.0. */
gk_status gk_driver_start(const char *path, int *version);

/* The status and message for a failed call. `action` completes "could not ...". */
gk_status gk_driver_failure(CUresult result, const char *action);

static inline gk_status gk_driver_status(CUresult result, const char *action) {
    return result == CUDA_SUCCESS ? GK_OK : gk_driver_failure(result, action);
}

#endif
