// Where gk.take finds an element.
#pragma once

// The source has shape (..., length, inner), and the result (..., count, inner). A negative index
// counts from the end.
__device__ inline long long taken_index(long long i, long long index, long long length,
                                        long long count, long long inner) {
    long long row = i / inner;
    return (row / count * length + (index < 0 ? index + length : index)) * inner + i - row * inner;
}
