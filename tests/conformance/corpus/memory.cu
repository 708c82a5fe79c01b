// Every address space, and the ways that ordinary code reaches it.
#include <string.h>

__global__ void transpose(const float *in, float *out, int rows, int columns) {
    __shared__ float tile[16][17];
    int x = blockIdx.x * 16, y = blockIdx.y * 16;
    int i = threadIdx.x, j = threadIdx.y;
    if (y + j < rows && x + i < columns) tile[j][i] = in[(y + j) * columns + x + i];
    __syncthreads();
    if (x + j < columns && y + i < rows) out[(x + j) * rows + y + i] = tile[i][j];
}

__global__ void multiply_matrices(const double *__restrict__ a, const double *__restrict__ b,
                                  double *product, int n) {
    __shared__ double left[8][8], right[8][8];
    int i = threadIdx.y, j = threadIdx.x, row = blockIdx.y * 8 + i, column = blockIdx.x * 8 + j;
    double sum = 0;
    for (int start = 0; start < n; start += 8) {
        left[i][j] = a[row * n + start + j];
        right[i][j] = b[(start + i) * n + column];
        __syncthreads();
        for (int k = 0; k < 8; k++) sum = fma(left[i][k], right[k][j], sum);
        __syncthreads();
    }
    product[row * n + column] = sum;
}

// Two arrays of different types are carved from the dynamic memory, beside a static variable.
__global__ void carve_dynamic_memory(const unsigned *in, unsigned *out, int count) {
    extern __shared__ unsigned long long wide[];
    __shared__ unsigned first;
    short *narrow = (short *)(wide + count);
    if (threadIdx.x == 0) first = in[blockIdx.x];
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        wide[i] = (unsigned long long)in[i % 256] * (i + 1);
        narrow[i] = (short)(in[i % 256] + i);
    }
    __syncthreads();
    unsigned sum = first;
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        sum += (wide[count - 1 - i] >> 20) + narrow[i * 7 % count];
    out[gk::thread_index()] = sum;
}

struct Tap {
    signed char offset;
    short weight;
    double scale;
};
__constant__ Tap taps[4] = {{-2, 300, 0.5}, {-1, -7, 2}, {1, 11, -4}};
__constant__ unsigned key[8]; // The host sets it.

__global__ void read_constants(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), sum = key[in[i] % 8];
    for (const Tap &tap : taps) sum += in[(i + tap.offset) % 256] * (int)(tap.weight * tap.scale);
    out[i] = sum + taps[in[i] % 4].weight;
}

__device__ int primes[10] = {2, 3, 5, 7, 11, 13};
__device__ int *prime_cursors[2] = {primes + 1, &primes[4]};
__device__ const char *const words[] = {"zero", "one", "two", "three"};

__global__ void follow_initialisers(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), sum = prime_cursors[in[i] % 2][in[i] / 2 % 5];
    for (const char *letter = words[in[i] / 16 % 4]; *letter; letter++) sum = sum * 31 + *letter;
    out[i] = sum;
}

__global__ void sort_local_array(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), values[24], count = 1 + in[i] % 24;
    unsigned char tally[16] = {};
    for (unsigned n = 0; n < count; n++) {
        unsigned value = in[(i + 5 * n) % 256], place = n;
        for (; place > 0 && values[place - 1] > value; place--) values[place] = values[place - 1];
        values[place] = value;
        tally[value % 16]++;
    }
    out[i] = values[count / 2] + tally[i % 16];
}

__global__ void move_vectors(const unsigned *in, unsigned *out) {
    __shared__ uint4 staged[64];
    unsigned i = threadIdx.x;
    staged[i] = __ldg((const uint4 *)in + i);
    __syncthreads();
    uint4 quad = staged[63 - i];
    char4 bytes = ((const char4 *)in)[i];
    ushort2 pair = ((const ushort2 *)staged)[3 * i];
    longlong2 longs = ((const longlong2 *)in)[i];
    float2 floats = ((const float2 *)in)[i];
    int3 triple = ((const int3 *)in)[i];
    ((uint4 *)out)[i] = make_uint4(quad.w + bytes.x * bytes.w + triple.z, quad.z ^ pair.y,
                                   quad.y + (longs.y >> 40) + bytes.y - bytes.z,
                                   quad.x + __float_as_uint(floats.y) + pair.x + longs.x);
}

__device__ __noinline__ unsigned read_anywhere(const unsigned *pointer) {
    return *pointer + __isGlobal(pointer) + 2 * __isShared(pointer) + 4 * __isLocal(pointer);
}

__global__ void mix_address_spaces(const unsigned *in, unsigned *out) {
    __shared__ unsigned block_values[128];
    __constant__ static const unsigned fixed[2] = {77, 99};
    unsigned i = gk::thread_index(), own[2] = {~in[i], in[i] / 3};
    block_values[threadIdx.x] = in[i] * 5;
    __syncthreads();
    const unsigned *places[] = {in + i, block_values + (threadIdx.x ^ 33), own + i % 2};
    const unsigned *other = in[i] & 64 ? fixed + i % 2 : own;
    out[i] = read_anywhere(places[in[i] % 3]) + *other;
}

struct Settings {
    signed char shift;
    double scale;
    unsigned short table[5];
    bool negates;
};

__global__ void pass_small_arguments(const unsigned *in, long long *out, Settings settings,
                                     signed char tiny, short small, long long large) {
    unsigned i = gk::thread_index();
    long long value = settings.table[in[i] % 5] * settings.scale + settings.shift;
    out[i] = (settings.negates ? -value : value) + tiny * small + large;
}

struct Packet {
    unsigned version : 3;
    int length : 13;
    unsigned flags : 9;
    int rest : 7;
};

__global__ void copy_bytes(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index();
    unsigned char buffer[20];
    memset(buffer, i, sizeof buffer);
    memcpy(buffer + i % 3, (const char *)in + i, in[i] % 17);
    Packet packet;
    memcpy(&packet, buffer + in[i] % 13, sizeof packet);
    packet.length += packet.rest;
    packet.flags ^= packet.version;
    memcpy(out + i, &packet, sizeof packet);
}

__global__ void index_three_dimensions(unsigned *out) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] =
        lane | threadIdx.x << 8 | threadIdx.y << 12 | threadIdx.z << 16 | blockIdx.x << 20 |
        blockIdx.y << 24 | blockIdx.z << 28 | (gridDim.z == 2) << 31;
}
