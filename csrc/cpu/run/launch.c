/* The calling thread's part in a launch. It runs blocks itself, starts other threads only once the
 * launch has proved long enough to repay them, and watches for Ctrl-C. No thread outlives its
 * launch, so there is nothing to repair after a fork. */
#include "cpu/run/launch.h"

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"

/* Starting and joining a thread takes about 40 us. One is added for each such span of work. */
#define NS_PER_THREAD 100000
/* How long lower blocks may go on after a fault. */
#define GRACE_NS 1000000000
/* What grid.sync() expects: a size, and the counter. */
#define WORKSPACE_BYTES 8

typedef struct {
    cpu_grid grid;
    cpu_arena arena;
    fenv_t host_environment;
    int64_t started, last_polled, failed;
    pthread_t *threads;
    uint32_t thread_count, thread_limit; /* besides the caller */
    _Atomic uint32_t indices_given;
    uint32_t finished_count; /* under the grid's lock */
    pthread_cond_t one_finished;
} supervisor;

static void *assist(void *context) {
    supervisor *chief = context;
    cpu_work(&chief->grid, ++chief->indices_given, NULL, NULL);
    pthread_mutex_lock(&chief->grid.lock);
    chief->finished_count++;
    pthread_cond_signal(&chief->one_finished);
    pthread_mutex_unlock(&chief->grid.lock);
    return NULL;
}

/* The thread inherits the floating-point environment, and leaves signals to the others. */
static void add_thread(supervisor *chief) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&chief->threads[chief->thread_count], NULL, assist, chief) == 0) {
        chief->thread_count++;
    } else {
        chief->thread_limit = chief->thread_count;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void supervise(void *context) {
    supervisor *chief = context;
    cpu_grid *grid = &chief->grid;
    int64_t now = gk_now();
    int64_t repaid = grid->launch->configuration.cooperative
                         ? INT64_MAX
                         : (now - chief->started) / NS_PER_THREAD;
    while (chief->thread_count < chief->thread_limit && chief->thread_count < repaid &&
           grid->next_block < grid->block_limit)
        add_thread(chief);
    if (grid->block_limit < grid->block_count) {
        if (!chief->failed) chief->failed = now;
        if (now - chief->failed > GRACE_NS) grid->block_limit = 0;
    }
    if (now - chief->last_polled < GK_INTERRUPT_INTERVAL_NS) return;
    chief->last_polled = now;
    fesetenv(&chief->host_environment);
    if (gk_interrupted()) {
        cpu_abort(grid, GK_INTERRUPTED, "was interrupted");
        chief->last_polled = INT64_MAX; /* never again */
    }
    fesetenv(FE_DFL_ENV);
}

static void wait_for_threads(supervisor *chief) {
    pthread_mutex_lock(&chief->grid.lock);
    while (chief->finished_count < chief->thread_count) {
        int64_t until = gk_now() + GK_INTERRUPT_INTERVAL_NS;
        struct timespec deadline = {until / 1000000000, until % 1000000000};
        pthread_cond_timedwait(&chief->one_finished, &chief->grid.lock, &deadline);
        pthread_mutex_unlock(&chief->grid.lock);
        supervise(chief);
        pthread_mutex_lock(&chief->grid.lock);
    }
    pthread_mutex_unlock(&chief->grid.lock);
    for (uint32_t i = 0; i < chief->thread_count; i++) pthread_join(chief->threads[i], NULL);
}

static void run(supervisor *chief) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&chief->one_finished, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&chief->grid.lock, NULL);
    /* Some other library may have turned subnormals off in this thread. */
    fegetenv(&chief->host_environment);
    fesetenv(FE_DFL_ENV);

    chief->started = chief->last_polled = gk_now();
    cpu_work(&chief->grid, 0, supervise, chief);
    chief->thread_limit = chief->thread_count;
    wait_for_threads(chief);

    fesetenv(&chief->host_environment);
    pthread_mutex_destroy(&chief->grid.lock);
    pthread_cond_destroy(&chief->one_finished);
    if (chief->grid.printed) fflush(stdout);
}

static gk_status check_block(const gk_launch *launch, const cpu_function *function) {
    const uint32_t *block = launch->configuration.block, *required = function->required_block;
    if (required[0] == 0 || memcmp(block, required, sizeof function->required_block) == 0)
        return GK_OK;
    return gk_fail(GK_BAD_LAUNCH, "%s requires a block of (%u, %u, %u), not (%u, %u, %u)",
                   launch->name, required[0], required[1], required[2], block[0], block[1],
                   block[2]);
}

static void fill_thread_indices(cpu_grid *grid) {
    const uint32_t *extents = grid->launch->configuration.block;
    size_t thread = 0;
    for (uint32_t z = 0; z < extents[2]; z++)
        for (uint32_t y = 0; y < extents[1]; y++)
            for (uint32_t x = 0; x < extents[0]; x++, thread++) {
                uint32_t(*rows)[GK_WARP_SIZE] = grid->thread_indices[thread / GK_WARP_SIZE];
                rows[0][thread % GK_WARP_SIZE] = x;
                rows[1][thread % GK_WARP_SIZE] = y;
                rows[2][thread % GK_WARP_SIZE] = z;
            }
}

static gk_status prepare(supervisor *chief, int cores) {
    cpu_grid *grid = &chief->grid;
    const gk_launch *launch = grid->launch;
    const cpu_function *function = grid->kernel->function;
    const uint32_t *blocks = launch->configuration.grid, *threads = launch->configuration.block;
    GK_TRY(check_block(launch, function));
    grid->thread_count = threads[0] * threads[1] * threads[2];
    grid->warp_count = (grid->thread_count + GK_WARP_SIZE - 1) / GK_WARP_SIZE;
    grid->block_limit = grid->block_count = (uint64_t)blocks[0] * blocks[1] * blocks[2];
    grid->fewest_grid_arrivals = UINT64_MAX;
    /* The sanitizer needs one order of events, and finds the same race every time by having it. */
    grid->worker_limit = launch->sanitize ? 1 : (uint32_t)cores;
    chief->thread_limit = (uint32_t)(grid->block_count < grid->worker_limit ? grid->block_count
                                                                            : grid->worker_limit) -
                          1;

    chief->threads = cpu_arena_take(&chief->arena, chief->thread_limit, sizeof *chief->threads);
    grid->parameters = cpu_arena_take(&chief->arena, function->parameter_bytes, 1);
    grid->thread_indices =
        cpu_arena_take(&chief->arena, grid->warp_count, sizeof *grid->thread_indices);
    if (launch->sanitize) grid->sanitizer = cpu_make_sanitizer();
    if (!chief->threads || !grid->parameters || !grid->thread_indices ||
        (launch->sanitize && !grid->sanitizer))
        return gk_fail(GK_OUT_OF_MEMORY, "out of host memory while launching %s", launch->name);
    fill_thread_indices(grid);
    for (size_t i = 0; i < function->signature.parameter_count; i++) {
        cpu_slot slot = function->signature.parameters[i];
        memcpy(grid->parameters + slot.offset, launch->parameters[i], slot.bytes);
    }
    if (!launch->configuration.cooperative) return GK_OK;
    return cpu_allocate(&(cpu_request){.bytes = WORKSPACE_BYTES, .purpose = CPU_FOR_MAPPING},
                        &grid->workspace);
}

gk_status cpu_launch(const gk_launch *launch, const cpu_lane_loops *loops, int cores) {
    const cpu_kernel *kernel = launch->function;
    cpu_module *module = kernel->module;
    supervisor chief = {.grid = {.launch = launch, .kernel = kernel, .loops = loops}};
    cpu_hold_module(module);
    gk_status status = prepare(&chief, cores);
    if (status == GK_OK) {
        run(&chief);
        status = chief.grid.status;
        if (status != GK_OK) gk_set_message("%s", chief.grid.message);
    }
    if (chief.grid.workspace) cpu_release(chief.grid.workspace, CPU_FOR_MAPPING);
    cpu_free_sanitizer(chief.grid.sanitizer);
    cpu_arena_clear(&chief.arena);
    cpu_drop_module(module);
    return status;
}
