"""A step must not damp what is far below the tolerances and should grow."""

import numpy as np
import pytest
from ode.problems import beyond_registers
from ode.stiff_problems import IMPLICIT, assert_close, robertson
from scipy import integrate, linalg, optimize, special
from support import sanitized, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

RATES = gk.ode.Each(np.geomspace(3, 1e5, 40))
STIFF = [*IMPLICIT, "BDF"]


def outbreak(t, y, rate):
    healthy, exposed, ill = y[:3]
    infections = rate * healthy * ill
    return [-infections, infections - rate / 2 * exposed, rate * (exposed / 2 - ill / 5)]


def spared():
    """The share that an outbreak from a tiny seed never reaches."""
    return optimize.brentq(lambda share: share - np.exp(5 * (share - 1)), 0, 0.5)


def test_an_outbreak_starts_from_any_seed_but_none():
    for seed, healthy in [(1e-7, spared()), (1e-10, spared()), (0, 1)]:
        ends = gk.ode.solve_ensemble(outbreak, (0, 100), [1, 0, seed], "Rodas5P", args=(RATES,))
        assert ends.success
        assert_close(ends.y[:, 0, -1], np.full(40, healthy), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["BDF"], ["Rodas5P", "Radau"]))
def test_a_slow_reaction_seeds_a_fast_one(method):
    def slope(t, y, rate):
        made = y[0] * (1e-12 + rate * y[1])
        return [-made, made]

    ends = gk.ode.solve_ensemble(slope, (0, 100), [1, 0], method, args=(RATES,))
    assert ends.success
    assert_close(ends.y[:, 1, -1], np.ones(40), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("sign", sweep([1], [-1]))
@pytest.mark.parametrize(("size", "members"), sweep([(40, ())], [(16, (2,))]))
def test_a_seed_in_a_dense_system(size, members, sign):
    """A block's LU takes the larger one, and a thread's the smaller. Time may run backward."""
    mixing = 1e-3 * (np.full((size, size), 1 / size) - np.eye(size))

    def slope(t, y):
        return sign * (100 * y[0] * (1 - y[0]) * np.eye(size)[0] + mixing @ y)

    start = np.full((*members, size), 1e-14)
    solve = gk.ode.solve_ensemble if members else gk.ode.solve_ivp
    with sanitized():
        sol = solve(slope, (0, 10 * sign), start, "Rodas5P")
    assert sol.success
    assert_close(sol.y[..., 0, -1], np.ones(members), atol=1e-3)


@pytest.mark.slow
def test_a_stable_activator_costs_few_steps():
    def slope(t, y, rate):
        return [rate * (y[0] - 3 * y[1]), rate * (2 * y[0] - 3 * y[1]), -1e-3 * y[2]]

    ends = gk.ode.solve_ensemble(slope, (0, 100), [1e-10, 0, 1], "Rodas5P", args=(RATES,))
    assert ends.nlu.max() < 100
    assert_close(ends.y[:, :, -1], np.tile([0, 0, np.exp(-0.1)], (40, 1)), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["BDF"], IMPLICIT))
def test_stiff_damped_springs_cost_few_steps(method):
    """Their speeds far exceed their positions, which makes a fit of one mode look good."""
    stiffness = 1e6 * np.array([[2.0, -1], [-1, 1]])

    def slope(t, y):
        return np.concatenate([y[2:], np.sin(t) * np.eye(2)[0] - stiffness @ y[:2] - 100 * y[2:]])

    sol = gk.ode.solve_ivp(slope, (0, 10), np.zeros(4), method)
    assert len(sol.steps.t) < 100
    assert_close(sol.y[:2, -1], np.linalg.solve(stiffness, [np.sin(10), 0]), atol=5e-8)


def ring(u):
    return np.roll(u, 1) - 2 * u + np.roll(u, -1)


def end_of(slope, end, start, method, **options):
    sol = gk.ode.solve_ivp(slope, (0, end), start, method, **options)
    assert sol.success, sol.message
    return sol.y[:, -1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")  # in a rejected attempt
@pytest.mark.parametrize("trace", sweep([False], [True]))
@pytest.mark.parametrize("method", sweep(["BDF"], IMPLICIT))
def test_a_seed_beside_other_kinetics_emerges_on_time(method, trace):
    """Robertson's radical is small too, and far larger than the seed."""

    def slope(t, y):
        return [*robertson(t, y), y[3] * (1 - y[3])]

    sol = gk.ode.solve_ivp(
        slope, (0, 100), [1, 0, 0, 1e-20], method, [20 * np.log(10), 100], trace=trace
    )
    assert_close(sol.y[3], [0.5, 1], atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["RKC2"], STIFF))
@pytest.mark.parametrize("dtype", sweep([float], [np.float32]))
def test_a_seed_in_a_field_beside_one_that_moves(method, dtype):
    def slope(t, y):
        u, v = y.reshape(2, -1)
        return np.concatenate([20 * ring(u) + u * (1 - u), 20 * ring(v) - v / 100])

    seeds = 1e-14 * np.random.default_rng(1).random(150)
    start = np.concatenate([seeds, np.ones(150)]).astype(dtype)
    expected = integrate.solve_ivp(slope, (0, 35), start, rtol=1e-6, atol=1e-22).y[:, -1]
    assert expected[:150].min() > 0.8
    assert_close(end_of(slope, 35, start, method), expected, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep([], STIFF))
def test_a_laser_starts_from_noise(method):
    def slope(t, y):
        return [(1 + 10j) * y[0] - abs(y[0]) ** 2 * y[0], -y[1] / 100]

    field = end_of(slope, 24, [1e-10j, 1], method)[0]
    assert_close(abs(field) ** 2, special.expit(2 * (24 + np.log(1e-10))), atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep([], STIFF))
def test_a_real_oscillation_grows_and_a_damped_one_costs_little(method):
    def slope(t, y, gain, stiffness):
        return [y[1], gain * y[1] - stiffness * y[0], -y[2] / 100]

    expected = linalg.expm(100 * np.array([[0, 1], [-1, 0.4]])) @ [1e-10, 0]
    found = end_of(slope, 100, [1e-10, 0, 1], method, args=(0.4, 1.0))[:2]
    assert_close(found, expected, atol=0.2 * np.hypot(*expected))
    sol = gk.ode.solve_ivp(slope, (0, 100), [1e-14, 0, 1], method, args=(-10.0, 1e8))
    assert sol.success
    assert len(sol.steps.t) < {"Rodas5P": 20, "Radau": 150, "BDF": 400}[method]  # in 10^5 periods


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.parametrize("kind", sweep([], ["constraint", "diagonal", "elements"]))
def test_a_seed_with_a_mass(kind, method):
    def growth(u):
        return 100 * u * (1 - u)

    elements = np.array([[2.0, 1], [1, 2]])
    slope, mass, start, expected = {
        "constraint": (lambda t, y: [y[1], y[1] - growth(y[0])], [1, 0], [1e-12, 0], [1, 0]),
        "diagonal": (lambda t, y: [1e-5 * growth(y[0]), -y[1]], [1e-5, 1], [1e-12, 1], [1, 0]),
        "elements": (lambda t, y: elements @ growth(y), elements, [1e-12, 1e-14], [1, 1]),
    }[kind]
    assert_close(end_of(slope, 20, start, method, mass=mass), expected, atol=1e-3)


def bistable(t, y, rate):
    return [rate * y[0] * (y[0] - 0.5) * (1 - y[0]), -y[1] / 10]


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau", "BDF"]))
def test_a_start_just_off_an_unstable_state(method):
    for offset, expected in [(1e-8, 1), (-1e-8, 0), (0, 0.5)]:
        start = [0.5 + offset, 1]
        ends = gk.ode.solve_ensemble(bistable, (0, 100), start, method, args=(RATES,))
        assert ends.success
        assert_close(ends.y[:, 0, -1], np.full(40, expected), atol=1e-3)


def leaving(rest):
    def away(t, y, *args):
        return np.sum((y[: rest.size] / rest - 1) ** 2) - 1e-4

    away.terminal = True
    return away


def onset_of(slope, start, away, *args):
    tight = {"args": args, "events": away, "rtol": 1e-12, "atol": 1e-15, "max_step": 0.2}
    return integrate.solve_ivp(slope, (0, 1e3), start, "LSODA", **tight).t[-1]


def brusselator(y):
    return [1 + y[0] ** 2 * y[1] - 3.4 * y[0], 2.4 * y[0] - y[0] ** 2 * y[1]]


def repressilator(y):
    return np.concatenate([10 / (1 + np.roll(y[3:], 1) ** 2) - y[:3], y[:3] - y[3:]])


def lorenz(y):
    return [10 * (y[1] - y[0]), y[0] * (38.5 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


# Each has a pair of eigenvalues with a positive real part there.
FOCI = {brusselator: [1, 2.4], repressilator: [2.0] * 6, lorenz: [10, 10, 37.5]}


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau", "BDF"]))
@pytest.mark.parametrize("model", sweep([repressilator], [brusselator, lorenz]))
def test_an_oscillation_sets_in_at_any_speed(model, method):
    """Each member stops once it is a hundredth away from rest. If a swing falls just short of
    that, it takes a period more, which is up to a third of the time."""
    rest, speeds = np.array(FOCI[model]), np.geomspace(1e-2, 1e7, 10)

    def slope(t, y, speed):
        return [speed * term for term in model(y)]

    away = leaving(rest)
    for seed in (1e-4, 1e-8):
        start = rest * (1 + seed * np.cos(2 * np.arange(rest.size) + 1))
        onset = onset_of(slope, start, away, 1)
        span, each = (0, gk.ode.Each(1e3 / speeds)), gk.ode.Each(speeds)
        ends = gk.ode.solve_ensemble(slope, span, start, method, args=(each,), events=away)
        assert_close(ends.t_events[0][:, 0] * speeds, np.full(10, onset), rtol=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Radau"], ["Rodas5P"]))
@pytest.mark.parametrize("mass", sweep([None], [[1, 1, 0]]))
def test_an_oscillation_sets_in_beside_a_decay_or_a_constraint(mass, method):
    def slope(t, y, speed):
        third = y[0] * y[1] - y[2] if mass else -speed * y[2] / 100
        return [*(speed * term for term in brusselator(y)), third]

    speeds, start = np.geomspace(1e-2, 1e7, 16), [1.00005, 2.39976, 2.4]
    span, each = (0, gk.ode.Each(76 / speeds)), gk.ode.Each(speeds)
    ends = gk.ode.solve_ensemble(slope, span, start, method, args=(each,)).y[:, :2, -1]
    tight = {"t_eval": np.linspace(90, 100, 1000), "rtol": 1e-10, "atol": 1e-12}
    cycle = integrate.solve_ivp(lambda t, y: brusselator(y), (0, 100), start[:2], **tight).y.T
    assert_close(np.abs(ends[:, None] - cycle).max(axis=2).min(axis=1), np.zeros(16), atol=0.05)


def intermediate(y, k):
    """The Brusselator's rate x^2 y is a variable of its own."""
    return [1 + y[2] - 3.4 * y[0], 2.4 * y[0] - y[2], k * (y[0] ** 2 * y[1] - y[2])]


def buffered(y, k):
    """Half of the Brusselator's x is bound, which hides its feedback from the pivots."""
    x, made = brusselator(y)
    return [2 * x - k * (y[0] - y[2]), made, k * (y[0] - y[2])]


def dimers(y, k):
    messengers, proteins, pairs = y[:3], y[3:6], y[6:]
    made = 10 / (1 + np.roll(pairs, 1)) - messengers
    return np.concatenate([made, messengers - proteins, k * (proteins**2 - pairs)])


def beside_others(y, k):
    """A slow wave, and a sum of the seed."""
    return [*intermediate(y, k), y[4] / 50, -y[3] / 50, 5 * (y[0] - 1)]


# The unstable state, and the start of the other components.
WITH_FAST_VARIABLES = {
    intermediate: ([1, 2.4, 2.4], []),
    buffered: ([1, 2.4, 1], []),
    dimers: ([2] * 6 + [4] * 3, []),
    beside_others: ([1, 2.4, 2.4], [1, 0, 0]),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["auto"], STIFF))
@pytest.mark.parametrize("model", sweep([buffered], [intermediate, dimers, beside_others]))
def test_an_oscillation_sets_in_through_a_far_faster_variable(model, method):
    rest, others = map(np.array, WITH_FAST_VARIABLES[model])
    speeds, ratios = (x.ravel() for x in np.meshgrid([1e-2, 1, 1e3, 1e7], [1e4, 1e6, 1e9]))
    away = leaving(rest)

    def slope(t, y, speed, ratio):
        return [speed * term for term in model(y, ratio)]

    for seed in (1e-5, 1e-9):
        start = np.hstack([rest * (1 + seed * abs(np.cos(2 * np.arange(rest.size) + 1))), others])
        span, each = (0, gk.ode.Each(1e5 / speeds)), (gk.ode.Each(speeds), gk.ode.Each(ratios))
        with sanitized():
            ends = gk.ode.solve_ensemble(slope, span, start, method, args=each, events=away)
        onset = onset_of(slope, start, away, 1, 1e4)
        assert_close(ends.t_events[0][:, 0] * speeds, np.full(12, onset), rtol=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Radau"], ["Rodas5P"]))
@pytest.mark.parametrize("mixing", sweep([0.5], [0]))
@pytest.mark.parametrize("trace", sweep([True], [False]))
def test_an_oscillation_sets_in_through_a_constraint(method, mixing, trace):
    rest, rows = np.array([1, 2.4, 2.4]), np.eye(3) + mixing * np.roll(np.eye(3), 1, 0)
    start, away = rest * (1 + 1e-8 * np.array([0.5, -1, 0])), leaving(rest)
    options = {"mass": rows * [1, 1, 0], "events": away, "trace": trace}
    sol = gk.ode.solve_ivp(
        lambda t, y: rows @ np.stack(intermediate(y, 1)), (0, 1e3), start, method, **options
    )
    assert_close(sol.t[-1], onset_of(lambda t, y: intermediate(y, 1e4), start, away), rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep([], STIFF))
@pytest.mark.parametrize("grid", sweep([], [(40,), (12, 12)]))
def test_a_field_oscillates_through_a_fast_variable_beside_one_that_moves(grid, method):
    """Only its longest waves grow. The line has a band solver, and the square GMRES."""

    def slope(t, y):
        fields = y.reshape(4, *grid)
        near = sum(np.roll(fields, s, 1 + a) - fields for a in range(len(grid)) for s in (1, -1))
        x, made, fast = intermediate(fields, 100)
        return np.stack([x + near[0] / 10, made + near[1] / 10, fast, -fields[3] / 30]).ravel()

    sites = np.prod(grid)
    rest = np.repeat([1, 2.4, 2.4], sites)
    noise = 1e-9 * np.random.default_rng(4).normal(size=rest.size)
    start, away = np.hstack([rest * (1 + noise), np.ones(sites)]), leaving(rest)
    tight = {"events": away, "rtol": 1e-12, "atol": 1e-15, "max_step": 0.02}
    onset = integrate.solve_ivp(slope, (0, 500), start, **tight).t[-1]
    assert_close(gk.ode.solve_ivp(slope, (0, 500), start, method, events=away).t[-1], onset, 0.15)


@pytest.mark.parametrize("method", sweep(["RK45"], ["auto", "Tsit5", "DOP853"]))
@pytest.mark.parametrize(("rate", "max_step"), sweep([(1.0, np.inf)], [(1e6, 1), (-1.0, 5)]))
def test_a_seed_emerges_on_time_with_no_stiffness(rate, max_step, method):
    seeds = np.array([1e-7, 1e-12, 1e-30])
    ends = gk.ode.solve_ensemble(
        lambda t, y, rate: rate * y * (1 - y),
        (0, gk.ode.Each(-special.logit(seeds) / rate)),
        seeds[:, None],
        method,
        args=(rate,),
        max_step=max_step,
    )
    assert_close(ends.y[:, 0, -1], np.full(3, 0.5), atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["RK23"], ["RK45", "DOP853"]))
@pytest.mark.parametrize(("size", "trace"), sweep([(300, True)], [(2, False), (50_000, True)]))
def test_a_field_of_seeds_emerges_on_time_with_an_explicit_method(size, trace, method):
    seeds = 1e-15 * (2 + np.sin(np.arange(size)))
    with sanitized():
        sol = gk.ode.solve_ivp(lambda t, y: y * (1 - y), (0, 25), seeds, method, [25], trace=trace)
    assert_close(np.log(sol.y[:, 0] / seeds), np.full(size, 25), 0.06 if method == "RK23" else 0.01)


def beside_a_clock(t, y):
    return [y[0] * (1 - y[0]), 1]


def beside_a_wave(t, y):
    return [y[0] * (1 - y[0]), y[2] / 20, -y[1] / 20]


def saddle(t, y):
    return [10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def epidemic(t, y):
    ill, exposed, healthy = y
    return [1.5 * exposed - 0.6 * ill, 3 * healthy * ill - 1.5 * exposed, -3 * healthy * ill]


def laser(t, y):
    return [(1 + 2j - abs(y[0]) ** 2) * y[0], 1]


# The first component is the seed. The saddle's and the epidemic's drag a fast decay along.
COMPANY = {
    beside_a_clock: [1e-20, 0],
    beside_a_wave: [1e-20, 1, 0],
    saddle: [1e-30, 0, 0],
    epidemic: [1e-20, 0, 1],
    laser: [1e-20j, 0],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slope", "method", "trace"),
    sweep(
        [(beside_a_clock, "RK45", True), (saddle, "DOP853", True), (epidemic, "RK45", False)],
        [
            *((slope, "RK45", True) for slope in (beside_a_wave, saddle, laser)),
            *((beside_a_clock, "RK23", True), (epidemic, "Tsit5", True), (laser, "auto", True)),
        ],
    ),
)
def test_an_explicit_method_follows_a_seed_in_company(slope, method, trace):
    def emerges(t, y):
        return abs(y[0]) - 0.01

    emerges.terminal = True
    problem, tight = (slope, (0, 1e3), COMPANY[slope]), {"rtol": 1e-10, "atol": 1e-50}
    expected = integrate.solve_ivp(*problem, events=emerges, first_step=0.01, **tight).t[-1]
    sol = gk.ode.solve_ivp(*problem, method, events=emerges, trace=trace)
    assert_close(sol.t[-1], expected, rtol=0.1 if method in ("RK23", "DOP853") else 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "is_local", "dtype", "sign"),
    sweep(
        [(904, True, float, 1)],
        [
            *((200, True, np.float32, -1), (1028, False, complex, 1), (20_000, True, float, -1)),
            *((None, True, float, 1), (None, False, np.float32, 1)),
        ],
    ),
)
def test_every_store_finds_one_seed_among_movers(device, size, is_local, dtype, sign):
    size = size or beyond_registers(device)
    neighbour = "y.wrap(i - 1)" if is_local else "y[(i + y.size() / 2) % y.size()]"
    source = f"""
    __device__ %(T)s rhs(int i, double t, gk::State y, int sign, int at) {{
        const %(T)s one = 1, none = 0, direction = sign;
        return direction * (i == at ? y[i] * (one - y[i]) : one + none * {neighbour});
    }}"""
    for at in (0, size // 3, size - 1):
        y0 = np.where(np.arange(size) == at, 1e-15, 0).astype(dtype)
        with sanitized():
            sol = gk.ode.solve_ivp(source, (0, 25 * sign), y0, t_eval=[25 * sign], args=(sign, at))
        assert_close(np.log(sol.y[at, 0] / 1e-15), 25, rtol=0.01)


@pytest.mark.slow
def test_a_stiff_decay_far_below_atol_is_not_taken_for_a_seed():
    problem = lambda t, u: 1000 * ring(u), (0, 3), 1e-12 * np.sin(np.arange(50) * np.pi / 25)
    assert gk.ode.solve_ivp(*problem).nfev < 1.05 * integrate.solve_ivp(*problem).nfev
    assert gk.ode.solve_ivp(*problem, "auto").nfev < 500


@pytest.mark.slow
def test_the_tails_of_a_wave_packet_are_not_taken_for_seeds():
    x, spacing = np.linspace(-8, 8, 512, endpoint=False, retstep=True)

    def slope(t, u):
        return 1j * (ring(u) / (2 * spacing**2) - (x**2 / 2 + 10 * abs(u) ** 2) * u)

    problem = slope, (0, 0.2), np.exp(-(x**2) / 2).astype(complex)
    with np.errstate(all="ignore"):  # in a rejected attempt
        expected = integrate.solve_ivp(*problem).nfev
    assert gk.ode.solve_ivp(*problem, norm="rms").nfev < 1.05 * expected


@pytest.mark.slow
@pytest.mark.parametrize("pairs", sweep([1], [100]))
def test_an_oscillation_that_has_decayed_costs_few_rejections(pairs):
    def spring(t, y):
        x, speed = y.reshape(2, -1)
        return np.concatenate([speed, -196 * x - 11.2 * speed])

    problem = spring, (0, 1000), np.repeat([1.0, 0], pairs)
    expected = integrate.solve_ivp(*problem).nfev
    assert gk.ode.solve_ivp(*problem, norm="rms").nfev < 1.05 * expected


@pytest.mark.slow
def test_a_seed_whose_square_vanishes_grows_too():
    sol = gk.ode.solve_ivp(lambda t, y: y * (1 - y), (0, 400), [1e-200])
    assert_close(np.log(sol.y[0, -1] / 1e-200), 400, rtol=0.01)


@pytest.mark.slow
def test_heat_that_enters_a_rod_is_not_searched_at_length():
    calls = []

    def slope(t, u):
        calls.append(t)
        return 10 * np.diff(u, 2, prepend=u[0], append=u[-1])

    y0, options = 1.0 * (np.arange(300) < 3), {"trace": False, "lband": 1, "uband": 1}
    sol = gk.ode.solve_ivp(slope, (0, 100), y0, "Radau", **options)
    assert sol.success
    assert len(calls) < sol.nfev + 10 * len(sol.steps.t)


@pytest.mark.slow
def test_a_power_of_the_time_is_not_taken_for_a_seed():
    problem = lambda t, y: [t**2, t**3], (0, 10), [0.0, 0], "RK23"
    assert gk.ode.solve_ivp(*problem).nfev == integrate.solve_ivp(*problem).nfev


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau", "BDF"]))
@pytest.mark.parametrize("links", sweep([17], [200]))
def test_a_seed_is_not_hidden_by_a_chain_that_begins_to_move(method, links):
    def slope(t, y, rate):
        chain = np.logspace(0, 2, links) * (y[1:-1] - y[2:])
        return np.concatenate([[rate * y[0] * (1 - y[0]), 0.01], chain])

    rates = np.array([8.0, 9, 10, 12, 30, 1000])
    span, y0 = (0, gk.ode.Each(40 / rates)), np.r_[1e-20, np.ones(links + 1)]
    with sanitized():
        ends = gk.ode.solve_ensemble(slope, span, y0, method, args=(gk.ode.Each(rates),))
    assert_close(np.log(ends.y[:, 0, -1] / 1e-20), np.full(6, 40), rtol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "links"), sweep([("Rodas5P", 200)], [("BDF", 60)]))
def test_a_seed_may_be_as_small_as_any_move_of_a_chain(method, links):
    def slope(t, y, rate):
        chain = np.logspace(0, 2, links) * (y[1:-1] - y[2:])
        return np.concatenate([[rate * y[0] * (1 - y[0]), 0.01], chain])

    rates, seeds = (x.ravel() for x in np.meshgrid([0.3, 3, 100], [1e-8, 1e-14, 1e-30]))
    folds, y0 = np.log(0.01 / seeds), np.c_[seeds, np.ones((9, links + 1))]
    span, each = (0, gk.ode.Each(folds / rates)), gk.ode.Each(rates)
    ends = gk.ode.solve_ensemble(slope, span, y0, method, args=(each,))
    assert_close(np.log(ends.y[:, 0, -1] / seeds), folds, rtol=0.08)


def turing(t, y):
    u, v = y.reshape(2, -1)
    return np.concatenate([4 * ring(u) + 0.1 - u + u * u * v, 160 * ring(v) + 0.9 - u * u * v])


def landau(t, u):
    return (30 + 15j) * ring(u) + (1 + 2j) * u - abs(u) ** 2 * u


def waves(t, y):
    u, v = y.reshape(2, -1)
    return np.concatenate([100 * ring(u) + v, 100 * ring(v) + (1 - u * u) * v / 2 - 4 * u])


def allen_cahn(t, y):
    u = y.reshape(34, 34) - 2
    around = sum(np.roll(u, shift, axis) for axis in (0, 1) for shift in (1, -1))
    return (20 * (around - 4 * u) + u - u**3).ravel()


# The state of rest, the size of the noise, and a time when the pattern has just formed.
FIELDS = {
    turing: (np.repeat([1, 0.9], 80), 1e-6, 45),
    landau: (np.zeros(160, complex), 1e-9, 24),
    waves: (np.zeros(160), 1e-9, 85),
    allen_cahn: (np.full(34 * 34, 2.0), 1e-6, 18),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slope", "method"),
    sweep(
        [(landau, "BDF")],
        [(turing, "RKC2"), (waves, "Radau"), (allen_cahn, "BDF")]
        + [(turing, method) for method in STIFF]
        + [(landau, method) for method in IMPLICIT],
    ),
)
def test_a_pattern_forms_from_noise(slope, method):
    rest, noise, end = FIELDS[slope]
    start = rest + noise * np.random.default_rng(2).normal(size=rest.size)
    expected = integrate.solve_ivp(slope, (0, end), start, rtol=1e-10, atol=1e-16, t_eval=[end])
    amplitude = np.abs(expected.y[:, 0] - rest).max()
    assert amplitude > 0.1
    # The tolerances are scaled whether they are numbers or arrays.
    atol = np.full(rest.size, 1e-6) if method == "BDF" else 1e-6
    assert_close(
        end_of(slope, end, start, method, atol=atol), expected.y[:, 0], atol=amplitude / 10
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep([], [*STIFF, "RKC2"]))
def test_what_decays_to_nothing_costs_few_steps(method):
    def slope(t, u, pulse):
        return 1e3 * ring(u) - u + pulse * np.exp(-((t - 30) ** 2))

    bump = np.exp(-300 * np.linspace(-0.5, 0.5, 200) ** 2)
    noise = 1e-8 * np.random.default_rng(3).normal(size=200)
    for start, pulse in [(bump, 0.0), (noise, 0.0), (0 * bump, 1e-3)]:
        with sanitized():
            sol = gk.ode.solve_ivp(slope, (0, 1000), start, method, args=(pulse,))
        assert sol.success
        decaying = sol.steps.t > (35 if pulse else -1)
        assert decaying.sum() < (50 if method in IMPLICIT else 150)
        if pulse:
            response = np.sqrt(np.pi) / 2 * np.exp(30.25 - sol.t) * special.erfc(30.5 - sol.t)
            assert_close(sol.y[0], pulse * response, atol=0.02 * pulse)
            assert response.max() > 0.6
        assert_close(sol.y[:, -1], np.zeros(200), atol=1e-6)
