"""Solution.plot and Solution.plot_errors. Each figure is also rendered."""

import dataclasses

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from ode.problems import CHAIN, CONSTANT, PAIR, VAN_DER_POL, WALL, chain_start

import gpukern as gk


@pytest.fixture(autouse=True)
def figures():
    pyplot.switch_backend("agg")
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).draw_without_rendering()
    pyplot.close("all")


def lines(ax):
    return {line.get_label(): np.array(line.get_data()) for line in ax.lines}


def oscillator(y0=(2.0, 0), span=(0, 9), **options):
    return gk.ode.solve_ivp(PAIR, span, y0, args=(VAN_DER_POL, 3.0), **options)


def test_a_small_system_is_a_line_for_each_component(device):
    sol = oscillator(gk.asarray([2.0, 0]))
    drawn = lines(sol.plot())
    assert list(drawn) == ["y[0]", "y[1]"]
    assert_array_equal(drawn["y[1]"], [sol.t, sol.y.get()[1]])


def test_dense_output_smooths_the_lines(device):
    sol, ax = oscillator(dense_output=True), Figure().subplots()
    assert sol.plot(-1, ax=ax) is ax
    t, y = lines(ax)["y[1]"]
    assert len(t) >= 500 > len(sol.t)
    assert_array_equal(y, sol.sol(t)[1])
    assert not pyplot.get_fignums()


def test_events_are_marked(device):
    sol = dataclasses.replace(oscillator(), t_events=[np.array([]), np.array([4.5])])
    assert_array_equal(lines(sol.plot())["event 1"][0], [4.5, 4.5])


def test_a_large_complex_system_is_an_image_or_chosen_lines(device):
    sol = gk.ode.solve_ivp(CHAIN, (0, 0.5), chain_start(1000), args=(1.0,))
    assert_array_equal(sol.plot().collections[0].get_array(), abs(sol.y))
    drawn = lines(sol.plot([3, 999]))
    assert_array_equal(drawn["Re y[3]"][1], sol.y[3].real)
    assert_array_equal(drawn["Im y[999]"][1], sol.y[999].imag)
    last = dataclasses.replace(sol, t=sol.t[-1:], y=sol.y[:, -1:])
    assert_array_equal(lines(last.plot())["Re y"], [np.arange(1000), sol.y[:, -1].real])


def test_an_image_has_each_bins_outlier(device):
    y = np.random.default_rng(0).random((2500, 3))
    sol = dataclasses.replace(oscillator(), t=np.array([0.0, -1, -3]), y=gk.asarray(y))
    bins = np.split(y, range(3, 2500, 3))
    outliers = [x[abs(x - x.mean(axis=0)).argmax(axis=0), range(3)] for x in bins]
    assert_array_equal(sol.plot().collections[0].get_array(), outliers)


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_errors_show_every_attempt_and_the_global_estimate(device, place):
    sol = oscillator(place([2.0, 0]), global_error=True)
    sizes, local, estimate = map(lines, sol.plot_errors())
    steps = sol.steps
    for which, name in [(steps.accepted, "accepted"), (~steps.accepted, "rejected")]:
        assert which.any()
        assert_array_equal(sizes[f"{sum(which)} {name}"], [steps.t[which], steps.h[which]])
        assert_array_equal(local[f"{sum(which)} {name}"], [steps.t[which], steps.error[which]])
    assert_allclose(*estimate.values(), [sol.t, abs(np.asarray(sol.global_error)).max(axis=0)])


def test_attempts_that_are_not_finite_are_marked(device):
    sol = gk.ode.solve_ivp(PAIR, (0, 5), [1.0, 1], args=(WALL, 2.0))
    marks = lines(sol.plot_errors()[1])["not finite"]
    assert_array_equal(marks[0], sol.steps.t[~np.isfinite(sol.steps.error)])


@pytest.mark.parametrize("span", [(0, 0), (0, -1)])
def test_no_steps_and_no_error_still_draw(device, span):
    sol = gk.ode.solve_ivp(PAIR, span, [1.0, 1], args=(CONSTANT, 0.0), global_error=True)
    assert_array_equal(lines(sol.plot())["y[0]"][1], np.ones(len(sol.t)))
    assert [ax.get_yscale() for ax in sol.plot_errors()[1:]] == ["linear", "linear"]


def test_bad_requests_leave_no_figure(device):
    sol = oscillator()
    with pytest.raises(IndexError, match="no component 2 in a system of 2"):
        sol.plot([0, 2])
    with pytest.raises(ValueError, match="components is empty"):
        sol.plot([])
    with pytest.raises(ValueError, match="no times"):
        oscillator(t_eval=[]).plot()
    with pytest.raises(ValueError, match="need 2 axes, not 3"):
        sol.plot_errors(axes=Figure().subplots(3))
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
@pytest.mark.parametrize("t_eval", [[0, 1], [1]], ids=["image", "state"])
@pytest.mark.slow
def test_a_narrow_peak_and_dip_stay_visible(device, place, t_eval):
    y0 = np.ones(2999)
    y0[[1234, 2998]] = 0.25, 7
    sol = gk.ode.solve_ivp(lambda t, y: 0 * y, (0, 1), place(y0), t_eval=t_eval, trace=False)
    ax = sol.plot(ax=Figure().subplots())
    drawn = ax.collections[0].get_array() if ax.collections else ax.lines[0].get_ydata()
    assert (len(drawn), drawn.min(), drawn.max()) == (1000, 0.25, 7)
