#include "cuda/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/memfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
#define X(result, name, ...) result (*(name))(__VA_ARGS__);
    GK_NVRTC_FUNCTIONS(X)
#undef X
    bool is_loaded;
} library;

static library installed, copy;
static char installed_path[PATH_MAX];

static gk_status check(nvrtcResult result) {
    if (result == NVRTC_SUCCESS) return GK_OK;
    return gk_fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? GK_OUT_OF_MEMORY : GK_BAD_CODE, "%s",
                   installed.GetErrorString(result));
}

static gk_status load(const char *path, library *nvrtc) {
    const struct {
        const char *name;
        void **function;
    } wanted[] = {
#define X(result, name, ...) {"nvrtc" #name, (void **)&nvrtc->name},
        GK_NVRTC_FUNCTIONS(X)
#undef X
    };
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return gk_fail(GK_BAD_CODE, "could not load NVRTC: %s", dlerror());
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; ++i) {
        *wanted[i].function = dlsym(handle, wanted[i].name);
        if (!*wanted[i].function) return gk_fail(GK_BAD_CODE, "%s lacks %s", path, wanted[i].name);
    }
    nvrtc->is_loaded = true;
    return GK_OK;
}

gk_status gk_compiler_load(const char *path, gk_compiler_info *info) {
    GK_TRY(load(path, &installed));
    snprintf(installed_path, sizeof installed_path, "%s", path);
    GK_TRY(check(installed.Version(&info->version[0], &info->version[1])));
    GK_TRY(check(installed.GetNumSupportedArchs(&info->architecture_count)));
    if (info->architecture_count > GK_MAX_ARCHITECTURES)
        return gk_fail(GK_BAD_CODE, "%s lists %d architectures; the limit is %d", path,
                       info->architecture_count, GK_MAX_ARCHITECTURES);
    return check(installed.GetSupportedArchs(info->architectures));
}

/* NVRTC looks for this in its own folder, which the copy lacks, unless it is loaded already. */
static void load_builtins(void) {
    char path[PATH_MAX + 64];
    const char *slash = strrchr(installed_path, '/');
    int major = 0, minor = 0, folder_length = slash ? (int)(slash + 1 - installed_path) : 0;
    installed.Version(&major, &minor);
    snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", folder_length, installed_path,
             major, minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* A write past `ulimit -f` would raise a signal. */
static bool may_write(off_t bytes) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes <= limit.rlim_cur;
}

static bool copy_file(int from, int to) {
    struct stat file;
    if (fstat(from, &file) != 0 || !may_write(file.st_size)) return false;
    ssize_t sent = 1;
    while (sent > 0 || (sent < 0 && errno == EINTR)) sent = sendfile(to, from, NULL, 1 << 30);
    return sent == 0;
}

/* The loader shares one instance of a file, so the copy is of another file, in memory. */
static void load_copy(void) {
    int from = open(installed_path, O_RDONLY | O_CLOEXEC);
    if (from < 0) return;
    int to = (int)syscall(SYS_memfd_create, "libnvrtc", MFD_CLOEXEC);
    if (to >= 0 && copy_file(from, to)) {
        /* The loader also knows a library by its path, and others use /proc/self/fd/N for theirs.
         */
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%ld/fd/%d", syscall(SYS_gettid), to);
        load_builtins();
        (void)load(path, &copy);
    }
    if (to >= 0) close(to);
    close(from);
}

bool gk_compiler_load_copy(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!copy.is_loaded) load_copy();
    bool is_loaded = copy.is_loaded;
    pthread_mutex_unlock(&lock);
    return is_loaded;
}

static const library *library_for(const gk_compile_request *request) {
    return request->uses_copy ? &copy : &installed;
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

typedef struct {
    nvrtcProgram program;
    const gk_compile_request *request;
    nvrtcResult outcome;
} compilation;

static void *compile_program(void *argument) {
    compilation *job = argument;
    const library *nvrtc = library_for(job->request);
    job->outcome =
        nvrtc->CompileProgram(job->program, job->request->option_count, job->request->options);
    return NULL;
}

/* NVRTC recurses once for each level of an expression, with up to 10 kB a level, so an ordinary
 * stack ends at 800. Only the pages that it touches cost memory. */
#define STACK_BYTES ((size_t)512 << 20)

static gk_status compile_on_large_stack(compilation *job) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&thread, &attributes, compile_program, job);
    pthread_attr_destroy(&attributes);
    if (error)
        return gk_fail(GK_OUT_OF_MEMORY,
                       "could not start the compiler's thread, which needs %zu MiB of address "
                       "space: %s",
                       STACK_BYTES >> 20, strerror(error));
    pthread_join(thread, NULL);
    return GK_OK;
}

static gk_status run(nvrtcProgram program, const gk_compile_request *request,
                     gk_compile_result *result) {
    const library *nvrtc = library_for(request);
    if (request->instance) GK_TRY(check(nvrtc->AddNameExpression(program, request->instance)));
    compilation job = {program, request};
    GK_TRY(compile_on_large_stack(&job));
    GK_TRY(fetch(program, nvrtc->GetProgramLogSize, nvrtc->GetProgramLog, &result->log));
    GK_TRY(check(job.outcome));
    GK_TRY(fetch(program, nvrtc->GetPTXSize, nvrtc->GetPTX, &result->ptx));
    GK_TRY(fetch(program, nvrtc->GetCUBINSize, nvrtc->GetCUBIN, &result->cubin));
    if (!request->instance) return GK_OK;
    const char *symbol;
    GK_TRY(check(nvrtc->GetLoweredName(program, request->instance, &symbol)));
    GK_TRY(reserve(&result->instance_symbol, strlen(symbol)));
    memcpy(result->instance_symbol.data, symbol, result->instance_symbol.size);
    return GK_OK;
}

gk_status gk_compile(const gk_compile_request *request, gk_compile_result *result) {
    const library *nvrtc = library_for(request);
    if (!nvrtc->is_loaded) return gk_fail(GK_DEVICE_ERROR, "NVRTC is not loaded");
    nvrtcProgram program;
    GK_TRY(
        check(nvrtc->CreateProgram(&program, request->source, request->name, request->header_count,
                                   request->headers, request->header_names)));
    gk_status status = run(program, request, result);
    nvrtc->DestroyProgram(&program);
    return status;
}

void gk_free_compile_result(gk_compile_result *result) {
    free(result->log.data);
    free(result->ptx.data);
    free(result->cubin.data);
    free(result->instance_symbol.data);
}
