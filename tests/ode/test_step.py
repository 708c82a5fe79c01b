"""gk.ode.step in a loop of the user's own."""

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain, chain_start, component
from scipy import integrate

import gpukern as gk
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("size", [1000, 1500, None])
@pytest.mark.parametrize("index", ["i + 1", "(i + 1) % y.size()"])
def test_later_steps_are_scipys_and_do_not_wait(device, size, index):
    source, y0 = CHAIN.replace("i + 1", index), chain_start(size or beyond_registers(device))
    reference = integrate.RK45(
        lambda t, y: chain(t, y, 1), 0, y0, 1, max_step=0.01, first_step=0.01
    )
    y, _ = gk.ode.step(source, 0, gk.asarray(y0), 0.01, args=(1,))
    with gk.profile() as profile:
        y, error = gk.ode.step(source, 0.01, y, 0.01, args=(1,))
    assert not {row.kind for row in profile.rows} & {"download", "upload", "compile"}
    reference.step()
    reference.step()
    assert_allclose(y, reference.y, rtol=1e-13)
    assert_allclose(error, -reference._estimate_error(reference.K, 0.01), rtol=0, atol=1e-16)


def test_new_arguments_parameters_and_headers_are_seen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y, plain = gk.zeros(1), component("k * %(A)s / 2", ", double k")
    for k, a, expected in [(1, 1.0, 0.5), (4, 1.0, 2), (4, 3, 6)]:
        assert gk.ode.step(plain, 0, y, 1, args=(k,), params={"A": a})[0].item() == pytest.approx(
            expected
        )
    for rate in (1, 1, 2):
        (tmp_path / "rate.h").write_text(f"#define RATE {rate}\n")
        source = '#include "rate.h"\n' + component("RATE")
        assert gk.ode.step(source, 0, y, 1)[0].item() == pytest.approx(rate)


def test_a_bad_index_raises_at_first_and_later_gives_nan():
    source, y = component("y[i + k]", ", int k"), gk.ones(3)
    with pytest.raises(IndexError, match=r"read y\[3\]"):
        gk.ode.step(source, 0, y, 0.1, args=(1,))
    gk.ode.step(source, 0, y, 0.1, args=(0,))
    assert np.isnan(gk.error_norm(gk.ode.step(source, 0, y, 0.1, args=(1,))[1], y))
