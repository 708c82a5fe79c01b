import numpy as np
import pytest
import scipy.interpolate as si

import gpukern as gk

rng = np.random.default_rng(0)
KNOTS = np.cumsum(rng.uniform(0.5, 1, 9))
VALUES, ROWS = rng.normal(size=9), rng.normal(size=(2, 9, 3))
INSIDE = np.r_[KNOTS, (KNOTS[1:] + KNOTS[:-1]) / 2, rng.uniform(KNOTS[0], KNOTS[-1], 5)]
POINTS = np.r_[INSIDE, -0.5, KNOTS[-1] + 0.5].reshape(4, 6)
KINDS = ["linear", "nearest", "nearest-up", "previous", "next", "zero", "slinear", "cubic"]

LOOKUPS = {
    "interp": lambda t, y: np.interp(y, KNOTS, VALUES),
    "of the time": lambda t, y: np.interp(t, [0, 1, 1, 2], [0, 1, 3, 4]),
    "with ends": lambda t, y: np.interp(y, KNOTS, VALUES * 1j + 1, left=t, right=-2),
    "periodic": lambda t, y: np.interp(y, KNOTS, VALUES, period=2.5),
    "in the state": lambda t, y: np.interp(KNOTS - t, KNOTS + y[0, 0], y.ravel()[:9]),
    "one entry": lambda t, y: np.interp(y, [2.0], [3.0], left=0),
    "searchsorted": lambda t, y: [np.searchsorted(KNOTS, y, side) for side in ("left", "right")],
    "digitize": lambda t, y: VALUES[np.digitize(y, KNOTS[1:])],
}
SPLINES = {
    "cubic": si.CubicSpline(KNOTS, VALUES),
    "complex": si.CubicSpline(KNOTS, VALUES + 1j, extrapolate=False),
    "periodic": si.CubicSpline(KNOTS, np.r_[VALUES[:-1], VALUES[0]], bc_type="periodic"),
    "of rows": si.CubicSpline(KNOTS, ROWS, axis=1),
    "pchip": si.PchipInterpolator(KNOTS, VALUES),
    "akima": si.Akima1DInterpolator(KNOTS, VALUES),
    "steps": si.PPoly(VALUES[None, 1:], KNOTS),
    "b-spline": si.make_interp_spline(KNOTS, ROWS, k=2, axis=1),
    "extrapolating": si.UnivariateSpline(KNOTS, VALUES, s=0.5),
    "zeros": si.InterpolatedUnivariateSpline(KNOTS, VALUES, ext="zeros"),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_lookups_are_numpys(assert_traces, name):
    assert_traces(LOOKUPS[name], POINTS, times=[-1.0, 0.3, 1.0, 2.0, 3.0])


def test_nan_is_interpolated_as_nan(assert_traces):
    y = np.array([np.nan, np.inf, 2.0])
    assert_traces(LOOKUPS["interp"], y, may_be_nan=True)
    assert_traces(lambda t, y: SPLINES["steps"](y), y, may_be_nan=True)


@pytest.mark.parametrize("name", SPLINES)
def test_splines_and_their_derivatives_are_scipys(assert_traces, name):
    spline, may_be_nan = SPLINES[name], name in ("complex", "akima")
    assert_traces(lambda t, y: spline(t), POINTS, times=[2.0])
    for function in (lambda t, y: spline(y), lambda t, y: spline(y, 1) + spline.derivative()(y)):
        assert_traces(function, POINTS, may_be_nan=may_be_nan)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fill", [np.nan, "extrapolate", (1, [2, 3, 4])])
def test_interp1d_fills_as_it_was_told(assert_traces, kind, fill):
    table = si.interp1d(KNOTS, ROWS, kind, axis=1, bounds_error=False, fill_value=fill)
    assert_traces(lambda t, y: table(y), POINTS, may_be_nan=not isinstance(fill, tuple))
    assert_traces(lambda t, y: table(t), POINTS, times=[2.0])


@pytest.mark.parametrize(
    "table",
    [
        si.interp1d(KNOTS, VALUES),
        si.interp1d(KNOTS, VALUES, "cubic"),
        si.UnivariateSpline(KNOTS, VALUES, ext="raise"),
    ],
)
def test_what_would_raise_out_of_range_spoils_the_whole_result(assert_traces, traced, table):
    def hiding(t, y):
        return np.where(table(t) > 0, y, -y) if t < 100 else y

    assert_traces(hiding, INSIDE, times=[*KNOTS, 200.0])
    for t in (KNOTS[0] - 1e-9, KNOTS[-1] + 1e-9):
        assert np.isnan(traced(hiding, INSIDE)(t, INSIDE)).all()


@pytest.mark.parametrize("fill", [None, 5.0])
def test_grids_are_interpolated_linearly(assert_traces, fill):
    grid = si.RegularGridInterpolator(([0, 1], KNOTS), ROWS, bounds_error=False, fill_value=fill)
    assert_traces(lambda t, y: grid((t, y)), POINTS, times=[0.3, 1.5])
    assert_traces(lambda t, y: grid([t, y[1, 1]]), POINTS)


def test_splev_and_polynomials_are_traced(assert_traces):
    tck, old = si.splrep(KNOTS, VALUES), np.poly1d([1, 2, 3])
    new = np.polynomial.Polynomial.fit(KNOTS, VALUES, 3)
    assert_traces(lambda t, y: si.splev(y, tck, ext=3) + old(y) + old.deriv()(t) + new(y), POINTS)


@pytest.mark.parametrize("span", [(0, 2), (2, 0)])
def test_an_earlier_solution_is_a_function_of_the_time(assert_traces, traced, span):
    earlier = gk.ode.solve_ivp(lambda t, y: -t * y, span, [1.0, 2.0], dense_output=True)
    at = earlier.sol
    assert_traces(lambda t, y: at(t)[:, None] * at(y), earlier.t, times=[0.0, 0.77, 2.0])
    assert np.isnan(traced(lambda t, y: at(t), INSIDE)(2.001, INSIDE)).all()
