// A block's dense LU, with partial pivoting. A warp takes a column at a time, and skips those that
// a step of the elimination leaves alone, so a sparse matrix costs far less than a full one.
#pragma once

#include "linear.cuh"

namespace gk::ode {

// The arrays hold Scalars for the matrix, by columns that are `Pitch` apart, and for a vector; and
// two ints for each row.
template <int Threads, class Scalar, int Pitch, class Matrix, class Vector, class Rows>
class BlockLU {
    static constexpr int n = unknowns, warps = Threads / 32;

  public:
    static constexpr bool reads_entries = true;
    static constexpr bool outlives_launch = Matrix::outlives_launch && Rows::outlives_launch;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        const Space &space = system.store.space;
        Scalar *a = Matrix::in(space);
#pragma unroll 1
        for (int place = rank(); place < n * Pitch; place += Threads) a[place] = 0;
        __syncthreads();
#pragma unroll 1
        for (int row = rank(); row < n; row += Threads)
            system.each_term(shift, row,
                             [&](int column, Scalar x) { a[column * Pitch + row] += x; });
        __syncthreads();
        int *swapped = Rows::in(space) + n;
        const int vanished = eliminate(a, swapped);
        if (vanished < 0) finish(a, swapped, Rows::in(space));
        __syncthreads();
        if (vanished >= 0) return singular_in(vanished);
        const Tally cancelled = system.store.team.total(inspect(a));
        return singular_in(least_pivot * cancelled.peak() >= 1 ? cancelled.index() : -1);
    }

    template <class System, class Make, class Take>
    __device__ __forceinline__ Solved solve(System &system, Make make, Take take, double) {
        auto &store = system.store;
        Scalar *x = Vector::in(store.space);
        const int *place_of_row = Rows::in(store.space);
        each_owned(store, [&](Site site) {
            scatter(site, make(site), [&](int row, Scalar b) { x[place_of_row[row]] = b; });
        });
        __syncthreads();
        substitute<true>(Matrix::in(store.space), x);
        substitute<false>(Matrix::in(store.space), x);
        store.each([&](Site site) { take(site, gather(site, [&](int at) { return x[at]; })); });
        __syncthreads();
        return {};
    }

  private:
    __device__ static int rank() { return int(threadIdx.x); }
    __device__ static int lane() { return rank() & 31; }
    __device__ static int warp() { return rank() / 32; }

    // Each warp finds it for itself, which spares a barrier. Only leading bits are compared.
    __device__ __forceinline__ static int find_pivot(const Scalar *column, int k) {
        constexpr unsigned row_bits = 4095;
        static_assert(n <= row_bits + 1);
        unsigned best = 0;
#pragma unroll 1
        for (int row = k + lane(); row < n; row += 32) {
            const unsigned size = __double2hiint(magnitude(column[row]));
            best = ::max(best, (size | row_bits) - row);
        }
#if __CUDA_ARCH__ >= 800
        best = __reduce_max_sync(~0u, best);
#else
        for (int distance = 1; distance < 32; distance *= 2)
            best = ::max(best, __shfl_xor_sync(~0u, best, distance));
#endif
        return int(~best & row_bits);
    }

    // Step k only reads column k, so one barrier parts it from the next. That leaves the column
    // neither swapped nor scaled. Gives a column that has no pivot, or -1.
    __device__ __forceinline__ static int eliminate(Scalar *a, int *swapped) {
#pragma unroll 1
        for (int k = 0; k < n; ++k) {
            const Scalar *below = a + k * Pitch;
            const int pivot = find_pivot(below, k);
            if (below[pivot] == 0) return k;
            if (rank() == 0) swapped[k] = pivot;
            const Scalar inverse = inverse_of(below[pivot]);
#pragma unroll 1
            for (int first = k + 1 + warp(); first < n; first += 32 * warps) {
                // Each lane swaps in one of the warp's columns, and tells whether it has work.
                const int own = first + lane() * warps;
                Scalar top = 0;
                if (own < n) {
                    top = a[own * Pitch + pivot];
                    a[own * Pitch + pivot] = a[own * Pitch + k];
                    a[own * Pitch + k] = top;
                }
                const unsigned busy = __ballot_sync(~0u, top != 0);
                __syncwarp();
                if (busy) update(a + first * Pitch, busy, below, k, pivot, inverse);
            }
            __syncthreads();
        }
        return -1;
    }

    // A lane keeps the multipliers of a few rows while the warp goes through its `busy` columns.
    __device__ __forceinline__ static void
    update(Scalar *columns, unsigned busy, const Scalar *below, int k, int pivot, Scalar inverse) {
        constexpr int rows_at_once = n > 96 ? 4 : (n + 31) / 32;
#pragma unroll 1
        for (int first = k + 1; first < n; first += 32 * rows_at_once) {
            Scalar multiples[rows_at_once];
            bool has_work = false;
#pragma unroll
            for (int slot = 0; slot < rows_at_once; ++slot) {
                const int row = first + 32 * slot + lane();
                multiples[slot] = row < n ? below[row == pivot ? k : row] * inverse : 0;
                has_work |= multiples[slot] != 0;
            }
#pragma unroll 1
            for (unsigned left = has_work ? busy : 0; left; left &= left - 1) {
                Scalar *column = columns + (__ffs(int(left)) - 1) * warps * Pitch;
                const Scalar top = column[k];
                Scalar values[rows_at_once];
#pragma unroll
                for (int slot = 0; slot < rows_at_once; ++slot)
                    if (multiples[slot] != 0) values[slot] = column[first + 32 * slot + lane()];
#pragma unroll
                for (int slot = 0; slot < rows_at_once; ++slot)
                    if (multiples[slot] != 0)
                        column[first + 32 * slot + lane()] = values[slot] - multiples[slot] * top;
            }
        }
    }

    // Gives each column its own swap and the later ones, and divides it by its pivot. So L and U
    // both have a diagonal of ones, and the pivots' inverses stand there.
    __device__ __forceinline__ static void finish(Scalar *a, const int *swapped,
                                                  int *place_of_row) {
#pragma unroll 1
        for (int own = rank(); own < n; own += Threads) {
            Scalar *column = a + own * Pitch;
            int place = own;
#pragma unroll 2
            for (int k = 0; k < n; ++k) {
                const int pivot = swapped[k];
                if (pivot == k) continue;
                place = place == k ? pivot : place == pivot ? k : place;
                if (k < own) continue;
                const Scalar top = column[pivot];
                column[pivot] = column[k], column[k] = top;
            }
            place_of_row[own] = place;
            const Scalar inverse = inverse_of(column[own]);
#pragma unroll 4
            for (int row = 0; row < n; ++row) column[row] *= inverse;
            column[own] = inverse;
        }
    }

    // The peak is how many times larger than a pivot the terms were that made it.
    __device__ __forceinline__ static Tally inspect(const Scalar *a) {
        Tally found = {};
#pragma unroll 1
        for (int own = rank(); own < n; own += Threads) {
            Real terms = 0;
#pragma unroll 4
            for (int k = 0; k < own; ++k)
                terms += magnitude(a[k * Pitch + own] * a[own * Pitch + k]);
            found.add(terms, own);
        }
        return found;
    }

    // For 32 unknowns at a time, the first warp solves their triangle by shuffles, and then all
    // threads take them out of the other rows. Going back, the unknowns are first found times their
    // pivots.
    template <bool Forward>
    __device__ __forceinline__ static void substitute(const Scalar *a, Scalar *x) {
        constexpr int panels = (n + 31) / 32;
#pragma unroll 1
        for (int done = 0; done < panels; ++done) {
            const int first = 32 * (Forward ? done : panels - 1 - done);
            const int width = ::min(32, n - first);
            if (warp() == 0) {
                const int row = first + ::min(lane(), width - 1);
                Scalar own = x[row];
#pragma unroll 4
                for (int step = 1; step < width; ++step) {
                    const int from = Forward ? step - 1 : width - step;
                    const Scalar entry = a[(first + from) * Pitch + row];
                    const Scalar known = detail::shuffle_words(
                        own, [=](unsigned word) { return __shfl_sync(~0u, word, from); });
                    if (Forward ? lane() > from : lane() < from) own -= entry * known;
                }
                __syncwarp();
                if (lane() < width) x[row] = own;
            }
            __syncthreads();
            if (done == panels - 1) break;
            const int start = Forward ? first + width : 0, stop = Forward ? n : first;
#pragma unroll 1
            for (int row = start + rank(); row < stop; row += Threads) {
                Scalar sum = x[row];
#pragma unroll 8
                for (int column = first; column < first + width; ++column)
                    sum -= a[column * Pitch + row] * x[column];
                x[row] = sum;
            }
            __syncthreads();
        }
        if constexpr (!Forward) {
#pragma unroll 1
            for (int row = rank(); row < n; row += Threads) x[row] *= a[row * Pitch + row];
            __syncthreads();
        }
    }
};

} // namespace gk::ode
