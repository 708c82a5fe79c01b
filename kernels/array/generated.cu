// The frame around the expressions of gk.Elementwise, gk.Reduction and gk.Scan;
// gpukern/_array/_planner.py fills it in. Names that a user's could clash with start with gk_.
// clang-format off
#include "%(folder)s/generated.cuh"
#if %(folds)s
#include "%(folder)s/reduce_all.cuh"
#include "%(folder)s/reduce_axes.cuh"
#include "%(folder)s/scan.cuh"
#else
#include "%(folder)s/elementwise.cuh"
#endif
%(preamble)s
#line 1 "<parameters>"
%(generic_types)s

// Its members are the arguments that are no array's elements.
struct gk_Body {
    long long n;
#line 1 "<parameters>"
    %(members)s __device__ auto gk_evaluate(%(elements)s) const {
#if %(folds)s
        return (%(map)s);
#else
        %(operation)s
#endif
    }

    template <class... gk_Stored> __device__ auto operator()(gk_Stored &...gk_stored) const {
        return gk::call_with_elements(*this, &gk_Body::gk_evaluate, gk_stored...);
    }
};

#if %(folds)s
template <class gk_Value> __device__ auto gk_merge(gk_Value a, gk_Value b) {
    return (%(reduce)s);
}

using gk_Mapped = decltype(gk::result_of(&gk_Body::gk_evaluate));
using gk_Natural = decltype(gk_merge(*(gk_Mapped *)0, *(gk_Mapped *)0));
using gk_State = %(state)s;

struct gk_Merge {
    __device__ static gk_State merge(gk_State a, gk_State b) { return gk_State(gk_merge(a, b)); }
};

#if %(has_identity)s
struct gk_Fold : gk::UserFold<gk_State, gk_Merge> {
    __device__ static gk_State start() { return gk::saturated<gk_State>(%(identity)s); }
};
#else
using gk_Fold = gk::FoldWithoutIdentity<gk_State, gk_Merge>;
#endif
#else
using gk_State = int;
#endif

// The compiler tells us the types through this declaration.
#line 1 "<parameters>"
__global__ void gk_declaration(gk_State gk_state%(declarations)s) {}
