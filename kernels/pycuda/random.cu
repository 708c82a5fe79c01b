// The generator classes of curandom. Each value has a sequence of gk::Random to itself, so that
// skipping values is an addition, however many bits they would have taken.

// What sets one of a class's many generators apart. Values take the generators in turn.
struct Generator {
    uint64_t seed, sequence, position;
};

// clang-format off
using Value = %(T)s;
constexpr int generator_count = %(GENERATORS)d;
// clang-format on

// As cuRAND's, floats are in (0, 1], so that their logarithm is finite.
struct Uniform {
    template <class T> __device__ static T draw(gk::Random &random, T, double, double) {
        if constexpr (T(0.5) != 0)
            return 1 - random.uniform<T>();
        else
            return random.bits32();
    }
};

struct Normal {
    template <class T> __device__ static T draw(gk::Random &random, T, double, double) {
        return random.normal<T>();
    }
};

struct LogNormal {
    template <class T>
    __device__ static T draw(gk::Random &random, T, double mean, double deviation) {
        return exp(T(mean) + T(deviation) * random.normal<T>());
    }
};

// Stirling's series, arranged so that no large terms cancel.
__device__ inline double log_poisson_probability(double count, double mean) {
    if (count < 100) return count * log(mean) - mean - lgamma(count + 1);
    const double excess = count - mean;
    return excess - count * log1p(excess / mean) - 0.5 * log(6.283185307179586 * count) -
           (1 - 1 / (30 * count * count)) / (12 * count);
}

// By Hoermann's "The transformed rejection method for generating Poisson random variables" (1993).
__device__ inline double large_poisson(gk::Random &random, double mean) {
    const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    const double scale = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
    while (true) {
        const double u = random.uniform() - 0.5, v = 1 - random.uniform(), margin = 0.5 - fabs(u);
        const double count = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= squeeze) return count;
        if (count < 0 || (margin < 0.013 && v > margin)) continue;
        const double height = v * scale / (a / (margin * margin) + b);
        if (log(height) <= log_poisson_probability(count, mean)) return count;
    }
}

// A mean that is negative, infinite or NaN gives NaN.
__device__ inline double poisson(gk::Random &random, double mean) {
    if (!(mean >= 0) || isinf(mean)) return nan("");
    if (mean >= 10) return large_poisson(random, mean);
    double count = 0, product = random.uniform();
    for (const double limit = exp(-mean); product > limit; ++count) product *= random.uniform();
    return count;
}

// A count that an integer cannot hold saturates.
struct Poisson {
    template <class T> __device__ static T draw(gk::Random &random, T, double mean, double) {
        const double count = poisson(random, mean);
        return T(T(0.5) != 0 ? count : fmin(count, 4294967295.0));
    }
};

// Each element holds its own mean.
struct PoissonInPlace {
    template <class T> __device__ static T draw(gk::Random &random, T mean, double, double) {
        return Poisson::draw(random, mean, mean, 0);
    }
};

// clang-format off
using Distribution = %(DISTRIBUTION)s;
// clang-format on

// `sequence` and `position` are added to those of every generator.
__global__ void fill_randomly(Value *values, uint64_t count, const Generator *generators,
                              uint64_t sequence, uint64_t position, double first, double second) {
    for (uint64_t i : gk::grid_stride(count)) {
        const Generator own = generators[i % generator_count];
        const uint64_t number = own.sequence + sequence;
        gk::Random random(number >> 32 << 32 | own.seed,
                          own.position + position + i / generator_count, number << 32);
        values[i] = Distribution::draw(random, values[i], first, second);
    }
}
