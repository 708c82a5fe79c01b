// Evenly spaced values, for arange and linspace. Compiled without fused multiply-add, to round as
// NumPy does.
#include "../math/elements.cuh"

namespace gk {

// The element at `exact_index` is `exact`: the end of a linspace, or the second of an arange.
template <class T, class Value, bool Floor>
__global__ void sequence(void *out, long long size, Value first, Value step, long long exact_index,
                         Value exact) {
    for (long long i : grid_stride(size)) {
        Value value = i == exact_index ? exact : Value(decltype(real(step))(i) * step + first);
        if constexpr (Floor) value = ::floor(real(value));
        static_cast<T *>(out)[i] = cast<T>(value);
    }
}

} // namespace gk
