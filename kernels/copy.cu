// Copies, with any strides, broadcasting and a cast.
#include "elements.cuh"
#include "walk.cuh"

namespace gk {

template <int Rank, class To, class From> __global__ void copy(Walk<2, Rank> walk) {
    for (long long i : grid_stride(walk.size)) {
        Position<2, Rank> position(walk, i);
        position.template element<To>(0) = cast<To>(position.template element<From>(1));
    }
}

} // namespace gk
