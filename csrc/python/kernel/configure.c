/* From a launch's keywords to its grid, block and shared memory. */
#include "python/kernel/kernel.h"

/* Tried in this order, and the first with the best occupancy wins: middling blocks spread a small
 * launch over more multiprocessors than large ones, at less cost than small ones. */
static const int block_sizes[] = {256, 128, 512, 1024, 64, 32};

static int parse_bytes(PyObject *shared, int64_t *bytes) {
    *bytes = 0;
    if (!gk_given(shared)) return 0;
    if (gk_parse_integer("shared", shared, bytes) < 0) return -1;
    return *bytes < 0 ? gk_error(PyExc_ValueError, "shared is negative (%lld)", *bytes) : 0;
}

static int shared_for_block(PyObject *shared, int64_t threads, int64_t *bytes) {
    if (!shared || !PyCallable_Check(shared)) return parse_bytes(shared, bytes);
    PyObject *answer = PyObject_CallFunction(shared, "L", (long long)threads);
    int result = -1;
    if (answer == Py_None)
        PyErr_Format(PyExc_TypeError, "the shared= function returned None, not a number of bytes");
    else if (answer)
        result = parse_bytes(answer, bytes);
    Py_XDECREF(answer);
    return result;
}

int gk_choose_threads(KernelObject *self, PyObject *shared) {
    if (self->kernel.launch_bounds) return self->kernel.launch_bounds;
    bool fixed = !shared || !PyCallable_Check(shared);
    int64_t bytes = 0;
    if (fixed && parse_bytes(shared, &bytes) < 0) return -1;
    if (fixed && self->best.threads && self->best.shared_bytes == bytes) return self->best.threads;
    int best = GK_WARP_SIZE, most = 0;
    for (size_t i = 0; i < sizeof block_sizes / sizeof *block_sizes; ++i) {
        int threads = block_sizes[i], blocks;
        if (shared_for_block(shared, threads, &bytes) < 0 ||
            gk_check(self->image->device,
                     gk_resident_blocks(&self->kernel, threads, bytes, &blocks)))
            return -1;
        if (blocks * threads <= most) continue;
        most = blocks * threads;
        best = threads;
    }
    if (fixed) {
        self->best.shared_bytes = bytes;
        self->best.threads = best;
    }
    return best;
}

/* Launch bounds tell how many threads the kernel assumes, but not in what shape. */
static int require_known_block(KernelObject *self, const int64_t size[3]) {
    int spanned = (size[0] > 1) | (size[1] > 1) << 1 | (size[2] > 1) << 2;
    if (!self->needs_block && !(self->fixed_block_axes & spanned)) return 0;
    bool flat = spanned <= 1 && !self->needs_two_dimensions;
    if (self->kernel.required_block[0] || (self->kernel.launch_bounds && flat)) return 0;
    return gk_error(PyExc_TypeError,
                    "%U may assume a block %s (%s), so size= cannot choose one. Pass block= too%s",
                    self->name, flat ? "size" : "shape",
                    self->needs_block ? "it has static shared arrays, or comes from a cubin"
                                      : "it reads threadIdx and blockIdx, but never blockDim",
                    flat ? ", or declare __launch_bounds__" : "");
}

static int refuse_one_dimension(KernelObject *self, int64_t size) {
    return gk_error(
        gk.exceptions.LaunchError,
        "cannot launch %U: it reads an index along y, so a size of %lld would cover only "
        "its first row. Pass a 2-D array, size=(width, height), or (n, 1) for one row",
        self->name, (long long)size);
}

static int choose_block(KernelObject *self, PyObject *shared, const int64_t size[3],
                        bool grid_stride, int64_t block[3]) {
    if ((self->needs_block || self->fixed_block_axes) && require_known_block(self, size) < 0)
        return -1;
    int threads = gk_choose_threads(self, shared);
    if (threads < 0) return -1;
    gk_shape_block(&self->kernel, threads, size, grid_stride, block);
    return 0;
}

static int configure_from_size(KernelObject *self, PyObject *const *keywords,
                               const gk_launch_arrays *arrays, bool grid_stride,
                               gk_request *request) {
    PyObject *block = keywords[GK_KEYWORD_block], *shared = keywords[GK_KEYWORD_shared];
    gk_size given = {0};
    int64_t *size = given.extents, *extents = request->block;
    if (gk_given(keywords[GK_KEYWORD_grid]))
        return gk_error(PyExc_TypeError, "%U: size= chooses the grid, so grid= cannot go with it",
                        self->name);
    if (gk_parse_size(self, keywords[GK_KEYWORD_size], &given) < 0) return -1;
    if (gk_given(block) && gk_parse_triple("block", block, extents) < 0) return -1;
    if (!size[0] || !size[1] || !size[2]) return 0;
    if (given.rank == 1 && self->needs_two_dimensions) return refuse_one_dimension(self, size[0]);
    /* A kernel that loops covers its arrays with any grid. */
    if (given.rank > 1 && !grid_stride && gk_check_size_order(self, &given, arrays) < 0) return -1;
    if (!gk_given(block) && choose_block(self, shared, size, grid_stride, extents) < 0) return -1;
    /* An absurd block may wrap around here; it is refused next. */
    int64_t threads = (int64_t)((uint64_t)extents[0] * extents[1] * extents[2]);
    if (shared_for_block(shared, threads, &request->shared_bytes) < 0) return -1;
    gk_status status = gk_choose_grid(&self->kernel, size, grid_stride, request);
    return gk_check(self->image->device, status) ? -1 : 1;
}

static int configure_explicitly(KernelObject *self, PyObject *const *keywords, bool grid_stride,
                                gk_request *request) {
    PyObject *grid = keywords[GK_KEYWORD_grid], *block = keywords[GK_KEYWORD_block];
    if (grid_stride)
        return gk_error(PyExc_TypeError, "%U: grid_stride= goes with size=", self->name);
    if (gk_given(grid) != gk_given(block))
        return gk_error(PyExc_TypeError,
                        "%U: pass grid= and block= together, or size=", self->name);
    if (gk_given(grid)) {
        if (gk_parse_triple("grid", grid, request->grid) < 0) return -1;
        if (gk_parse_triple("block", block, request->block) < 0) return -1;
    } else if (self->needs_configuration) {
        return gk_error(
            PyExc_TypeError,
            "%U may read a thread or block index, so it needs size=, or grid= and block=",
            self->name);
    }
    return parse_bytes(keywords[GK_KEYWORD_shared], &request->shared_bytes) < 0 ? -1 : 1;
}

int gk_configure(KernelObject *self, PyObject *const *keywords, const gk_launch_arrays *arrays,
                 gk_configuration *configuration) {
    int grid_stride = gk_parse_flag(keywords[GK_KEYWORD_grid_stride]);
    int cooperative = grid_stride < 0 ? -1 : gk_parse_flag(keywords[GK_KEYWORD_cooperative]);
    if (cooperative < 0) return -1;
    gk_request request = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .cooperative = cooperative};
    int found = gk_given(keywords[GK_KEYWORD_size])
                    ? configure_from_size(self, keywords, arrays, grid_stride, &request)
                    : configure_explicitly(self, keywords, grid_stride, &request);
    if (found <= 0) return found;
    gk_status status = gk_check_request(&self->kernel, &request, configuration);
    return gk_check(self->image->device, status) ? -1 : 1;
}
