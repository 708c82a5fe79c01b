import numpy as np
import pytest
from ode.problems import (
    BLOW_UP,
    CONSTANT,
    DRAIN,
    FENCED,
    METHODS,
    PAIR,
    RELAXATION,
    ROBERTSON,
    SMOOTH,
    VAN_DER_POL,
    WALL,
)
from ode.stiff_problems import robertson
from support import output_of

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def solve(which, a=0, t_span=(0, 1), y0=(1, 1), **options):
    return gk.ode.solve_ivp(PAIR, t_span, y0, args=(which, a), **options)


def test_a_nan_slope_at_the_start_names_its_component():
    sol = solve(WALL, -1)
    assert (sol.status, sol.success, sol.nfev, sol.t.tolist()) == (-1, False, 1, [0])
    assert "not finite at the start, in component 1" in sol.message


@pytest.mark.parametrize("method", METHODS)
def test_a_failed_solve_returns_what_it_has(method):
    sol = solve(WALL, 0.5, method=method, t_eval=[0.25, 0.4, 0.75], global_error=True)
    assert sol.status == -1
    assert "t = 0.49999999" in sol.message
    assert "not finite, first in component 1" in sol.message
    np.testing.assert_allclose(sol.y, [[1.25, 1.4]] * 2, rtol=1e-12)
    assert abs(sol.global_error).max() < 1e-12


def test_a_singularity():
    sol = solve(BLOW_UP, t_span=(0, 2), rtol=1e-8)
    assert (sol.status, sol.t[-1]) == (-1, pytest.approx(1, abs=1e-6))
    assert "singular there" in sol.message
    assert "worst component is 1" in sol.message


def test_overflow_is_no_success():
    sol = solve(CONSTANT, 1e307, (0, 100), (0, 1e307))
    assert sol.status == -1
    assert np.isfinite(sol.y).all()


def test_a_stage_outside_the_domain_only_shrinks_the_step():
    sol = solve(DRAIN, t_span=(0, 1.999), first_step=1.999, rtol=1e-8, atol=1e-12)
    assert np.isnan(sol.steps.error[0])
    assert (sol.status, sol.y[1, -1]) == (0, pytest.approx((1 - 1.999 / 2) ** 2, rel=1e-3))


@pytest.mark.parametrize("atol", [0, 1e-200, [np.inf, 0]])
def test_tiny_tolerances_with_components_at_zero(atol):
    sol = solve(CONSTANT, 2, y0=(0, 0), atol=atol)
    assert (sol.status, sol.y[0, -1], sol.y[1, -1]) == (0, 0, pytest.approx(2))


def test_the_right_hand_side_is_never_called_outside_the_span():
    for end in (0.1 + 1e-9, 0.3, 0.7):
        sol = solve(FENCED, end, (0.1, end), method="DOP853", t_eval=[end])
        assert sol.success
        assert sol.steps.accepted.all()


def test_empty_spans_and_empty_times():
    sol = solve(SMOOTH, t_span=(2, 2), y0=(3, 4), dense_output=True, global_error=True)
    assert (sol.status, sol.t.tolist(), sol.y.tolist(), len(sol.steps)) == (0, [2], [[3], [4]], 0)
    assert (sol.sol(2).tolist(), sol.global_error.tolist()) == ([3, 4], [[0], [0]])
    assert solve(SMOOTH, t_span=(2, 2), y0=(3, 4), t_eval=[2]).y.tolist() == [[3], [4]]
    sol = solve(SMOOTH, t_eval=[])
    assert (sol.status, sol.t.shape, sol.y.shape) == (0, (0,), (2, 0))


def test_a_last_time_that_is_off_by_rounding():
    sol = solve(CONSTANT, 1, (0, 0.3), t_eval=[0.1 * 3])
    assert (sol.t[0], sol.y[1, 0]) == (0.1 * 3, pytest.approx(1.3))


@pytest.mark.parametrize("method", METHODS)
def test_a_stiff_problem_is_called_stiff_promptly(method):
    sol = solve(RELAXATION, 1e7, (0, 100), method=method, t_eval=[100])
    assert (sol.status, len(sol.steps) < 11_000) == (-1, True)
    assert "looks stiff" in sol.message
    assert "worst component is 1" in sol.message


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tolerances", [(1e-2, 1e-4), (1e-3, 1e-6), (1e-6, 1e-6), (1e-8, 1e-14)])
def test_robertsons_problem_is_called_stiff(method, tolerances):
    """At loose tolerances an unstable step makes a concentration negative, which then blows up."""
    options = dict(zip(("rtol", "atol"), tolerances, strict=True), step_limit=5000, t_eval=[])
    sol = solve(ROBERTSON, 0, (0, 1e5), (1, 0), method=method, **options)
    assert (sol.status, len(sol.steps) < 5000) == (-1, True)
    assert "looks stiff" in sol.message
    assert 'method="auto"' in sol.message


@pytest.mark.parametrize("method", METHODS)
def test_a_decay_that_is_too_fast_for_the_smallest_step_is_called_stiff(method):
    assert "looks stiff" in solve(RELAXATION, 1e18, (1, 2), (1, 0), method=method).message


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rtol", [1e-2, 1e-5])
def test_other_failures_are_not_called_stiff(method, rtol):
    for sol in (
        solve(BLOW_UP, t_span=(0, 2), method=method, rtol=rtol),
        solve(WALL, 0.5, method=method, rtol=rtol),
    ):
        assert (sol.status, "stiff" in sol.message) == (-1, False)


def test_a_stiff_problem_that_can_finish_does():
    assert solve(RELAXATION, 1e4).y[0, -1] == pytest.approx(np.exp(-1))


@pytest.mark.parametrize("method", METHODS)
def test_a_long_problem_is_not_called_stiff(method):
    sol = solve(VAN_DER_POL, 0, (0, 1e9), method=method, rtol=1e-5, step_limit=1500)
    assert (sol.status, len(sol.steps)) == (-1, 1500)
    assert "step_limit was reached" in sol.message


def test_steps_that_cannot_advance_the_time():
    assert "step size fell" in solve(CONSTANT, t_span=(1, 2), max_step=1e-20).message


@pytest.mark.parametrize(
    "span", [(0, np.inf), (0, -np.inf), (np.finfo(float).max * (1 - 1e-12), np.inf)], ids=str
)
def test_an_endless_span_ends_before_it_overflows(span):
    sol = solve(CONSTANT, t_span=span)
    assert sol.status == -1
    assert len(sol.steps) < 320
    assert "the span is endless" in sol.message
    assert 1e299 < abs(sol.t[-1]) < np.inf
    assert (sol.y == 1).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rtol": np.nan}, ValueError, "rtol"),
        ({"atol": -1}, ValueError, "atol"),
        ({"atol": [1, 2, 3]}, ValueError, r"shape \(2,\)"),
        ({"rtol": "tight"}, TypeError, "rtol"),
        ({"t_span": (0, np.nan)}, ValueError, "end time is NaN"),
        ({"t_span": 1}, ValueError, "t_span"),
        ({"first_step": np.nan}, ValueError, "first_step is NaN"),
        ({"first_step": 2}, ValueError, "within the span"),
        ({"max_step": 0}, ValueError, "max_step"),
        ({"step_limit": 0}, ValueError, "step_limit"),
        ({"t_eval": [0.5, 0.2]}, ValueError, "sorted"),
        ({"t_eval": [1.1]}, ValueError, "leaves the span"),
        ({"t_eval": [np.nan]}, ValueError, "leaves the span"),
        ({"y0": [1, np.inf]}, ValueError, "component 1"),
        ({"y0": [[1, 1]]}, ValueError, r"shape \(N,\)"),
        ({"y0": [], "events": lambda t, y: t}, ValueError, "at least one component"),
        ({"y0": np.ones(2, "f2")}, TypeError, "float16"),
        ({"method": "Euler"}, ValueError, "must be one of RK23, .*Rodas5P"),
        ({"norm": "l1"}, ValueError, "None, 'rms' or 'max'"),
        ({"reach": 1}, TypeError, "gk::State"),
        ({"params": {"N": 3}}, ValueError, "come from y0"),
        ({"a": 1j}, TypeError, r"rhs: argument 'a' \(double\) takes a real number"),
        ({"a": gk.ode.Each([1])}, TypeError, "solve_ensemble"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        solve(SMOOTH, **options)


WHOLE = "__device__ void rhs(double t, const double *y, double *dy) { dy[0] = dy[1] = 0; %s; }"
COMPONENT = "__device__ %s rhs(int i, double t, gk::State y) {\n    return %s;\n}"


@pytest.mark.parametrize(
    ("fun", "error", "message"),
    [
        (COMPONENT % ("%(T)s", "oops"), gk.CompileError, r"<source>\(2\).*\n.*return oops;\n +\^"),
        (COMPONENT % ("gk::complex<double>", "{0, 1}"), TypeError, "make y0 complex"),
        (COMPONENT % ("double", "y[i - 1]"), IndexError, r"component 0, read y\[-1\].*wrap"),
        (COMPONENT % ("int", "1"), TypeError, "returns int, which cannot hold"),
        (COMPONENT % ("float", "1"), TypeError, "returns float, which cannot hold"),
        (WHOLE % "dy[2] = 1", IndexError, "component 2, but y0 has 2"),
        (WHOLE % "dy[1] = y[2]", IndexError, "component 2, but y0 has 2"),
        ("__device__ double f() { return 0; }", gk.CompileError, "defines one function"),
        ("__device__ void rhs(double t, const float *y, float *dy) {}", TypeError, "T is double"),
        ("__device__ double rhs(double t, gk::State y) { return 0; }", TypeError, "i, t, y"),
        (PAIR, TypeError, r"rhs takes 2 of args \(int which, double a\), but args has 0"),
        (lambda t, y: 1j * y.get(), TypeError, "make y0 complex"),
        (lambda t, y: [1, 2, 3], ValueError, r"shape \(3,\), not \(2,\)"),
        (lambda t, y: None, TypeError, "returned NoneType"),
        (lambda t, y: 1 / 0, ZeroDivisionError, "division"),
        (None, TypeError, "CUDA C or a function"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_bad_right_hand_sides(fun, error, message):
    with pytest.raises(error, match=message):
        gk.ode.solve_ivp(fun, (0, 1), [1.0, 1])


def test_a_component_that_is_never_set_is_noticed():
    assert "not finite at the start, in component 0" in solve(99).message


def test_ctrl_c_ends_a_long_solve_and_the_device_stays_usable(device):
    code = f"""
    import signal, time
    def solve(end):
        options = dict(t_eval=[], args=(0, 0), step_limit=10**9)
        return gk.ode.solve_ivp({PAIR!r}, (0, end), [1, 0], **options)
    solve(1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    start = time.monotonic()
    try:
        solve(1e8)
    except KeyboardInterrupt:
        print(solve(1).success, time.monotonic() - start < 5)
    """
    assert output_of(code, device) == "True True\n"


def test_a_stiff_problem_may_reach_a_terminal_event_in_a_generous_span():
    source = "__device__ double event(double t, gk::State y) { return y[0] - 0.5; }"
    sol = solve(RELAXATION, 6e4, (0, 1e4), events=gk.ode.Event(source, terminal=True), t_eval=[])
    assert (sol.status, len(sol.steps) > 11_000) == (1, True)


def test_the_global_error_after_a_last_step_of_one_ulp():
    sol = solve(CONSTANT, 1, (0, 0.9), max_step=0.1, first_step=0.1, global_error=True)
    assert sol.steps.h[-1] < 1e-15
    assert abs(sol["global_error"]).max() < 1e-14


def test_a_step_too_small_to_change_the_time():
    with pytest.raises(ValueError, match="too small to change t"):
        gk.ode.step(PAIR, 1e9, [0, 0], 1e-8, args=(CONSTANT, 1))


def test_macros_do_not_reach_the_solver():
    macros = "".join(f"#define {name} 2.0\n" for name in ("F", "h", "T", "job", "member"))
    sol = gk.ode.solve_ivp(macros + WHOLE % "dy[1] = F * h", (0, 1), [0, 0])
    assert sol.y[1, -1] == pytest.approx(4)


def test_an_ensemble_of_robertsons_problem_recommends_auto():
    tolerances = {"rtol": 1e-3, "atol": 1e-3, "step_limit": 20_000}
    members = gk.ode.solve_ensemble(robertson, (0, 1e5), [[1.0, 0, 0]] * 2, **tolerances)
    assert members.status.tolist() == [-1, -1]
    assert "stiff" in members.explain(1)
    assert 'method="auto"' in members.explain(1)
