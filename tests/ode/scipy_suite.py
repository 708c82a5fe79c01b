"""Runs the installed SciPy's own tests of solve_ivp on ours: python tests/ode/scipy_suite.py

Further arguments go to pytest. docs/scipy.md says which cases fail, and why.
"""

import sys
import warnings

import pytest
import scipy.integrate

import gpukern as gk

SUITE = "scipy.integrate._ivp.tests.test_ivp"


def solve_ivp(*arguments, **options):
    """Some cases allow no warning, and SciPy has none for a function that it must call."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gk.PerformanceWarning)
        return gk.ode.solve_ivp(*arguments, **options)


if __name__ == "__main__":
    scipy.integrate.solve_ivp = solve_ivp  # before the suite imports it
    sys.exit(
        pytest.main(["--pyargs", SUITE, "-c", "/dev/null", "-p", "no:cacheprovider", *sys.argv[1:]])
    )
