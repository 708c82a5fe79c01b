"""Samples of our kernels assemble for cards that are not at hand; see also ode/test_build.py."""

import types

import pytest
from support import output_of, sweep

import gpukern as gk
from gpukern import _libraries
from gpukern.ode import _build, _system
from gpukern.ode._system import _survey

ASSEMBLING = """
import numpy as np
from gpukern._compile import Unit

compile, assembled = Unit.compile, []
def also_for_the_card(unit, capability, instance=None, **options):
    if instance:  # It is a kernel, and no survey.
        assembled.append(compile(unit, %r, instance, typed=False).cubin[:4])
    return compile(unit, capability, instance, **options)
Unit.compile = also_for_the_card

x = gk.arange(6000, dtype="f4").reshape(60, 100)
z = gk.exp(1j * x.T)
gk.max(x), gk.argmax(x), gk.error_norm(z, z, z), x.sum(axis=0), gk.cumsum(x), x.astype("f2")
decay = "__device__ float rhs(int i, double t, gk::State y) { return -y[i]; }"
half = gk.ode.Event("__device__ double event(double t, gk::State y) { return y[0] - 0.5; }")
gk.ode.solve_ivp(decay, (0, 1), np.ones(9, "f4"), t_eval=[0.5, 1], events=half)
half.action = "__device__ void action(double t, float *y) { y[0] = 1; }"
gk.ode.solve_ensemble(decay, (0, gk.ode.Each([1, 2])), np.ones((2, 3), "f4"), events=half)
print(len(assembled) >= 10, set(assembled) == {b"\\x7fELF"})
"""


def require(capability):
    if 10 * capability[0] + capability[1] not in _libraries.compiler().architectures:
        pytest.skip("NVRTC is older than the card")


@pytest.mark.parametrize("capability", sweep([(7, 5), (12, 0)], [(8, 6), (9, 0)]), ids=str)
@pytest.mark.slow
def test_our_kernels_assemble(capability):
    require(capability)
    assert output_of(ASSEMBLING % (capability,), gk.Device("cpu")) == "True True\n"


def problem_on(capability, source):
    with gk.Device("cpu"):
        y = gk.ones(1000)
    problem = _system.problem_for(_system.read_sources(source, y, None), y)
    return problem._replace(device=types.SimpleNamespace(compute_capability=capability))


@pytest.mark.parametrize("capability", [(7, 5), (12, 0)], ids=str)
@pytest.mark.parametrize(
    ("body", "loops"),
    [
        ("double s = 0; for (int j = 0; j < 1000; ++j) s += y[j]; return s;", True),
        ("return sinf(t) * y[i];", False),
    ],
    ids=["dense", "sine"],
)
def test_a_dense_right_hand_side_is_told_from_others_on_any_card(capability, body, loops):
    require(capability)
    source = f"__device__ double rhs(int i, double t, const double *y) {{ {body} }}"
    compiled = _survey.compile_calls(problem_on(capability, source), [])
    assert _survey.read(compiled, 1000, None).sums_in_loop == loops


def test_the_solver_refuses_a_card_that_lacks_its_barriers():
    problem = problem_on((6, 1), "")
    with pytest.raises(gk.DeviceError, match=r"needs compute capability 7\.0, and .* has 6\.1"):
        _build.build.__wrapped__(problem, None, None)
