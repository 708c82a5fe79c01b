// gk::State: how right-hand sides and events see the solution.
#pragma once

namespace gk::ode {

using Real = decltype(real(Number()));

// Number in double precision.
__device__ double widened(double);
template <class R> __device__ complex<double> widened(complex<R>);
using Wide = decltype(widened(Number()));

// A component in our own memory, aligned so that a complex one moves in one access.
struct alignas(sizeof(Number)) Cell {
    Number value;
};

__device__ __forceinline__ Number read(const Cell &cell) {
    Cell copy = cell;
    return copy.value;
}

__device__ __forceinline__ void write(Cell &cell, Number value) { cell = Cell{value}; }

template <bool Narrow> struct SignedIndex { using type = int; };
template <> struct SignedIndex<false> { using type = long long; };

struct StateAccess;

} // namespace gk::ode

namespace gk {

// The members are the solver's. They are constants wherever the user's function is inlined, so
// y[i] costs no load, and y.wrap(i + 1) no check.
class State {
    friend ode::StateAccess;
    using Number = ode::Number;
    template <class I> using Signed = typename ode::SignedIndex<sizeof(I) <= 4>::type;

    const ode::Cell *cells;
    unsigned long long *misread; // where to report a bad index
    bool has_site;               // one component is being computed, and reach applies
    bool is_window;              // `cells` points at that component, and ends at its reach
    int site;
    Number own;

  public:
    __device__ static constexpr int size() { return ode::size; }

    template <class I> __device__ __forceinline__ Number operator[](I index) const {
        Signed<I> j = +index;
        if (has_site && j == site) return own;
        return j < 0 || j >= size() ? refuse(j) : fetch(j, int(j));
    }

    // y[j], with j taken periodically.
    template <class I> __device__ __forceinline__ Number wrap(I index) const {
        Signed<I> j = +index;
#ifdef GK_SURVEY
        asm volatile("// gk_wraps");
#endif
        return has_site && j == site ? own : fetch(j, modulo(j));
    }

  private:
    template <class J> __device__ static int modulo(J j) {
        if (j < -size() || j >= 2LL * size()) j %= size();
        return int(j < 0 ? j + size() : j >= size() ? j - size() : j);
    }

    template <class J> __device__ __forceinline__ Number fetch(J j, int component) const {
#ifdef GK_SURVEY // see survey.cuh
        asm volatile("// gk_distance %0;" : : "r"(int(j - site)));
#endif
        if (ode::reach < 0 || !has_site) return read(cells[component]);
        J distance = j - site;
        if (distance < -ode::reach || distance > ode::reach) {
            distance = modulo(component - site);
            if (distance > ode::reach) distance -= size();
            if (distance < -ode::reach) return refuse(component);
        }
        return read(cells[is_window ? int(distance) : component]);
    }

    // The NaN stops the solve; the host then raises. The report is the site plus 2, or 1 for none,
    // above the index.
    __device__ Number refuse(long long j) const {
        int clamped = int(gk::max(gk::min(j, (long long)INT_MAX), (long long)INT_MIN));
#ifndef GK_SURVEY
        atomicExch(misread, (has_site ? site + 2ULL : 1ULL) << 32 | unsigned(clamped));
#endif
        return Number(NAN);
    }
};

struct ode::StateAccess {
    __device__ static State whole(const Cell *cells, unsigned long long *misread) {
        return at(cells, misread, 0, 0, false, false);
    }
    __device__ static State at(const Cell *cells, unsigned long long *misread, int site, Number own,
                               bool is_window, bool has_site = true) {
        State y;
        y.cells = cells, y.misread = misread, y.site = site, y.own = own;
        y.is_window = is_window, y.has_site = has_site;
        return y;
    }
    __device__ static const Number *pointer(State y) { return &y.cells->value; }
    __device__ static Number fetch(State y, int j) { return y.fetch(j, j); }
};

// y[j] with no test of the range, for a trace, which has checked its indices.
namespace ode {
__device__ __forceinline__ Number in_range(State y, int j) { return StateAccess::fetch(y, j); }
} // namespace ode

} // namespace gk
