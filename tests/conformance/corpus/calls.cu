// Calls that the compiler cannot inline.

__device__ __noinline__ unsigned count_partitions(int total, int largest) {
    if (total == 0) return 1;
    if (total < 0 || largest == 0) return 0;
    return count_partitions(total - largest, largest) + count_partitions(total, largest - 1);
}

// A GPU's default stack is 1 KiB, so recursion stays shallow here.
__global__ void recurse(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index();
    out[i] = count_partitions(in[i] % 7, 1 + i % 3);
}

__device__ unsigned descend_odd(const unsigned *parent, unsigned depth);

__device__ __noinline__ unsigned descend_even(const unsigned *parent, unsigned depth) {
    unsigned own[3] = {parent[depth % 3] + 1, parent[0] * 3, depth};
    return depth ? descend_odd(own, depth - 1) + own[parent[1] % 3] : own[0];
}

__device__ __noinline__ unsigned descend_odd(const unsigned *parent, unsigned depth) {
    unsigned own[3] = {parent[2], parent[1] ^ parent[0], parent[0] >> 1};
    return depth ? descend_even(own, depth - 1) * own[parent[0] % 3] : own[1];
}

__global__ void recurse_mutually(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index();
    out[i] = descend_even(in + i % 250, in[i] % 5);
}

__device__ unsigned add(unsigned a, unsigned b) { return a + b; }
__device__ unsigned rotate(unsigned a, unsigned b) { return __funnelshift_l(a, a, b); }
__device__ unsigned common_divisor(unsigned a, unsigned b) {
    return b ? common_divisor(b, a % b) : a;
}
__device__ unsigned divisor_of_digits(unsigned a, unsigned b) {
    return common_divisor(a % 10, b % 10) + a;
}
__device__ unsigned (*operations[])(unsigned, unsigned) = {add, rotate, divisor_of_digits};

__global__ void call_through_pointers(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), value = i;
    for (unsigned choices = in[i] % 1000; choices; choices /= 3)
        value = operations[choices % 3](value, in[255 - i]);
    out[i] = value;
}

struct Shape {
    __device__ virtual unsigned area() const = 0;
    __device__ virtual unsigned corners() const { return 4; }
};

struct Labelled {
    unsigned label = 5;
    __device__ virtual unsigned describe() const { return label; }
};

struct Square : Shape {
    unsigned side;
    __device__ Square(unsigned side) : side(side) {}
    __device__ unsigned area() const override { return side * side; }
};

struct Triangle : Labelled, Shape {
    unsigned base, height;
    __device__ Triangle(unsigned base, unsigned height) : base(base), height(height) {}
    __device__ unsigned area() const override { return base * height / 2; }
    __device__ unsigned corners() const override { return 3 + describe(); }
};

__device__ __noinline__ unsigned measure(const Shape &shape) {
    return shape.area() * 16 + shape.corners();
}

__global__ void call_virtual_functions(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index();
    Square square(in[i] % 100);
    Triangle triangle(in[i] % 77, i);
    out[i] = measure(in[i] & 256 ? (const Shape &)square : triangle);
}

struct Record {
    signed char tag;
    double weight;
    short samples[5];
};

__device__ __noinline__ Record revise(Record record, signed char step, bool doubles, float extra) {
    record.tag += step;
    record.weight = (doubles ? record.weight + record.weight : record.weight) + extra;
    record.samples[record.tag & 3] -= step;
    return record;
}

__global__ void pass_structures(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index();
    Record record = {(signed char)in[i], (double)i, {1, -2, 3, -4, (short)in[i]}};
    for (unsigned n = 0; n < in[i] % 4; n++) record = revise(record, in[i] >> 8, i & n, 0.5f * n);
    out[i] = record.tag + (int)(record.weight * 2) * 256 + record.samples[i % 5] * 65536U;
}

__device__ __noinline__ unsigned swap_with(unsigned *cells, unsigned value, unsigned distance) {
    cells[threadIdx.x] = value;
    __syncthreads();
    value = cells[threadIdx.x ^ distance];
    __syncthreads();
    return value + __shfl_xor_sync(0xffffffff, value, 1) / 2;
}

__global__ void synchronize_inside_call(const unsigned *in, unsigned *out) {
    __shared__ unsigned cells[128];
    unsigned i = gk::thread_index();
    out[i] = swap_with(cells, swap_with(cells, in[i], 64) * 3, 37);
}
