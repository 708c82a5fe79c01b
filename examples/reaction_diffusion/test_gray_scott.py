"""Run with `pytest --gpukern-sanitize`.

`gpukern_device` runs each test on every GPU and on the CPU device. There, every access is checked
against its array's bounds, and that option also finds races, such as a missing __syncthreads().
"""

import numpy as np
import pytest
from gray_scott import Rates, advance, reference, seeded

import gpukern as gk
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("gpukern_device")


def evolved(start, rates, dt, steps, **options):
    state = gk.asarray(start)
    advance(state, rates, dt, steps, **options)
    return state


@pytest.mark.parametrize("shape", [(8, 32), (9, 33), (19, 5), (1, 1)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_agrees_with_scipy_whether_or_not_tiles_fit_the_grid(shape, dtype):
    start = np.random.default_rng(0).random((2, *shape)).astype(dtype)
    state = evolved(start, Rates(), 0.01, 10)
    assert_allclose(state, reference(start, Rates(), 0.1), rtol=0, atol=1e-5)


def test_a_wave_decays_at_its_exact_rate():
    kx, ky = 2 * np.pi * 3 / 40, 2 * np.pi / 12
    wave = np.cos(kx * np.arange(40) + ky * np.arange(12)[:, None])
    rates, dt, steps = Rates(), 0.5, 10
    state = evolved([1 + wave / 2, 0 * wave], rates, dt, steps)  # without v, it is linear

    z = -dt * (rates.feed + rates.diffusion_u * (4 - 2 * np.cos(kx) - 2 * np.cos(ky)))
    assert_allclose(state[0], 1 + wave / 2 * (1 + z + z**2 / 2) ** steps, rtol=1e-13)


def test_halving_the_step_quarters_the_error():
    start = seeded(16, 16)
    exact = gk.asarray(reference(start, Rates(), 2))
    coarse, fine = (gk.max_error(evolved(start, Rates(), 2 / n, n), exact) for n in (10, 20))
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_a_closed_reactor_conserves_matter():
    start = seeded(20, 40)
    state = evolved(start, Rates(feed=0, kill=0), 1, 10)
    assert state.sum() == pytest.approx(start.sum(), rel=1e-13)


def test_no_cell_is_special():
    start = seeded(20, 40)
    moved = evolved(np.roll(start, (5, 11), (1, 2)), Rates(), 1, 10)
    assert_allclose(moved, gk.roll(evolved(start, Rates(), 1, 10), (5, 11), (1, 2)), rtol=0)


def test_an_unstable_step_is_refused():
    with pytest.raises(ValueError, match="unstable"):
        evolved(seeded(8, 8), Rates(), 2, 1)


@pytest.mark.gpu
def test_the_tile_does_not_change_a_large_pattern():
    start = seeded(1000, 1500)
    states = [evolved(start, Rates(), 1, 500, tile=tile) for tile in [(32, 8), (16, 16)]]
    assert_allclose(*states, rtol=0, atol=1e-12)
