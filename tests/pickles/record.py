"""Writes the pickle of the present format. Run it once, when gpukern._pickling.FORMAT is raised.

The files here stand for what users have stored, so none is ever rewritten. unversioned.pickle is
from before formats had numbers, and has the same solution, steps, tableau, event and Each.
"""

import os
import pickle
import tempfile
from pathlib import Path

import numpy as np

import gpukern as gk
from gpukern import _pickling

FALL = """__device__ void rhs(double t, const double *y, double *dy, double g) {
    dy[0] = y[1], dy[1] = -g;
}"""
GROUND = "__device__ double event(double t, gk::State y) { return y[0]; }"
BOUNCE = "__device__ void action(double t, double *y) { y[1] /= -2; }"
SHIFT = """#include "step.h"
__constant__ %(T)s offset;
__global__ void shift(%(T)s *x) { *x += offset + STEP * FACTOR; }"""
# A driver refuses PTX of a later version than its own.
SEVEN = """.version 7.0
.target sm_50
.address_size 64
.visible .entry seven(.param .u64 x) {
    .reg .b64 %address;
    ld.param.u64 %address, [x];
    st.u32 [%address], 7;
    ret;
}"""
CURSOR = """__device__ int numbers[2] = {10, 20}, *cursor = numbers;
template <class T> __device__ T calls;
template <class T> __global__ void next(T *x) { *x = *cursor++ + ++calls<T>; }"""


def modules() -> dict[str, gk.Module]:
    Path("step.h").write_text("#define STEP 10\n")
    source = gk.Module(SHIFT, {"T": np.float32}, options=["-DFACTOR=2"])
    source.variable("offset").fill(0.5)
    source.label = "mine"
    Path("k.ptx").write_text(SEVEN)
    cursor = gk.Module(CURSOR)
    cursor["next<int>"](gk.zeros(1, np.int32))
    return {"module": source, "cursor": cursor, "ptx": gk.Module.load("k.ptx")}


def solutions() -> dict[str, object]:
    ground = gk.ode.Event(GROUND, True, -1)
    options = {"args": (9.8,), "events": ground, "global_error": True, "dense_output": True}
    solution = gk.ode.solve_ivp(FALL, (0, 3), [4.9, 0], **options)
    gravity = gk.ode.Each([9.8, np.nan, 2])
    return {
        "solution": solution,
        "device solution": gk.ode.solve_ivp(FALL, (0, 3), gk.asarray([4.9, 0]), **options),
        "steps": solution.steps,
        "ensemble": gk.ode.solve_ensemble(FALL, (0, 1), [4.9, 0], args=(gravity,)),
        "tableau": gk.ode.Tableau(
            [[], [1]], [0.5, 0.5], [1, 0], order=2, error_order=1, name="Heun"
        ),
        "event": ground,
        "each": gk.ode.Each([1, 2]),
    }


def studies() -> dict[str, object]:
    """Since format 4."""

    def fall(t, y, g):
        return [y[1], -g]

    def energy(t, y, g):
        return g * y[0] + y[1] ** 2 / 2

    landing = gk.ode.Event(GROUND, action=BOUNCE)
    gravity, start = gk.ode.Each([[9.8, 0.2]]), [4.9, 0]
    varied = {"args": (gk.ode.Vary(9.8),), "observe": energy}
    ends = gk.ode.Each([0.5, 1])
    return {
        "landing": landing,
        "bounces": gk.ode.solve_ivp(
            FALL, (0, 2.2), start, "auto", dense_output=True, events=landing, args=(9.8,)
        ),
        "grid": gk.ode.solve_ensemble(
            FALL, (0, 2.2), start, args=(gravity,), events=landing, max_events=3
        ),
        "spans": gk.ode.solve_ensemble(FALL, (0, ends), start, args=(9.8,), global_error=True),
        "varied": gk.ode.solve_ivp(fall, (0, 1), start, t_eval=[1], **varied),
        "varied ensemble": gk.ode.solve_ensemble(fall, (0, 1), [start], **varied),
    }


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name(f"format-{_pickling.FORMAT}.pickle")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        array = gk.asarray(np.arange(6, dtype=np.complex64).reshape(2, 3))
        content = pickle.dumps({"array": array.T, **modules(), **solutions(), **studies()}, 4)
    with target.open("xb") as file:
        file.write(content)
