"""Ways of writing a model that a stand-in does not see by itself."""

import concurrent.futures
import math
import pickle
import sys
import types
from trace.surroundings import Y, assert_same, refusal_of, traced, value_of

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize

import gpukern as gk
from gpukern._trace._graph import separate

TIMES, STATES = (0.0, 1.0), (Y, -Y, Y[::-1])
LEVELS = [1.0, 2.0]


def is_late(t):
    return t > 0.5


def largest_decays(t, y):
    a, b, c = y
    top = max(a, b, c)
    return [-x if x is top else 0 for x in (a, b, c)]


def matched(t, y):
    match is_late(t):
        case True:
            return y
    return -y


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: y if is_late(t) is True else -y,
        lambda t, y: y if any([t > 0.5, y[0] > 1]) is not False else -y,
        lambda t, y: y if math.isclose(t, 1) is True else -y,
        lambda t, y: y if np.allclose(y, Y) is True else -y,
        lambda t, y: y if (y[0] > 0).item() is True else -y,
        lambda t, y: y if (y[0] > 0) is True else -y,
        lambda t, y: [1.0 if is_late(float(x)) is True else 0.0 for x in [*y, t, 2 * t]],
        lambda t, y: np.vectorize(lambda x: 1.0 if x is True else 2.0, otypes=[float])(y > 0),
        largest_decays,
        matched,
    ],
)
def test_is_means_what_it_does_in_python(function):
    assert_same(function, TIMES, STATES)


def test_is_with_a_numpy_bool_is_refused():
    assert "`is`" in refusal_of(lambda t, y: y if (y[0] > 0) is np.True_ else -y).reason


def test_a_test_of_an_option_does_not_make_extremes_branch():
    def slope(t, y, clips=True):
        return [max(x, 0) if clips is True else x for x in y]

    assert not assert_same(slope, states=[np.linspace(-1, 1, 20)]).has_branches


def test_a_fused_function_is_not_told_that_one_array_is_two(device):
    x, fused = gk.ones(2), gk.fuse(lambda a, b: a if a is b else -a)
    with pytest.warns(gk.PerformanceWarning, match="`is`"):
        assert fused(x, x) is x


@pytest.mark.parametrize("whole", [round, int, math.floor, math.ceil])
def test_rounding_holds_numbers_beyond_64_bits(whole):
    assert_same(lambda t, y: [1e-25 * whole(1e25 * x) + whole(x) / 3 for x in y], states=STATES)


def test_rounding_to_zero_gives_a_positive_zero():
    assert_same(lambda t, y: y * math.copysign(1, int(-t)))


def test_a_comparison_is_an_index_of_a_list():
    assert_same(lambda t, y: y * LEVELS[t > 0.5], TIMES)


@pytest.mark.parametrize(
    "is_bad",
    [
        lambda y: np.isnan(y).any(),
        lambda y: not np.all(np.isfinite(y)),
        lambda y: (~np.isfinite(y)).any(),
        lambda y: math.isnan(y[1]) or math.isinf(y[1]),
    ],
)
def test_a_guard_against_nan_is_traced(is_bad):
    def slope(t, y):
        if is_bad(y):
            raise ValueError("diverged")
        return -y

    assert np.isnan(value_of(assert_same(slope), 0.0, np.array([1, np.nan, 1]))).all()


@pytest.mark.parametrize(
    "is_bad", [lambda y: np.isfinite(y).any(), lambda y: not np.isnan(y).all(), np.any]
)
def test_a_guard_that_finite_values_trip_is_refused(is_bad):
    def slope(t, y):
        if is_bad(y):
            raise ValueError
        return -y

    assert "ValueError" in refusal_of(slope).reason


def test_inverting_a_comparison_of_the_time_raises(device):
    with pytest.raises(TypeError, match="write `not`"):
        gk.ode.solve_ivp(lambda t, y: y * ~(t > 1), (0, 2), [1.0])


def test_a_module_that_is_imported_anew_is_seen(monkeypatch):
    def slope(t, y):
        from model_settings import rate

        return rate * y

    monkeypatch.setitem(sys.modules, "model_settings", types.ModuleType("model_settings"))
    sys.modules["model_settings"].rate = 2.0
    result = traced(slope)
    assert result.is_current()
    monkeypatch.setitem(sys.modules, "model_settings", types.ModuleType("model_settings"))
    assert not result.is_current()


def test_the_results_of_solves_and_fits_are_parameters(device):
    ours = gk.ode.solve_ivp(lambda t, y: -y, (0, 1), Y, dense_output=True, trace=False)
    theirs = scipy.integrate.solve_ivp(lambda t, y: -y, (0, 1), Y)
    fit = scipy.optimize.OptimizeResult(x=np.array([2.0, 3.0]))

    def slope(t, y):
        looked_up = np.interp(t, ours.t, ours["y"][0]) + np.interp(t, theirs.t, theirs.y[1])
        return ours.sol(t) * ours.steps.h[0] + looked_up - fit.x[0] * y

    assert_same(slope)
    for read in lambda t, y: fit.x[0] * y, lambda t, y: fit["x"][0] * y:
        result = traced(read)
        assert result.is_current()
        fit.x = fit.x + 1
        assert not result.is_current()
    assert "fields" in refusal_of(lambda t, y: fit.pop("x")[0] * y).reason
    assert "x" in fit


@pytest.mark.slow
def test_a_solution_that_actions_made_jump_drives_a_model(device):
    dose = gk.ode.Event(lambda t, y: t - 1, action=lambda t, y: y + 5)
    options = {"events": dose, "dense_output": True, "rtol": 1e-8, "atol": 1e-10, "trace": False}
    level = gk.ode.solve_ivp(lambda t, y: -y, (0, 3), [1.0], **options).sol
    assert_same(lambda t, y: level(t) * y, times=np.linspace(0, 3, 61).tolist())

    area = gk.ode.solve_ivp(lambda t, y: level(t), (0, 3), [0.0], rtol=1e-6, trace=True)
    assert area.y[0, -1] == pytest.approx(6 - np.exp(-3) - 5 * np.exp(-2), rel=1e-7)
    with pytest.raises(ValueError, match="may jump"):
        gk.ode.solve_ivp(lambda t, y, lag: level(t - lag), (1, 3), [0.0], args=(gk.ode.Vary(0.5),))


@pytest.mark.parametrize("end", [1, -1])
def test_solutions_with_other_numbers_of_steps_share_their_code(device, end):
    def structure(steps):
        options = {"dense_output": True, "max_step": 1 / steps, "trace": False}
        past = gk.ode.solve_ivp(lambda t, y: -y, (0, end), Y, **options).sol
        result = assert_same(lambda t, y: past(t) * y, times=np.linspace(0, end, 7).tolist())
        return separate(result.roots)[0]

    assert structure(3) == structure(20)


def test_a_function_is_checked_though_its_graph_is_that_of_another(device):
    def by_name(t, y):
        return (-1.0 if type(y).__module__ == "numpy" else 1.0) * y

    expected, _ = gk.ode.step(lambda t, y: -1.0 * y, 0, Y, 0.1)
    with pytest.warns(gk.PerformanceWarning, match="a real call"):
        np.testing.assert_allclose(gk.ode.step(by_name, 0, Y, 0.1)[0], expected, rtol=1e-14)


def test_an_each_in_half_precision_is_not_traced(device):
    rates = gk.ode.Each(np.ones(2, np.float16))
    with pytest.raises(TypeError, match="float16"):
        gk.ode.solve_ensemble(lambda t, y, k: -k * y, (0, 1), Y, args=(rates,), trace=True)


def test_a_table_of_integers_is_looked_up():
    doses = np.array([[100, 0], [0, 5], [50, 1]])

    def slope(t, y):
        return y * doses[int(t), 0] + doses[(y > 0).astype(int), int(t) - 2]

    assert np.isnan(value_of(assert_same(slope, (0.5, 1.5, 2.5), STATES), 3.5, Y)).all()


def test_a_comparison_does_not_hide_the_end_of_a_schedule():
    levels = np.array([1.0, -1.0])
    result = assert_same(lambda t, y: [1 if levels[int(t)] > 0 else 0, 0, 0], (0.5, 1.5))
    assert np.isnan(value_of(result, 2.5, Y)).all()


def test_the_args_of_a_traced_function_need_not_pickle(device):
    class Pickling(concurrent.futures.ThreadPoolExecutor):
        def submit(self, *call):
            return super().submit(*pickle.loads(pickle.dumps(call)))

    args = (lambda t: 2.0, gk.ode.Each(np.ones(3)))
    with Pickling(1) as executor:
        ensemble = gk.ode.solve_ensemble(
            lambda t, y, force, unused: force(t), (0, 1), [0.0], args=args, executor=executor
        )
    np.testing.assert_allclose(ensemble.y, np.full((3, 1, 1), 2.0))
