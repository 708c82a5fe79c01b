"""One evaluation of a graph's CUDA C by a block, which compiles far sooner than a solver."""

import numpy as np

import gpukern as gk
from gpukern._compile import C_TYPES, KERNELS
from gpukern._trace import Variable, _emit, _graph, as_slope, trace

FRAME = """
namespace gk::ode {
using Number = %(T)s;
constexpr int size = %(N)s, reach = %(REACH)s;
}
%(INCLUDES)s
struct Team {
    static constexpr int most_threads = 64;
    __device__ int rank() { return threadIdx.x; }
    __device__ int count() { return most_threads; }
    __device__ void barrier() { __syncthreads(); }
    template <class T> __device__ T total(T x) {
        return gk::block_reduce(x, [](T a, T b) { return merge(a, b); });
    }
};
%(MODEL)s
__global__ void evaluate(double t, const %(T)s *state, %(T)s *dy, const %(T)s *direction,
                         unsigned char *memory, unsigned long long *misread %(PARAMETERS)s) {
    auto *cells = (const gk::ode::Cell *)state;
    auto y = gk::ode::StateAccess::whole(cells, misread);
    auto at = [&](int i) { return gk::ode::StateAccess::at(cells, misread, i, state[i], false); };
    auto v = [&](int j) { return direction[j]; };
    %(BODY)s
}"""
EACH = "for (int i = threadIdx.x; i < gk::ode::size; i += 64) dy[i] = rhs(i, t, at(i)"
BODIES = {
    _emit.Kind.WHOLE: "if (threadIdx.x == 0) rhs(t, y, dy {0});",
    _emit.Kind.COMPONENT: EACH + "{0});",
    _emit.Kind.PREPARED: "Team team; Shared shared; shared.memory = memory;"
    "prepare(team, t, y, shared {0});" + EACH + ", shared {0});",
}


def model_of(root):
    structure, constants = _graph.separate([root])
    return _emit.right_hand_side(structure), constants


def slope(model, constants, t, y, v=None):
    """It fails if the code reads beyond the reach that the model claims. `v` is for a product."""
    headers = ["math/elements.cuh", "ode/state.cuh", *model.headers]
    names = [*([] if v is None else ["v"]), *(x.name for x in model.parameters)]
    values = {
        "T": C_TYPES[y.dtype.name],
        "N": y.size,
        "REACH": -1 if model.reach is None else model.reach,
        "INCLUDES": "\n".join(f'#include "{KERNELS / name}"' for name in headers),
        "MODEL": model.text,
        "PARAMETERS": "".join(f", {x.declaration}" for x in model.parameters),
        "BODY": BODIES[model.kind].format("".join(f", {x}" for x in names)),
    }
    options = ["-arch=compute_90", "-w"] if gk.devices() == ["cpu"] else ["-w"]
    kernel = gk.Module(FRAME % values, options=options)["evaluate"]
    arguments = [x.value(constants, {}) for x in model.parameters]
    arguments = [gk.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
    memory = gk.empty(max(model.teamwork.bytes if model.teamwork else 0, 1), np.uint8)
    dy, misread = gk.full(y.size, np.nan, y.dtype), gk.zeros(1, np.uint64)
    direction = gk.asarray(y if v is None else v)
    kernel(t, gk.asarray(y), dy, direction, memory, misread, *arguments, grid=1, block=64)
    assert misread[0] == 0
    return dy.get()


def traced_model(f, y0):
    arguments = [Variable((), float, is_python=True), Variable(y0.shape, y0.dtype)]
    return model_of(as_slope(trace(f, arguments).roots[0], y0.shape, y0.dtype))
