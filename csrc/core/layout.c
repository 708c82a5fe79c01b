#include "core/layout.h"

#include <stdlib.h>
#include <string.h>

int64_t gk_element_count(int rank, const int64_t *shape) {
    int64_t count = 1;
    for (int d = 0; d < rank; ++d) count *= shape[d];
    return count;
}

bool gk_contiguous_strides(int rank, const int64_t *shape, int64_t element_bytes,
                           int64_t *strides) {
    int64_t stride = element_bytes;
    for (int d = rank - 1; d >= 0; --d) {
        strides[d] = stride;
        if (shape[d] && __builtin_mul_overflow(stride, shape[d], &stride)) return false;
    }
    return true;
}

bool gk_has_shape(const gk_view *view, int rank, const int64_t *shape) {
    bool same = view->rank == rank;
    for (int d = 0; same && d < rank; ++d) same = view->shape[d] == shape[d];
    return same;
}

bool gk_is_contiguous(const gk_view *view, int64_t element_bytes) {
    bool contiguous = true;
    int64_t stride = element_bytes;
    for (int d = view->rank - 1; d >= 0; --d) {
        if (view->shape[d] == 0) return true;
        if (view->shape[d] > 1 && view->strides[d] != stride) contiguous = false;
        stride *= view->shape[d];
    }
    return contiguous;
}

int gk_alignment(const gk_view *view) {
    uint64_t bits = view->address | 16;
    for (int d = 0; d < view->rank; ++d)
        if (view->shape[d] > 1) bits |= (uint64_t)view->strides[d];
    return (int)(bits & -bits);
}

void gk_find_span(const gk_view *view, int64_t element_bytes, gk_address *low, gk_address *high) {
    *low = view->address;
    *high = view->address + element_bytes;
    for (int d = 0; d < view->rank; ++d) {
        gk_address reach = (gk_address)view->strides[d] * (view->shape[d] - 1);
        if (view->strides[d] < 0)
            *low += reach;
        else
            *high += reach;
    }
}

bool gk_may_overlap(const gk_view *a, int64_t a_bytes, const gk_view *b, int64_t b_bytes) {
    gk_address a_low, a_high, b_low, b_high;
    gk_find_span(a, a_bytes, &a_low, &a_high);
    gk_find_span(b, b_bytes, &b_low, &b_high);
    return a_low < b_high && b_low < a_high;
}

/* Once merged, each old dimension must split into whole new ones. */
bool gk_reshape(const gk_view *view, int64_t element_bytes, int rank, const int64_t *shape,
                int64_t *strides) {
    gk_walk old;
    if (!gk_walk_start(&old, 1, &view)) return false;
    gk_walk_merge(&old);
    int source = old.rank;
    int64_t left = 1, stride = element_bytes;
    for (int d = rank - 1; d >= 0; --d) {
        if (left == 1 && shape[d] > 1 && source > 0) {
            left = old.shape[--source];
            stride = old.strides[0][source];
        }
        if (left % shape[d]) return false;
        strides[d] = stride;
        stride *= shape[d];
        left /= shape[d];
    }
    return true;
}

bool gk_walk_start(gk_walk *walk, int count, const gk_view *const *views) {
    int rank = 0;
    for (int k = 0; k < count; ++k) {
        walk->addresses[k] = views[k] ? views[k]->address : 0;
        if (views[k] && views[k]->rank > rank) rank = views[k]->rank;
    }
    walk->count = count;
    walk->rank = rank;
    int64_t size = 1;
    for (int d = 0; d < rank; ++d) {
        int64_t extent = 1;
        for (int k = 0; k < count; ++k) {
            int own = views[k] ? d - (rank - views[k]->rank) : -1;
            walk->strides[k][d] = 0;
            if (own < 0 || views[k]->shape[own] == 1) continue;
            if (extent != 1 && extent != views[k]->shape[own]) return false;
            extent = views[k]->shape[own];
            walk->strides[k][d] = views[k]->strides[own];
        }
        walk->shape[d] = extent;
        if (extent && __builtin_mul_overflow(size, extent, &size)) return false;
    }
    return true;
}

bool gk_walk_same_elements(const gk_walk *walk, int a, int b) {
    bool same = walk->addresses[a] == walk->addresses[b];
    for (int d = 0; same && d < walk->rank; ++d) same = walk->strides[a][d] == walk->strides[b][d];
    return same;
}

void gk_walk_set_contiguous(gk_walk *walk, int k, gk_address address, int64_t element_bytes) {
    walk->addresses[k] = address;
    gk_contiguous_strides(walk->rank, walk->shape, element_bytes, walk->strides[k]);
}

void gk_walk_split(gk_walk *walk, uint64_t axes, gk_walk *part) {
    int rank = walk->rank;
    part->count = walk->count;
    part->rank = walk->rank = 0;
    for (int k = 0; k < walk->count; ++k) part->addresses[k] = 0;
    for (int d = 0; d < rank; ++d) {
        gk_walk *to = axes >> d & 1 ? part : walk;
        for (int k = 0; k < walk->count; ++k) to->strides[k][to->rank] = walk->strides[k][d];
        to->shape[to->rank++] = walk->shape[d];
    }
}

static void swap(int64_t *values, int a, int b) {
    int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

static void swap_dimensions(gk_walk *walk, int a, int b) {
    swap(walk->shape, a, b);
    for (int k = 0; k < walk->count; ++k) swap(walk->strides[k], a, b);
}

void gk_walk_follow_memory(gk_walk *walk) {
    for (int d = 0; d < walk->rank; ++d) {
        if (walk->strides[0][d] < 0)
            for (int k = 0; k < walk->count; ++k) {
                walk->addresses[k] += walk->strides[k][d] * (walk->shape[d] - 1);
                walk->strides[k][d] = -walk->strides[k][d];
            }
        for (int e = d; e > 0 && walk->strides[0][e - 1] < walk->strides[0][e]; --e)
            swap_dimensions(walk, e - 1, e);
    }
}

void gk_walk_merge(gk_walk *walk) {
    int rank = 0;
    for (int d = 0; d < walk->rank; ++d) {
        int64_t extent = walk->shape[d];
        if (extent == 1) continue;
        bool joins = rank > 0;
        for (int k = 0; joins && k < walk->count; ++k)
            joins = walk->strides[k][rank - 1] == walk->strides[k][d] * extent;
        if (joins)
            walk->shape[rank - 1] *= extent;
        else
            walk->shape[rank++] = extent;
        for (int k = 0; k < walk->count; ++k) walk->strides[k][rank - 1] = walk->strides[k][d];
    }
    if (rank == 0) {
        walk->shape[rank++] = 1;
        for (int k = 0; k < walk->count; ++k) walk->strides[k][0] = 0;
    }
    walk->rank = rank;
}

bool gk_walk_prepare_tiles(gk_walk *walk) {
    const int last = walk->rank - 1, half_tile = 16;
    for (int k = 0; k < walk->count && walk->shape[last] >= half_tile; ++k)
        for (int d = 0; d < last; ++d) {
            int64_t stride = llabs(walk->strides[k][d]);
            if (stride && stride < llabs(walk->strides[k][last]) && walk->shape[d] >= half_tile) {
                swap_dimensions(walk, d, last - 1);
                return true;
            }
        }
    return false;
}

bool gk_walk_is_narrow(const gk_walk *walk) {
    /* Threads past the end have indices too. */
    bool narrow =
        walk->rank > 1 && gk_element_count(walk->rank, walk->shape) < INT32_MAX - (1 << 20);
    for (int k = 0; narrow && k < walk->count; ++k)
        for (int d = 0; d < walk->rank; ++d) narrow &= llabs(walk->strides[k][d]) <= INT32_MAX;
    return narrow;
}

/* As gk::Extent: n / extent is the high half of 2 n * multiplier, shifted, for any n below 2^63. */
static void pack_extent(int64_t extent, bool divides, int64_t *words) {
    int shift = extent > 1 ? 64 - __builtin_clzll(extent - 1) : 0;
    unsigned __int128 power = (unsigned __int128)1 << (63 + shift);
    words[0] = extent;
    words[1] = divides && extent ? (int64_t)(uint64_t)((power + extent - 1) / extent) : 0;
    uint64_t narrow_multiplier = ((uint64_t)words[1] + UINT32_MAX) >> 32; /* rounded up */
    uint32_t halves[2] = {(uint32_t)shift, (uint32_t)narrow_multiplier};
    memcpy(&words[2], halves, sizeof halves);
}

void gk_walk_pack(const gk_walk *walk, int64_t *words) {
    *words++ = gk_element_count(walk->rank, walk->shape);
    for (int d = 0; d < walk->rank; ++d, words += 3) pack_extent(walk->shape[d], d > 0, words);
    for (int k = 0; k < walk->count; ++k) {
        *words++ = (int64_t)walk->addresses[k];
        for (int d = 0; d < walk->rank; ++d) *words++ = walk->strides[k][d];
    }
}
