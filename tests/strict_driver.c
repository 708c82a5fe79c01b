/* The fake driver, with the awkward liberties that cuda.h allows a real one. */
#include <unistd.h>

#define cuGetProcAddress_v2 find_fake
#include "fake_driver.c" /* NOLINT(bugprone-suspicious-include): to wrap it */
#undef cuGetProcAddress_v2

#define ILLEGAL_STATE 401

/* While it is set, every stream has more work, though what was queued earlier does finish. */
int strict_fed;

static CUresult query_fed_stream(void) { return strict_fed ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }

static CUresult launch_graph_alone(void) {
    static _Atomic int inside;
    bool alone = ++inside == 1;
    usleep(2000);
    --inside;
    return alone ? CUDA_SUCCESS : ILLEGAL_STATE;
}

CUresult cuGetProcAddress_v2(const char *name, void **found, int version) {
    CUresult result = find_fake(name, found, version);
    const char *lacking = getenv("STRICT_LACKING");
    if (strcmp(name, "cuStreamQuery") == 0) *found = query_fed_stream;
    if (strcmp(name, "cuGraphLaunch") == 0) *found = launch_graph_alone;
    if (lacking && strcmp(name, lacking) == 0) *found = NULL;
    return result;
}
