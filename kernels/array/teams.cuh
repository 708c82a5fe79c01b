// How work along axes is shared out. An array is seen as lines: `lines` walks the axes that are
// kept, and `line` those that are reduced or scanned. A team of threads takes each line, and
// several blocks may split it. The last operand of both walks is the output.
#pragma once

#include "chunk.cuh"
#include "partials.cuh"

namespace gk {

constexpr unsigned team_block = 256;

// As gk_teams in csrc/core/teams.h.
struct Teams {
    unsigned log_size;
    unsigned writes; // 0 in the first pass of a scan
    unsigned *tickets, *partials;
};

// A thread's place. `Across` teams are interleaved, so that neighbouring threads take neighbouring
// lines; otherwise neighbouring threads take neighbouring elements of one line.
template <bool Across> struct Member {
    unsigned size, rank; // of the team, and in it
    unsigned spacing;    // between the threads of a team
    long long team;      // among all of this split

    __device__ explicit Member(const Teams &teams) : size(1 << teams.log_size) {
        unsigned log_count = 8 - teams.log_size, count = 1 << log_count;
        rank = Across ? threadIdx.x >> log_count : threadIdx.x & (size - 1);
        spacing = Across ? count : 1;
        team = (long long)blockIdx.x * count +
               (Across ? threadIdx.x & (count - 1) : threadIdx.x >> teams.log_size);
    }
};

// The value of the thread `offset` further on in the block, or any value if there is none. Every
// thread calls it. Unless `far`, only threads of the same warp are reached.
template <class T> __device__ T value_at_offset(T value, int offset, bool far) {
    __shared__ detail::words<T> exchange[team_block];
    if (!far)
        return detail::shuffle_words(value, [=](unsigned piece) {
            return __shfl_sync(~0u, piece, int(threadIdx.x) + offset);
        });
    memcpy(&exchange[threadIdx.x], &value, sizeof value);
    __syncthreads();
    memcpy(&value, &exchange[(threadIdx.x + offset) % team_block], sizeof value);
    __syncthreads();
    return value;
}

} // namespace gk
