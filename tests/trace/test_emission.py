"""The CUDA C of a trace computes on the device what NumPy does. Each test is one compile."""

from trace.emitted import slope, traced_model
from trace.programs import SIZES, TOLERANCE, program

import numpy as np
import pytest
from scipy import interpolate, special
from support import EXHAUSTIVE, random_array

from gpukern._trace._emit import Kind

pytestmark = pytest.mark.usefixtures("device")


def emitted_as_numpy(f, points, tolerance=TOLERANCE):
    """Compares them at each (t, y), and returns the model."""
    model, constants = traced_model(f, points[0][1])
    for t, y in points:
        with np.errstate(all="ignore"):
            expected = np.asarray(f(t, y), y.dtype)
        found = slope(model, constants, t, y)
        np.testing.assert_allclose(found, expected, 0, tolerance, equal_nan=False, strict=True)
    return model


def points_for(size, dtype=float):
    return [(0.7, random_array(size, dtype))]


@pytest.mark.parametrize("seed", range(400 if EXHAUSTIVE else len(SIZES)))
def test_random_programs(seed):
    is_complex = (seed + seed // len(SIZES)) % 2 == 1  # Each size comes with both in turn.
    drawn = program(seed, 2 + seed % 11, SIZES[seed % len(SIZES)], is_complex)
    print(drawn)
    emitted_as_numpy(drawn.function(), drawn.points)


def test_long_functions_are_called_once_a_model_has_many():
    def f(t, y):
        for _ in range(110):
            y = np.sin(y)
        z = np.exp(y + 1j * t) ** (1j * y)
        more = np.arctan2(y, t) + abs(y) ** t + special.erf(y) + special.jv(2, y)
        return more + z.real + np.arcsinh(y) + np.logaddexp(y, t)

    text = emitted_as_numpy(f, points_for(3)).text
    assert text.count("= sin(") <= 100
    for name in ("sin", "exp", "power", "arctan2", "erf", "jv", "arcsinh", "logaddexp"):
        assert f"called<gk::ufunc_{name}>" in text


# Each radix is the first pass of some, and a later one of others. 7 has no butterfly of its own.
LENGTHS = [(2, 3, 5), (8, 9, 25), (64, 30), (360,), (7, 42)]
if EXHAUSTIVE:
    LENGTHS += [(n,) for n in (*range(1, 65), 210, 343, 625, 729, 1000, 1024, 2048)]


@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
@pytest.mark.slow
def test_fourier_transforms_of_rows(lengths):
    weights = np.linspace(1, 2, max(lengths))

    def f(t, y):
        parts = np.split(y, 3 * np.cumsum(lengths)[:-1])
        spectra = [np.fft.fft(x.reshape(3, -1)) * weights[: x.size // 3] for x in parts]
        return np.concatenate([np.fft.ifft(x).ravel() for x in spectra])

    model = emitted_as_numpy(f, points_for(3 * sum(lengths), complex), 1e-12)
    assert "fft<" in model.text or lengths == (1,)


def test_scans_of_one_level_and_of_three():
    def f(t, y):
        return np.cumsum(y) + np.cumsum(t * y.reshape(11, 201), axis=0).ravel()

    assert emitted_as_numpy(f, points_for(11 * 201)).text.count("sum_up_rows<") == 4


@pytest.mark.parametrize(("length", "pieces"), [(300, "3, 300"), (4100, "27, 512")])
def test_reductions_along_long_rows(length, pieces):
    def f(t, y):
        rows = y.reshape(3, length)
        # A zero in the padding would win each of the extremes, and spoil the product.
        folds = [(rows - 9).max(1), (rows + 9).min(1), rows.sum(1), (1 + rows / 100).prod(1)]
        return (rows + sum(k * x for k, x in enumerate(folds, 1))[:, None]).ravel()

    assert emitted_as_numpy(f, points_for(3 * length)).text.count(f", {pieces}>(team") == 4


def test_a_stencil_in_two_dimensions_reaches_one_row():
    def f(t, y):
        u = y.reshape(13, 17)
        du = np.zeros_like(u)
        du[1:-1, 1:-1] = u[2:, 1:-1] + 2 * u[:-2, 1:-1] + 3 * u[1:-1, 2:] + 4 * u[1:-1, :-2]
        return (du + t * np.roll(u, 1, axis=1) - u**3).ravel()

    model = emitted_as_numpy(f, points_for(13 * 17))
    assert (model.kind, model.reach) == (Kind.COMPONENT, 17)


@pytest.mark.parametrize("f", [special.gamma, interpolate.CubicSpline(range(50), range(50))])
def test_long_functions_of_a_small_array_are_not_spelled_out(f):
    model, _ = traced_model(lambda t, y: f(y), np.ones(12))
    assert model.kind is not Kind.WHOLE
