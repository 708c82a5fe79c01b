/* NVRTC, loaded at run time. tests/core/test_symbols.py compiles the table against the real header.
 */
#ifndef GK_COMPILER_H
#define GK_COMPILER_H

#include <stddef.h>

#include "core/status.h"

#define GK_NVRTC_CONSTANTS(X)                                                                      \
    X(NVRTC_SUCCESS, 0)                                                                            \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)

#ifndef __NVRTC_H__
enum {
#define X(name, value) name = (value),
    GK_NVRTC_CONSTANTS(X)
#undef X
};
typedef unsigned nvrtcResult;
typedef struct _nvrtcProgram *nvrtcProgram; // NOLINT(bugprone-reserved-identifier): NVRTC's tag
#endif

// clang-format off
#define GK_NVRTC_FUNCTIONS(X)                                                                      \
    X(const char *, GetErrorString, nvrtcResult)                                                   \
    X(nvrtcResult, Version, int *, int *)                                                          \
    X(nvrtcResult, GetNumSupportedArchs, int *)                                                    \
    X(nvrtcResult, GetSupportedArchs, int *)                                                       \
    X(nvrtcResult, CreateProgram, nvrtcProgram *, const char *, const char *, int,                 \
      const char *const *, const char *const *)                                                    \
    X(nvrtcResult, DestroyProgram, nvrtcProgram *)                                                 \
    X(nvrtcResult, AddNameExpression, nvrtcProgram, const char *)                                  \
    X(nvrtcResult, CompileProgram, nvrtcProgram, int, const char *const *)                         \
    X(nvrtcResult, GetLoweredName, nvrtcProgram, const char *, const char **)                      \
    X(nvrtcResult, GetProgramLogSize, nvrtcProgram, size_t *)                                      \
    X(nvrtcResult, GetProgramLog, nvrtcProgram, char *)                                            \
    X(nvrtcResult, GetPTXSize, nvrtcProgram, size_t *)                                             \
    X(nvrtcResult, GetPTX, nvrtcProgram, char *)                                                   \
    X(nvrtcResult, GetCUBINSize, nvrtcProgram, size_t *)                                           \
    X(nvrtcResult, GetCUBIN, nvrtcProgram, char *)
// clang-format on

#define GK_MAX_ARCHITECTURES 128

typedef struct {
    int version[2];
    int architecture_count;
    int architectures[GK_MAX_ARCHITECTURES]; /* 90 for sm_90 */
} gk_compiler_info;

typedef struct {
    const char *source, *name;
    int header_count;
    const char **headers, **header_names;
    int option_count;
    const char **options;
    const char *instance; /* a kernel to instantiate, as a C++ name; or NULL */
    bool uses_copy;
} gk_compile_request;

/* `data` is from malloc, or NULL. A NUL follows its `size` bytes. */
typedef struct {
    char *data;
    size_t size;
} gk_buffer;

typedef struct {
    gk_buffer log, ptx, cubin, instance_symbol;
} gk_compile_result;

gk_status gk_compiler_load(const char *path, gk_compiler_info *info);

/* After one compile with no optimisation, as with -G, NVRTC keeps some of those settings for the
 * rest of the process. Later code is then slower, and sometimes wrong, and the compiler may crash.
 * So such compiles use a private copy of the library, which this loads if it is not loaded yet.
 * It gives false where the system does not allow that. */
bool gk_compiler_load_copy(void);

/* Fills a zeroed `result`, which the caller frees whatever the status. Rejected source or options
 * give GK_BAD_CODE and a log. */
gk_status gk_compile(const gk_compile_request *request, gk_compile_result *result);

void gk_free_compile_result(gk_compile_result *result);

#endif
