// CUB's block primitives.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

__global__ void reduce_block(const unsigned *in, unsigned *out) {
    using Sum = cub::BlockReduce<unsigned, 128>;
    using Largest = cub::BlockReduce<double, 128, cub::BLOCK_REDUCE_RAKING>;
    __shared__ Sum::TempStorage for_sum;
    __shared__ Largest::TempStorage for_largest;
    unsigned value = in[gk::thread_index()], sum = Sum(for_sum).Sum(value, 100);
    double largest =
        Largest(for_largest).Reduce((double)value, [](double a, double b) { return fmax(a, b); });
    if (threadIdx.x != 0) return;
    out[2 * blockIdx.x] = sum;
    out[2 * blockIdx.x + 1] = largest;
}

__global__ void scan_block(const unsigned *in, unsigned *out) {
    using Load = cub::BlockLoad<unsigned, 64, 4, cub::BLOCK_LOAD_TRANSPOSE>;
    using Scan = cub::BlockScan<unsigned, 64, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
    } storage;
    unsigned values[4], total;
    Load(storage.load).Load(in, values);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(values, values, total);
    for (int n = 0; n < 4; n++) out[4 * threadIdx.x + n] = values[n] ^ total;
}

__global__ void sort_block(const float *in, float *keys_out, unsigned *order_out) {
    using Sort = cub::BlockRadixSort<float, 64, 4, unsigned>;
    __shared__ Sort::TempStorage storage;
    float keys[4];
    unsigned order[4];
    for (int n = 0; n < 4; n++) keys[n] = in[order[n] = 4 * threadIdx.x + n];
    Sort(storage).Sort(keys, order);
    for (int n = 0; n < 4; n++) {
        keys_out[4 * threadIdx.x + n] = keys[n];
        order_out[4 * threadIdx.x + n] = order[n];
    }
}
