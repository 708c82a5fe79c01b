// What is done to a solution after the solve.

// Row r of `out` is the polynomial of step steps[r] at the fraction fractions[r] of it. See
// Outputs::write_polynomial.
template <class T>
__global__ void interpolate(T *out, const T *polynomials, const long long *steps,
                            const double *fractions, long long rows, long long size, int degree) {
    for (long long flat : gk::grid_stride(rows * size)) {
        long long row = flat / size;
        const T *start = polynomials + steps[row] * (degree + 1) * size + flat % size;
        double x = fractions[row];
        T sum = 0;
        for (int power = degree - 1; power >= 0; --power)
            sum = (sum + start[(power + 1) * size]) * (power % 2 ? 1 - x : x);
        out[flat] = *start + sum;
    }
}

// Richardson's estimate of the error of `coarse`, written over `fine`.
template <class T>
__global__ void estimate_error(T *fine, const T *coarse, double factor, long long size) {
    for (long long i : gk::grid_stride(size)) fine[i] = (coarse[i] - fine[i]) * factor;
}

// Of each `room` rows of `size` values, the first `width`, with NaN for those beyond the count.
template <class T>
__global__ void keep_counted(T *out, const T *rows, const int *counts, long long total, int room,
                             int width, long long size) {
    for (long long flat : gk::grid_stride(total)) {
        const long long list = flat / size / width, row = flat / size % width;
        out[flat] = row < counts[list] ? rows[(list * room + row) * size + flat % size] : T(NAN);
    }
}
