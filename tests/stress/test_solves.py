"""Traced and stiff solves from several threads, under Ctrl-C, and with too little memory."""

import numpy as np
import pytest
from stress.jobs import script_output
from support import EXHAUSTIVE

import gpukern as gk

# For scripts: gives `check(rate)`, which traces a new function each time.
CHECK = """
    import math, random, signal, sys, time
    def check(rate):
        def slope(t, y):
            dy = np.zeros(4)
            for i in range(4):
                dy[i] = -rate * math.exp(i) * y[i]
            return dy
        sol = gk.ode.solve_ivp(slope, (0, 0.1), np.ones(4), "Rodas5P", rtol=1e-8, trace=True)
        right = np.exp(-0.1 * rate * np.exp(np.arange(4)))
        np.testing.assert_allclose(sol.y[:, -1], right, rtol=1e-5, equal_nan=False)
        return rate
"""


@pytest.mark.slow
def test_threads_trace_compile_and_solve_at_once(device):
    code = """
    from concurrent.futures import ThreadPoolExecutor
    sys.setswitchinterval(1e-5)
    def work(number):
        with gk.Stream():
            return check(1 + number / 16)
    with ThreadPoolExecutor(8) as pool:
        print(len(set(pool.map(work, range(16)))))
    """
    assert script_output(CHECK + code, device) == "16\n"


def test_a_solve_is_right_after_ctrl_c_at_any_moment_of_another(device):
    code = f"""
    sys.unraisablehook = lambda failure: None  # The signal may land in a finaliser.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    check(1.0)
    start = time.perf_counter()
    check(1.5)
    seconds, chooser, interrupted = time.perf_counter() - start, random.Random(0), 0
    for _ in range({1000 if EXHAUSTIVE else 30}):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-6 + chooser.random() ** 2 * seconds)
            check(1 + chooser.random())
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            interrupted += 1
        check(1 + chooser.random())
    print(interrupted > 0)
    """
    assert script_output(CHECK + code, device) == "True\n"


def test_an_ensemble_too_large_for_memory_and_then_a_smaller_one(device):
    def solve(members, times):
        t_eval = np.linspace(0, 1, times)
        return gk.ode.solve_ensemble(lambda t, y: -y, (0, 1), np.ones((members, 1)), t_eval=t_eval)

    with pytest.raises(gk.OutOfMemoryError, match="t_eval"):
        solve(10**6, 10**6)
    np.testing.assert_allclose(solve(4, 3).y[:, 0, -1], np.exp(-1), rtol=1e-3, equal_nan=False)
