"""What only the device's code can get wrong. Each test is one compile."""

from trace.emitted import model_of, slope

import numpy as np
import scipy.interpolate
import scipy.sparse as sp
from scipy import special

from gpukern._trace import Variable, trace


def on_device(function, t, y):
    (root,) = trace(function, [Variable((), float, True), Variable(y.shape, y.dtype)]).roots
    return slope(*model_of(root), t, y)


def test_special_functions_are_scipys_at_poles_and_infinities():
    points = [-np.inf, -30.5, -3, -0.7, -0.0, 0.0, 1e-8, 0.4, 1, 1.9, 11.5, 150, np.inf, np.nan]
    points += [1e-60, 3e-9]
    names = "erf erfc erfcx erfinv erfcinv ndtr ndtri gamma gammaln psi j0 j1 y0 y1 i0 i1"
    functions = [getattr(special, name) for name in names.split()]
    functions += [lambda x: special.jv(-3, x), lambda x: special.jv(4, x)]
    functions += [lambda x: special.yn(-3, x), lambda x: special.yv(2, x)]

    def each(t, y):
        rows = y.reshape(len(functions), -1)
        return np.concatenate([function(x) for function, x in zip(functions, rows, strict=True)])

    y = np.tile(points, len(functions))
    np.testing.assert_allclose(on_device(each, 0.0, y), each(0.0, y), 1e-10)


def test_tables_and_sparse_matrices_of_other_dtypes_are_read():
    rng = np.random.default_rng(0)
    counts = sp.coo_array(rng.integers(-1, 2, (14, 14)))
    knots = np.linspace(-4, 4, 11)
    spline = scipy.interpolate.CubicSpline(knots, rng.normal(size=(11, 14)))

    def function(t, y):
        operator = counts + 1j * t * sp.diags(np.interp(y.real, knots / 4, knots**3))
        return operator.conj().T @ np.fft.fft(y) + spline(t)

    y = rng.normal(size=14) + 1j * rng.normal(size=14)
    np.testing.assert_allclose(
        on_device(function, 0.3, y), function(0.3, y), 1e-12, equal_nan=False
    )
