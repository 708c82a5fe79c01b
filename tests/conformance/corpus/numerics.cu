// Small floating-point programs, in which the compilers fuse and approximate as they like.

__global__ void attract_bodies(const float4 *bodies, float *accelerations, int count) {
    extern __shared__ float4 tile[];
    float4 own = bodies[gk::thread_index()];
    float3 sum = {};
    for (int start = 0; start < count; start += blockDim.x) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) {
            float x = tile[j].x - own.x, y = tile[j].y - own.y, z = tile[j].z - own.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 0.1f);
            float pull = tile[j].w * inverse * inverse * inverse / count;
            sum = {sum.x + pull * x, sum.y + pull * y, sum.z + pull * z};
        }
        __syncthreads();
    }
    ((float3 *)accelerations)[gk::thread_index()] = sum;
}

__global__ void take_softmax(const float *in, float *out) {
    float value = 4 * in[gk::thread_index()], largest = value;
    for (int distance = 16; distance; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, distance));
    float weight = expf(value - largest), total = weight;
    for (int distance = 16; distance; distance /= 2)
        total += __shfl_xor_sync(0xffffffff, total, distance);
    out[gk::thread_index()] = weight / total;
}

__global__ void swing_pendulums(const double *in, double *out) {
    double angle = in[gk::thread_index()], speed = 0;
    for (int step = 0; step < 20; step++) {
        speed -= 0.05 * sin(angle) + 0.01 * speed * fabs(speed);
        angle += 0.05 * speed;
    }
    out[gk::thread_index()] = angle;
}

__global__ void transform_fourier(const double *in, double *out) {
    using complex = gk::complex<double>;
    int k = threadIdx.x, n = blockDim.x;
    complex sum = 0;
    for (int j = 0; j < n; j++)
        sum += complex(in[2 * j], in[2 * j + 1]) * exp(complex(0, -2 * M_PI * (j * k % n) / n));
    sum /= complex(n / 4, abs(sum));
    out[2 * k] = sum.real();
    out[2 * k + 1] = sum.imag();
}

// With each rounding spelled out, even this chaotic iteration must agree exactly.
__global__ void iterate_logistic_map(const float *in, float *out) {
    float x = fabsf(in[gk::thread_index()]);
    for (int step = 0; step < 200; step++) x = __fmul_rd(__fmul_ru(3.9f, x), __fsub_rn(1, x));
    out[gk::thread_index()] = x;
}
