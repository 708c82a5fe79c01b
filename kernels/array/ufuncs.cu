// NumPy's ufuncs as bodies of the elementwise kernel. gpukern/_array/_ufuncs.py asks NumPy
// which types each computes in, and names the instances.
#include "../math/operations.cuh"
#include "elementwise.cuh"

namespace gk {

// As `scalars` in csrc/python/compute/ufunc.c.
struct Scalars {
    Vector<16> slots[3];

    template <class T> __device__ T value_of(T element) const { return element; }
    template <class T, int Slot> __device__ T value_of(Scalar<T, Slot>) const {
        Vector<16> slot = slots[Slot];
        if constexpr (is_same<T, bool>) make_bools(slot);
        T value;
        memcpy(&value, &slot, sizeof value);
        return value;
    }

    template <class T, class Element> __device__ auto input(Element element) const {
        auto value = cast<T>(value_of(element));
        if constexpr (is_same<T, Half>) // Widening alone loses the sign of a NaN.
            return ::copysign(cast<float>(value), value.bits >> 15 ? -1.0f : 1.0f);
        else
            return value;
    }
};

// `Result` and `Inputs` are the types of NumPy's loop; the operands may have others.
template <class Function, class Result, class... Inputs> struct Ufunc : Scalars {
    template <class Out, class... Elements>
    __device__ void operator()(Out &out, Elements... elements) const {
        out = cast<Out>(cast<Result>(Function()(input<Inputs>(elements)...)));
    }
};

struct CopyWhere {
    template <class T, class From>
    __device__ void operator()(Optional<T> &out, bool is_set, From value) const {
        out = {cast<T>(value), is_set};
    }
};

template <class Function, class First, class Second, class... Inputs> struct PairUfunc : Scalars {
    template <class A, class B, class... Elements>
    __device__ void operator()(A &first, B &second, Elements... elements) const {
        auto results = Function()(input<Inputs>(elements)...);
        first = cast<A>(cast<First>(results.first));
        second = cast<B>(cast<Second>(results.second));
    }
};

} // namespace gk
