// The functions that the device supplies: printf, malloc and assert.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

__global__ void print_integers(const unsigned *in) {
    unsigned i = gk::thread_index(), value = in[i];
    long long wide = (long long)(int)value * 1000003;
    if (value % 4 == 0) return;
    printf("%02u: %d %i %u %x %#X %o %+d [%12d] [%-12d] %.10u\n", i, value, -i, value, value, value,
           value, i, value, value, i);
    printf("%02u: %lld %llu %llx %ld %hd %hu %c 100%%\n", i, wide, wide, wide, (long)wide,
           (short)value, (unsigned short)value, 'a' + value % 26);
}

__global__ void print_floats_and_text(const double *in) {
    const char *names[] = {"alpha", "", "a longer name"};
    unsigned i = gk::thread_index();
    double value = i == 0 ? INFINITY : i == 1 ? -0.0 : ldexp(in[i], 3 * i - 40);
    printf("%02u: %f %.3e %g %G [%10.2f] %+.0f %a\n", i, value, value, value, (float)value, value,
           value, value);
    printf("%02u: %s [%8s] [%-8s] %.3s\n", i, names[i % 3], names[i % 2], "left", names[2]);
    if (i == 0) printf("no arguments\n");
}

struct Node {
    unsigned value;
    Node *next;
};

__global__ void build_linked_lists(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), hash = 0;
    Node *head = nullptr;
    for (unsigned n = 0; n < in[i] % 5; n++) head = new Node{in[(i + n) % 256], head};
    while (Node *node = head) {
        hash = hash * 31 + node->value;
        head = node->next;
        delete node;
    }
    out[i] = hash;
}

__global__ void share_an_allocation(const unsigned *in, unsigned *out) {
    __shared__ unsigned *buffer;
    if (threadIdx.x == 0) buffer = (unsigned *)malloc(blockDim.x * sizeof *buffer);
    __syncthreads();
    assert(buffer != nullptr && (size_t)buffer % 16 == 0);
    buffer[threadIdx.x] = in[gk::thread_index()];
    __syncthreads();
    out[gk::thread_index()] = buffer[blockDim.x - 1 - threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) free(buffer);
}

__global__ void exhaust_the_heap(unsigned *out) {
    void *memory = malloc(1ULL << 46);
    *out = memory ? 1 : 2;
    free(memory);
}
