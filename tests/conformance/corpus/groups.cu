// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

__global__ void work_in_tiles(const unsigned *in, unsigned *out) {
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    auto eight = cg::tiled_partition<8>(warp);
    unsigned i = gk::thread_index(), value = in[i];
    out[i] = cg::reduce(warp, value, cg::plus<unsigned>()) + cg::inclusive_scan(eight, value) +
             cg::reduce(eight, value, cg::greater<unsigned>()) + eight.shfl_up(value, 3) +
             eight.ballot(value & 1) + eight.meta_group_rank();
}

__global__ void work_in_partitions(const unsigned *in, unsigned *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    unsigned i = gk::thread_index(), value = in[i];
    auto peers = cg::labeled_partition(warp, value % 3);
    out[i] = cg::reduce(peers, value, cg::bit_xor<unsigned>()) + cg::exclusive_scan(peers, value) +
             peers.shfl(value, 0) + peers.size() * peers.thread_rank();
}

__global__ void work_in_pairs_of_warps(const unsigned *in, unsigned *out) {
    auto pair = cg::tiled_partition<64>(cg::this_thread_block());
    unsigned i = gk::thread_index();
    out[i] = cg::reduce(pair, in[i], cg::plus<unsigned>()) + pair.thread_rank();
}

// Which lanes are together is up to the device, but the count is not.
__global__ void count_with_coalesced_threads(const unsigned *in, unsigned *out) {
    if (in[gk::thread_index()] % 3) return;
    cg::coalesced_group active = cg::coalesced_threads();
    if (active.thread_rank() == 0) atomicAdd(out, active.size());
}

__global__ void synchronize_grid(const unsigned *in, unsigned *out) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = grid.thread_rank(), value = in[i];
    for (unsigned round = 1; round <= 6; round++) {
        out[i] = value;
        grid.sync();
        value = value * 3 + out[(i + 41 * round) % grid.size()];
        grid.sync();
    }
    out[i] = value;
}
