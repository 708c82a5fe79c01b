// Copies, with any strides, broadcasting and a cast.
#include "elementwise.cuh"

namespace gk {

struct Copy {
    template <class To, class From> __device__ void operator()(To &to, From from) const {
        to = cast<To>(from);
    }
};

} // namespace gk
