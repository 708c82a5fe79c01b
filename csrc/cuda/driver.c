#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

gk_driver_functions cu;
bool gk_driver_forked;

static void note_fork(void) { gk_driver_forked = true; }

static gk_status classify(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return GK_OUT_OF_MEMORY;
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_NO_DEVICE: return GK_NO_DEVICE;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_INVALID_SOURCE: return GK_BAD_CODE;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE: return GK_BAD_LAUNCH;
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    case CUDA_ERROR_CAPTURED_EVENT: return GK_CAPTURING;
    /* The errors that cuda.h says leave the process in an inconsistent state. */
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE: return GK_DEVICE_LOST;
    default: return GK_DEVICE_ERROR;
    }
}

gk_status gk_driver_failure(CUresult result, const char *action) {
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        return gk_fail(GK_DEVICE_ERROR,
                       "could not %s: the CUDA driver does not work in a process that was forked "
                       "after its parent had used it. Start workers with spawn: "
                       "multiprocessing.get_context(\"spawn\").",
                       action);
    gk_status status = classify(result);
    if (status == GK_CAPTURING)
        return gk_fail(status,
                       "another library is capturing a CUDA graph, and gpukern's work cannot "
                       "be part of that. Do it outside the capture, or use a gk.Graph.");
    const char *name = NULL, *text = NULL;
    cu.GetErrorName(result, &name);
    cu.GetErrorString(result, &text);
    if (!name) name = "CUDA error";
    if (!text) text = "the driver failed";
    /* A fault surfaces in whichever call comes next, so that call is not worth naming. */
    if (status == GK_DEVICE_LOST) return gk_fail(status, "%s (%s, %u)", text, name, result);
    return gk_fail(status, "could not %s: %s (%s, %u)", action, text, name, result);
}

static gk_status find_functions(gk_get_proc_address find, int driver_version) {
    static const struct {
        const char *name;
        int version;
        void **function;
    } wanted[] = {
#define X(name, version, ...) {"cu" #name, version, (void **)&cu.name},
        GK_DRIVER_FUNCTIONS(X)
#undef X
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; ++i) {
        if (wanted[i].version > driver_version) continue;
        CUresult result = find(wanted[i].name, wanted[i].function, wanted[i].version,
                               CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
        if (result != CUDA_SUCCESS) *wanted[i].function = NULL;
        /* A platform may lack a function that its version has. */
        if (!*wanted[i].function && wanted[i].version <= GK_OLDEST_DRIVER)
            return gk_fail(GK_DEVICE_ERROR, "the CUDA driver lacks %s; reinstall it",
                           wanted[i].name);
    }
    return GK_OK;
}

gk_status gk_driver_start(const char *path, int *version) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return gk_fail(GK_DEVICE_ERROR, "could not load the CUDA driver: %s", dlerror());
    CUresult (*get_version)(int *) = dlsym(library, "cuDriverGetVersion");
    CUresult result = get_version ? get_version(version) : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return gk_fail(GK_NO_DEVICE, "%s is the toolkit's stub, not a driver", path);
    if (result != CUDA_SUCCESS)
        return gk_fail(GK_DEVICE_ERROR, "%s is not a working CUDA driver", path);
    gk_get_proc_address find = dlsym(library, "cuGetProcAddress_v2");
    if (*version < GK_OLDEST_DRIVER || !find)
        return gk_fail(GK_DEVICE_ERROR,
                       "the NVIDIA driver supports CUDA %d.%d, and gpukern needs 12.0: install "
                       "driver 525 or newer",
                       *version / 1000, *version % 1000 / 10);
    GK_TRY(find_functions(find, *version));
    GK_TRY(gk_driver_status(cu.Init(0), "start the CUDA driver"));
    pthread_atfork(NULL, NULL, note_fork);
    return GK_OK;
}
