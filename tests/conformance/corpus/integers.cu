// Integer code as people write it, and the intrinsics that become PTX of the compiler's choosing.

__device__ void absorb(unsigned &hash, unsigned long long value) {
    hash = (hash ^ value ^ value >> 32) * 16777619 + (hash >> 15);
}

__global__ void use_bit_intrinsics(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), a = in[i] >> i % 32, b = in[255 - i], hash = 0;
    unsigned long long wide = ((unsigned long long)a << 32 | b) >> i % 64;
    const unsigned long long values[] = {
        (unsigned)(__popc(a) + 64 * __popcll(wide)),
        (unsigned)(__clz(a) + 64 * __clzll(wide)),
        (unsigned)(__ffs(a) + 64 * __ffsll(wide)),
        __brev(a) + __brevll(wide),
        __byte_perm(a, b, i * 0x1111 + b),
        __funnelshift_l(a, b, i) + __funnelshift_rc(a, b, i % 40),
        __fns(b, i % 32, (int)(a % 9) - 4),
        (unsigned)__mulhi(a, b) + __umulhi(a, b),
        __mul64hi(wide, ~wide) + __umul64hi(wide, ~wide),
        (unsigned)__mul24(a, b) + __umul24(a, b),
        __sad(a, b, i) + __usad(a, b, i),
        __hadd((int)a, (int)b) + __rhadd(a, b) + __uhadd(a, b) + __urhadd(a, b),
        __dp4a(a, b, i) + __dp4a((int)a, (int)b, 0) + __dp2a_hi(a, b, i),
    };
    for (unsigned long long value : values) absorb(hash, value);
    out[i] = hash;
}

__global__ void use_packed_intrinsics(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), a = in[i], b = in[255 - i] ^ (i % 2 ? 0 : a << 16), hash = 0;
    const unsigned values[] = {
        __vabs2(a),
        __vabsss4(a),
        __vneg4(a),
        __vnegss2(a),
        __vadd2(a, b),
        __vadd4(a, b),
        __vaddss2(a, b),
        __vaddus4(a, b),
        __vsub2(a, b),
        __vsub4(a, b),
        __vsubss4(a, b),
        __vsubus2(a, b),
        __vavgs2(a, b),
        __vavgu4(a, b),
        __vhaddu4(a, b),
        __vabsdiffs2(a, b),
        __vabsdiffu4(a, b),
        __vsads4(a, b),
        __vsadu2(a, b),
        __vmaxs2(a, b),
        __vminu4(a, b),
        __vcmpeq2(a, b),
        __vcmpgts4(a, b),
        __vcmpleu2(a, b),
        __vsetne4(a, b),
        __vsetlts2(a, b),
        __vimax3_u32(a, b, i),
        __viaddmin_s16x2_relu(a, b, i),
    };
    for (unsigned value : values) absorb(hash, value);
    out[i] = hash;
}

template <typename T> __device__ void divide_as(unsigned &hash, long long a, long long b) {
    T dividend = (T)a, divisor = (T)b / 4 * 2;
    if (divisor != 0) absorb(hash, dividend / divisor + 3ULL * (dividend % divisor));
    absorb(hash, dividend / 7 + 3ULL * (dividend % 10) + dividend / 16);
}

__global__ void divide_every_width(const unsigned *in, unsigned *out) {
    unsigned i = gk::thread_index(), hash = 0;
    long long a = (unsigned long long)in[i] << 32 | in[255 - i], b = (a ^ in[i / 2]) >> i % 60;
    divide_as<signed char>(hash, a, b);
    divide_as<unsigned char>(hash, a, b);
    divide_as<short>(hash, a, b);
    divide_as<unsigned short>(hash, a, b);
    divide_as<int>(hash, a, b);
    divide_as<unsigned>(hash, a, b);
    divide_as<long long>(hash, a, b);
    divide_as<unsigned long long>(hash, a, b);
    out[i] = hash;
}

__global__ void raise_modulo_prime(const unsigned *in, unsigned *out) {
    const unsigned long long prime = (1ULL << 61) - 1;
    unsigned i = gk::thread_index(), hash = 0;
    unsigned __int128 base = in[i], power = 1;
    for (unsigned exponent = in [255 - i] % 64; exponent; exponent /= 2) {
        if (exponent & 1) power = power * base % (prime - 2 * i);
        base = base * base % (prime - 2 * i);
    }
    absorb(hash, power);
    absorb(hash, -(__int128)(power * base) >> i % 100);
    out[i] = hash;
}
