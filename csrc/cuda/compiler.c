#include "cuda/compiler.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static struct {
#define X(result, name, ...) result (*(name))(__VA_ARGS__);
    GK_NVRTC_FUNCTIONS(X)
#undef X
} nvrtc;

static bool loaded;

static gk_status check(nvrtcResult result) {
    if (result == NVRTC_SUCCESS) return GK_OK;
    return gk_fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? GK_OUT_OF_MEMORY : GK_BAD_CODE, "%s",
                   nvrtc.GetErrorString(result));
}

gk_status gk_compiler_load(const char *path, gk_compiler_info *info) {
    static const struct {
        const char *name;
        void **function;
    } wanted[] = {
#define X(result, name, ...) {"nvrtc" #name, (void **)&nvrtc.name},
        GK_NVRTC_FUNCTIONS(X)
#undef X
    };
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return gk_fail(GK_BAD_CODE, "could not load NVRTC: %s", dlerror());
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; ++i) {
        *wanted[i].function = dlsym(library, wanted[i].name);
        if (!*wanted[i].function) return gk_fail(GK_BAD_CODE, "%s lacks %s", path, wanted[i].name);
    }
    GK_TRY(check(nvrtc.Version(&info->version[0], &info->version[1])));
    GK_TRY(check(nvrtc.GetNumSupportedArchs(&info->architecture_count)));
    if (info->architecture_count > GK_MAX_ARCHITECTURES)
        return gk_fail(GK_BAD_CODE, "%s lists %d architectures; the limit is %d", path,
                       info->architecture_count, GK_MAX_ARCHITECTURES);
    GK_TRY(check(nvrtc.GetSupportedArchs(info->architectures)));
    loaded = true;
    return GK_OK;
}

static gk_status reserve(gk_buffer *buffer, size_t size) {
    buffer->size = size;
    buffer->data = calloc(size + 1, 1);
    return buffer->data ? GK_OK : gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
}

static gk_status fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                       nvrtcResult (*get)(nvrtcProgram, char *), gk_buffer *buffer) {
    size_t size;
    GK_TRY(check(get_size(program, &size)));
    GK_TRY(reserve(buffer, size));
    return size ? check(get(program, buffer->data)) : GK_OK;
}

static gk_status run(nvrtcProgram program, const gk_compile_request *request,
                     gk_compile_result *result) {
    if (request->instance) GK_TRY(check(nvrtc.AddNameExpression(program, request->instance)));
    nvrtcResult outcome = nvrtc.CompileProgram(program, request->option_count, request->options);
    GK_TRY(fetch(program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog, &result->log));
    GK_TRY(check(outcome));
    GK_TRY(fetch(program, nvrtc.GetPTXSize, nvrtc.GetPTX, &result->ptx));
    GK_TRY(fetch(program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN, &result->cubin));
    if (!request->instance) return GK_OK;
    const char *symbol;
    GK_TRY(check(nvrtc.GetLoweredName(program, request->instance, &symbol)));
    GK_TRY(reserve(&result->instance_symbol, strlen(symbol)));
    memcpy(result->instance_symbol.data, symbol, result->instance_symbol.size);
    return GK_OK;
}

gk_status gk_compile(const gk_compile_request *request, gk_compile_result *result) {
    if (!loaded) return gk_fail(GK_DEVICE_ERROR, "NVRTC is not loaded");
    nvrtcProgram program;
    GK_TRY(
        check(nvrtc.CreateProgram(&program, request->source, request->name, request->header_count,
                                  request->headers, request->header_names)));
    gk_status status = run(program, request, result);
    nvrtc.DestroyProgram(&program);
    return status;
}

void gk_free_compile_result(gk_compile_result *result) {
    free(result->log.data);
    free(result->ptx.data);
    free(result->cubin.data);
    free(result->instance_symbol.data);
}
