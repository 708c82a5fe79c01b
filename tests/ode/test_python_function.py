"""What a right-hand side in Python costs, and the mistakes that people make in passing one."""

from pathlib import Path

import numpy as np
import pytest
import scipy.integrate

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def test_it_is_called_at_scipys_times_with_scipys_states():
    def calls_by(solve):
        calls = []

        def fun(t, y):
            calls.append([t, *np.asarray(y)])
            return np.cos(20 * t) * y

        solve(fun, (0, 1), [1.0, 2.0], rtol=1e-6)
        return calls

    np.testing.assert_allclose(
        calls_by(gk.ode.solve_ivp), calls_by(scipy.integrate.solve_ivp), 1e-7, equal_nan=False
    )


def test_the_host_waits_for_attempts_and_not_for_stages():
    with gk.profile() as profile:
        solution = gk.ode.solve_ivp(lambda t, y: -y, (0, 1), gk.ones(2), max_step=0.05)
    (downloads,) = (row.calls for row in profile.rows if row.kind == "download")
    assert downloads <= 2 * len(solution.steps) + 3
    assert "gk.ode" in [row.name for row in profile.rows]  # so its spills are not the user's


@pytest.mark.parametrize("name", ["models/chain.cu", Path("models/chain.cu")])
def test_a_files_name_is_no_source(name):
    with pytest.raises(TypeError, match=r"pass Path\('models/chain.cu'\).read_text\(\)"):
        gk.ode.solve_ivp(name, (0, 1), [1.0])


def test_a_kernel_is_no_right_hand_side():
    kernel = gk.Module("__global__ void slope() {}")["slope"]
    with pytest.raises(TypeError, match="Launch slope from a Python function"):
        gk.ode.step(kernel, 0, [1.0], 0.1)


def test_a_matrix_must_be_flattened():
    with pytest.raises(ValueError, match=r"^y must have .* not \(2, 2\); flatten it"):
        gk.ode.step(lambda t, y: y, 0, np.eye(2), 0.1)
