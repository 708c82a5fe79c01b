import numpy as np
import pytest
from ode.problems import BLOW_UP, LORENZ, PAIR, RELAXATION, SMOOTH, WALL, smooth_solution
from scipy import integrate

import gpukern as gk
from gpukern.ode import Each

pytestmark = pytest.mark.usefixtures("device")


def lorenz(t, y, rho):
    return [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def sweep(y0, rho, **options):
    return gk.ode.solve_ensemble(LORENZ, (0, 1), y0, args=(rho,), rtol=1e-8, atol=1e-8, **options)


def test_each_member_takes_its_own_steps():
    rho = np.linspace(0, 21, 1001)
    ensemble = sweep([1, 0, 0], Each(rho))
    assert (ensemble.y.shape, ensemble.t.tolist(), ensemble.success) == ((1001, 3, 1), [1], True)
    assert not ensemble.status.any()
    converged = [-6.4505791473, -8.8952114787, 14.6491458666]
    np.testing.assert_allclose(ensemble.y[-1, :, 0], converged, rtol=0, atol=2e-7)
    for member in (0, 500, 1000):
        alone = integrate.solve_ivp(
            lorenz, (0, 1), [1, 0, 0], args=(rho[member],), rtol=1e-8, atol=1e-8
        )
        assert ensemble.nfev[member] == alone.nfev
        np.testing.assert_allclose(ensemble.y[member, :, 0], alone.y[:, -1], atol=1e-11)


def test_device_data_stays_on_the_device():
    y0 = gk.asarray(np.eye(3))
    ensemble = sweep(y0, Each(gk.linspace(21, 0, 6)[::2]), t_eval=[0, 1])
    assert ensemble.y.device is ensemble.status.device is ensemble.nfev.device is y0.device
    assert gk.max_error(ensemble.y[:, :, 0], y0) == 0
    assert float(ensemble.y[0, 2, 1]) == pytest.approx(14.6491458666)


def test_one_members_failure_leaves_the_others_alone():
    which = Each([SMOOTH, BLOW_UP, WALL, RELAXATION, SMOOTH, SMOOTH])
    y0 = np.ones((6, 2))
    y0[4, 1] = np.nan
    args = (which, Each([0, 0, 0.7, 1e8, 0, 0]))
    ensemble = gk.ode.solve_ensemble(PAIR, (0, 2), y0, t_eval=[0.5, 2], args=args, rtol=1e-8)
    assert (ensemble.status.tolist(), ensemble.success) == ([0, -1, -1, -1, -1, 0], False)
    for member, cause in enumerate(["reached the end", "singular", "not finite", "stiff", "y0"]):
        assert cause in ensemble.explain(member)
    counts = "Of 6 members, 2 reached the end, 4 failed."
    assert ensemble.message == f"{counts} Member 1: {ensemble.explain(1)}"
    np.testing.assert_allclose(ensemble.y[[0, 5]], [smooth_solution(ensemble.t)] * 2, rtol=1e-5)
    np.testing.assert_allclose(ensemble.y[1], [[1.5, np.nan], [2, np.nan]], rtol=1e-5)
    assert np.isnan(ensemble.y[4]).all()


def test_a_pointer_takes_a_row_for_each_member():
    source = """__device__ float rhs(int i, double t, gk::State y, const float *rates,
                                   const float *all) {
        return -all[0] * rates[i] * y[i];
    }"""
    rates = np.random.default_rng(0).random((200, 2), np.float32)
    args = (Each(rates), np.array([2], np.float32))
    ensemble = gk.ode.solve_ensemble(source, (0, 1), np.ones(2, "f4"), args=args, rtol=2e-5)
    np.testing.assert_allclose(ensemble.y[..., 0], np.exp(-2 * rates), rtol=2e-4, strict=True)


def test_no_members():
    ensemble = sweep([1, 0, 0], Each([]))
    assert (ensemble.y.shape, ensemble.status.shape, ensemble.success) == ((0, 3, 1), (0,), True)


@pytest.mark.parametrize(
    ("y0", "rho", "error", "message"),
    [
        (np.ones(3), 1.0, ValueError, "members, through y0"),
        (np.ones((2, 3)), Each([1, 2, 3]), ValueError, r"disagree on the members: \[2, 3\]"),
        (np.ones(3), Each(1.0), ValueError, "not one value"),
        (np.ones((2, 3)), Each(np.ones((2, 2))), ValueError, "one entry"),
        (np.ones(3), Each([1j]), TypeError, "'rho'.*complex128"),
        (np.ones((2, 3)), np.ones(2), TypeError, "'rho'.*real number"),
    ],
)
def test_mistakes(y0, rho, error, message):
    with pytest.raises(error, match=message):
        sweep(y0, rho)


def test_values_that_do_not_fit():
    with pytest.raises(OverflowError, match="int which"):
        gk.ode.solve_ensemble(PAIR, (0, 1), [1, 1], args=(Each([2**40]), Each([0])))
