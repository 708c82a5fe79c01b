"""Right-hand sides and arguments that would give a wrong result get the right one, or an error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ode.problems import PAIR, SMOOTH, component, watching
from support import sweep

import gpukern as gk
from gpukern.ode import Each, solve_ensemble, solve_ivp


def test_a_time_that_would_be_rounded_is_refused_if_it_is_used(device):
    narrow = "__device__ %%(T)s rhs(int i, %%(T)s t, gk::State y) { return %s; }"
    with pytest.raises(TypeError, match=r"rhs's parameter `float t` would round the time"):
        solve_ivp(narrow % "sin(t)", (1e8, 1e8 + 10), np.float32([0]))
    sol = solve_ivp(narrow % "-y[i]", (1e8, 1e8 + 1), np.float32([1]))
    assert sol.y[0, -1] == pytest.approx(np.exp(-1), rel=1e-3)
    late = gk.ode.Event("__device__ double event(const float &t, gk::State y) { return t - 1e8; }")
    with pytest.raises(TypeError, match=r"event's parameter .* would round the time"):
        solve_ivp(component("1"), (0, 1), [0.0], events=late)


LATCHES = [
    "__device__ int on; __device__ int &latch() { return on; }",
    "__device__ __noinline__ int &latch() { static int on; return on; }",
    "__device__ int two[2], *on = two + 1; __device__ int &latch() { return *on; }",
]


@pytest.mark.parametrize("latch", LATCHES)
def test_a_solve_starts_with_the_variables_that_the_source_gives(device, latch):
    source = latch + component("y[0] > 0.5 && (latch() = 1), !latch()")
    ends = [solve_ivp(source, (0, 1), [0.0], max_step=0.01).y[0, -1] for _ in range(2)]
    assert ends[0] == ends[1] == pytest.approx(0.5, abs=0.02)
    with pytest.raises(TypeError, match="which all members would share"):
        solve_ensemble(source, (0, 1), np.zeros((2, 1)))


def test_a_step_starts_with_them_too(device):
    source = "__device__ int calls;" + component("++calls <= 7")
    steps = [gk.ode.step(source, 0, gk.zeros(1), 1)[0].item() for _ in range(3)]
    assert steps[0] == steps[1] == steps[2] > 0


def test_an_ensemble_may_read_a_variable_while_it_writes_to_its_own_row(device):
    source = "__device__ double rates[] = {1, 2};" + component(
        "*out = rates[k]", ", int k, double *out"
    )
    out = np.zeros((2, 1))
    ensemble = solve_ensemble(source, (0, 1), [0.0], args=(Each([1, 0]), Each(out)))
    np.testing.assert_allclose([ensemble.y[:, 0, 0], out[:, 0]], [[2, 1]] * 2, equal_nan=False)


@pytest.mark.parametrize(
    "body",
    [
        "gk::block_reduce(y[i], gk::plus)",
        "__shfl_down_sync(~0u, y[i], 1)",
        "__syncthreads(), 1",
        "y[threadIdx.x]",
        "[&] { __shared__ double s[2]; s[i] = y[i]; return s[1 - i]; }()",
    ],
)
def test_code_that_depends_on_the_threads_is_refused(device, body):
    with pytest.raises(TypeError, match="the solver chooses which threads"):
        solve_ivp(component(body), (0, 1), [1.0, 2])


def test_a_collective_in_an_event_is_refused_and_an_atomic_is_not(device):
    with pytest.raises(TypeError, match="the solver chooses which threads"):
        solve_ivp(component("1"), (0, 1), [1.0], events=watching("gk::warp_reduce(t, gk::plus)"))
    calls = np.zeros(1, np.int32)
    whole = """__device__ void rhs(double t, gk::State y, double *dy, int *calls) {
        *dy = 1, atomicAdd(calls, 1);
    }"""
    assert solve_ivp(whole, (0, 1), [0.0], args=(calls,)).nfev <= calls[0]


RAW = """__device__ %(T)s rhs(int i, double t, const %(T)s *y, int shift) {
    return t > 0.05 ? y[i + shift] : 0;
}"""
LATE = """__device__ void rhs(double t, const %(T)s *y, %(T)s *dy, int shift) {
    for (int i = 0; i < %(N)s; ++i) dy[i] = 1;
    if (t > 0.05) dy[shift > 0 ? %(N)s : -1] = 1;
}"""


@pytest.mark.parametrize(
    ("source", "shape"),
    sweep(
        [(RAW, 50), (RAW, 5000), (RAW, (3, 2100)), (LATE, 3)],
        [(RAW, 3000), (RAW, (3, 3)), (LATE, (3, 70))],
    ),
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
@pytest.mark.slow
def test_the_cpu_device_notices_an_overrun_of_the_state(source, shape):
    y0 = np.ones(shape, "f4" if shape == 3 else "f8")
    solve = solve_ensemble if y0.ndim == 2 else solve_ivp
    for shift in (1, -1):
        with gk.Device("cpu"), pytest.raises(gk.KernelFault, match=r"line 2|line 3"):
            solve(source, (0, 0.1), y0, args=(shift,))


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
@pytest.mark.parametrize("index", [2, -1])
def test_the_cpu_device_notices_an_overrun_of_a_members_row(place, index):
    source = component("p[0] == 10 && t > 0.5 ? p[k] : 0", ", const double *p, int k")
    with gk.Device("cpu"), pytest.raises(gk.KernelFault, match="a row of argument 'p'"):
        solve_ensemble(
            source, (0, 1), [0.0], args=(Each(place([[1.0, 2], [10, 20], [3, 4]])), index)
        )


MASKED = np.ma.array([0.5, 1.0], mask=[0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"y0": MASKED},
        {"y0": [np.ones(2), MASKED]},
        {"y0": [[1.0, np.ma.masked]]},
        {"t_eval": MASKED},
        {"t_span": MASKED},
        {"rtol": MASKED},
        {"atol": MASKED},
        {"args": (SMOOTH, Each(MASKED))},
        {"args": (SMOOTH, Each(list(MASKED)))},
        {"args": (SMOOTH, np.ma.masked)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_mask_is_refused(device, options):
    with pytest.raises(TypeError, match="mask"):
        solve_ensemble(
            PAIR, **{"t_span": (0, 1), "y0": np.ones((2, 2)), "args": (SMOOTH, 0)} | options
        )


WRITER = component("latest[0] = t, 1", ", double *latest")


@pytest.mark.parametrize("wrap", [np.asarray, gk.InOut, gk.Out])
def test_writes_to_a_numpy_argument_arrive(device, wrap):
    latest, reader = np.zeros((2, 2))[:, 0], watching("t - latest[0] - 9", ", const double *latest")
    solve_ivp(WRITER, (0, 3), [0.0], args=(wrap(latest),), events=reader, max_step=0.004)
    assert latest.tolist() == [3, 0]


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize(
    "make",
    [np.zeros, gk.zeros, lambda shape: gk.zeros((*shape, 2))[..., 0]],
    ids=["", "", "strided"],
)
def test_writes_to_a_members_row_arrive(device, make, threads):
    latest = make((3, 2))
    with ThreadPoolExecutor(threads or 1, initializer=device.__enter__) as pool:
        solve_ensemble(
            WRITER, (0, 3), [0.0], args=(Each(latest),), executor=pool if threads else None
        )
    assert np.asarray(latest).tolist() == [[3, 0]] * 3


def test_writes_that_cannot_arrive_are_refused(device):
    with pytest.raises(ValueError, match=r"wrote to the Each in args\[0\]"):
        solve_ensemble(WRITER, (0, 3), [0.0], args=(Each([[0.0], [0.0]]),))
    with pytest.raises(ValueError, match=r"wrote to args\[0\].*read-only"):
        solve_ivp(WRITER, (0, 3), [0.0], args=(np.broadcast_to(0.0, 1),))
    with ThreadPoolExecutor(1, initializer=device.__enter__) as pool:
        for shared in (np.zeros(1), gk.zeros(1)):
            with pytest.raises(ValueError, match=r"wrote to .* to an executor"):
                solve_ensemble(WRITER, (0, 3), np.zeros((2, 1)), args=(shared,), executor=pool)


def test_an_array_that_is_passed_twice_or_overlaps_gets_all_writes(device):
    source = component("a[0] = 1, b[1] = 2, 0", ", double *a, double *b")
    twice, overlapping = np.zeros(2), np.zeros(3)
    solve_ivp(source, (0, 1), [0.0], args=(twice, twice))
    solve_ivp(source, (0, 1), [0.0], args=(overlapping[1:], overlapping[1:]))
    assert (twice.tolist(), overlapping.tolist()) == ([1, 2], [0, 1, 2])


def test_each_component_is_evaluated_equally_often(device):
    calls = np.zeros(5, np.int32)
    sol = solve_ivp(
        component("atomicAdd(n + i, 1), 1", ", int *n"), (0, 1), np.ones(5), args=(calls,)
    )
    assert calls.tolist() == [sol.nfev] * 5


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_a_python_function_and_an_event_share_an_argument(device, place):
    def fun(t, y, shared):
        shared[0] = 0.5
        return 0 * y + 1

    shared, event = np.array([9.0, 0]), watching("a[1] = 7, y[0] - a[0]", ", double *a")
    sol = solve_ivp(fun, (0, 1), place([0.0]), args=(shared,), events=event, trace=False)
    assert (sol.t_events[0].tolist(), shared.tolist()) == ([pytest.approx(0.5)], [0.5, 7])


def test_an_upload_that_goes_stale_is_refused_and_one_that_is_written_outlasts_an_error(device):
    rate = np.ones(1)

    def through_closure(t, y, k):
        rate[0] = t
        return k * y

    with pytest.raises(ValueError, match=r"args\[0\] changed on the host"):
        solve_ivp(through_closure, (0, 2), gk.ones(1), args=(rate,), trace=False)

    def failing(t, y, k):
        k[0] = 5
        return y if t < 0.5 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        solve_ivp(failing, (0, 1), gk.ones(1), args=(rate,), trace=False)
    assert rate[0] == 5


def test_the_start_is_kept_even_if_the_function_writes_to_y0(device):
    y0 = gk.ones(1)

    def fun(t, y):
        y0[...] = y
        return -y

    sol = solve_ivp(fun, (0, 1), y0)
    assert float(sol.y[0, 0]) == 1


def test_an_ensemble_may_read_a_table_through_a_pointer_beside_library_calls(device):
    table = "__device__ double rates[] = {1, 2}; __device__ const double *first = rates;"
    source = table + component("*out = first[k] + pow(t, 1.5) * sin(0 * t)", ", int k, double *out")
    ensemble = solve_ensemble(source, (0, 1), [0.0], args=(Each([1, 0]), Each(np.zeros((2, 1)))))
    np.testing.assert_allclose(ensemble.y[:, 0, 0], [2, 1], equal_nan=False)
