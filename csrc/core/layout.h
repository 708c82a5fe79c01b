/* Shapes and strides. Strides are in bytes. */
#ifndef GK_LAYOUT_H
#define GK_LAYOUT_H

#include "core/device.h"

#define GK_MAX_DIMENSIONS 32
#define GK_MAX_OPERANDS 18 /* 16 of a user's, a flat index and an output */

/* Where the elements of one array are. */
typedef struct {
    gk_address address;
    int rank;
    int64_t *shape, *strides;
} gk_view;

/* Several arrays walked in step. The spare dimension is for walking the words of an element. */
typedef struct {
    int count, rank;
    int64_t shape[GK_MAX_DIMENSIONS + 1];
    gk_address addresses[GK_MAX_OPERANDS];
    int64_t strides[GK_MAX_OPERANDS][GK_MAX_DIMENSIONS + 1];
} gk_walk;

/* The most 8-byte words that gk_walk_pack writes. */
#define GK_PACKED_WALK_WORDS ((GK_MAX_OPERANDS + 3) * (GK_MAX_DIMENSIONS + 2))

int64_t gk_element_count(int rank, const int64_t *shape);

/* Fills C-order strides. Returns false if the array would have 2^63 bytes or more. */
bool gk_contiguous_strides(int rank, const int64_t *shape, int64_t element_bytes, int64_t *strides);

bool gk_has_shape(const gk_view *view, int rank, const int64_t *shape);

bool gk_is_contiguous(const gk_view *view, int64_t element_bytes);

/* The largest power of two, up to 16, that divides the address of every element. */
int gk_alignment(const gk_view *view);

/* The address of a non-empty view's lowest byte, and that past its highest. */
void gk_find_span(const gk_view *view, int64_t element_bytes, gk_address *low, gk_address *high);

/* Whether the address ranges that two non-empty views span intersect. */
bool gk_may_overlap(const gk_view *a, int64_t a_bytes, const gk_view *b, int64_t b_bytes);

/* Finds strides that show a non-empty view's elements, in C order, in another shape of the same
 * size. Returns false if there are none. */
bool gk_reshape(const gk_view *view, int64_t element_bytes, int rank, const int64_t *shape,
                int64_t *strides);

/* Walks the broadcast of `views`; a NULL one gets address and strides 0. Returns false if their
 * shapes do not broadcast. */
bool gk_walk_start(gk_walk *walk, int count, const gk_view *const *views);

/* Whether two operands are at the same address throughout the walk. */
bool gk_walk_same_elements(const gk_walk *walk, int a, int b);

/* Makes operand `k` run through the walk's shape in C order. */
void gk_walk_set_contiguous(gk_walk *walk, int k, gk_address address, int64_t element_bytes);

/* Moves the dimensions whose bits are set into a walk of their own, with addresses of 0. */
void gk_walk_split(gk_walk *walk, uint64_t axes, gk_walk *part);

/* Reorders and reverses dimensions to follow the first operand through memory. */
void gk_walk_follow_memory(gk_walk *walk);

/* Merges dimensions where every operand allows, keeping the order. Leaves at least one. */
void gk_walk_merge(gk_walk *walk);

/* Whether an operand runs through memory along another dimension than the last, and both are long
 * enough for tiles. That dimension is then moved next to the last. */
bool gk_walk_prepare_tiles(gk_walk *walk);

/* Whether a kernel should walk it with 32-bit indices. */
bool gk_walk_is_narrow(const gk_walk *walk);

/* Writes the walk as kernels take it: gk::Walk in kernels/array/walk.cuh. */
void gk_walk_pack(const gk_walk *walk, int64_t *words);

#endif
