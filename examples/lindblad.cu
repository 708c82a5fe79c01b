// clang-format off
using Number = %(T)s;
// clang-format on

// Row i of the product of a sparse matrix, in SciPy's CSR form, with the state.
__device__ Number rhs(int i, double t, gk::State y, const int *indptr, const int *indices,
                      const Number *data) {
    Number sum = 0;
    for (int k = indptr[i]; k < indptr[i + 1]; k++) sum += data[k] * y[indices[k]];
    return sum;
}
