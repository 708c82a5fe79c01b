"""Fit the three rates of Robertson's stiff reaction to noisy measurements.

    A -> B,    B + B -> B + C,    B + C -> A + C

The rates span nine orders of magnitude, so their logarithms are fitted. gk.ode.Vary gives the
Jacobian of the residuals from the same solve, and from that come the standard errors.
"""

import argparse
import functools

import numpy as np
import scipy.integrate
import scipy.optimize

import gpukern as gk

TRUE_RATES = np.array([0.04, 3e7, 1e4])
GUESS = np.array([0.2, 1e6, 1e5])
START = [1.0, 0.0, 0.0]
TIMES = np.logspace(-3, 3, 25)
NOISE = np.array([[5e-3], [3e-7], [5e-3]])  # of each species' measurement


def reaction(t: float, y: np.ndarray, log_rates: np.ndarray) -> list[float]:
    a, b, c = y
    k1, k2, k3 = np.exp(log_rates)
    decay, pairing, return_to_a = k1 * a, k2 * b**2, k3 * b * c
    return [return_to_a - decay, decay - pairing - return_to_a, pairing]


def by_scipy(log_rates: np.ndarray) -> np.ndarray:
    options = {"args": (log_rates,), "rtol": 1e-10, "atol": 1e-14}
    return scipy.integrate.solve_ivp(reaction, (0, TIMES[-1]), START, "LSODA", TIMES, **options).y


@functools.lru_cache(maxsize=1)  # The residuals and their Jacobian share one solve.
def simulate(method: str, *log_rates: float) -> gk.ode.Solution:
    options = {"args": (gk.ode.Vary(log_rates),), "rtol": 1e-6, "atol": 1e-11}
    solution = gk.ode.solve_ivp(reaction, (0, TIMES[-1]), START, method, TIMES, **options)
    if not solution.success:
        raise RuntimeError(solution.message)
    return solution


def fit(data: np.ndarray, method: str) -> scipy.optimize.OptimizeResult:
    def residuals(log_rates: np.ndarray) -> np.ndarray:
        return ((simulate(method, *log_rates).y - data) / NOISE).ravel()

    def jacobian(log_rates: np.ndarray) -> np.ndarray:
        by_rate = simulate(method, *log_rates).sensitivities  # (species, rates, times)
        return (by_rate / NOISE[:, None]).transpose(0, 2, 1).reshape(data.size, -1)

    return scipy.optimize.least_squares(residuals, np.log(GUESS), jacobian)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--method", default="Rodas5P", help="any method for stiff problems")
    parser.add_argument("--seed", type=int, default=0, help="of the measurements' noise")
    options = parser.parse_args()

    truth = by_scipy(np.log(TRUE_RATES))
    data = truth + NOISE * np.random.default_rng(options.seed).standard_normal(truth.shape)
    result = fit(data, options.method)
    spread = np.sqrt(np.diag(np.linalg.inv(result.jac.T @ result.jac)))

    print(f"{'true rate':>12}{'guess':>12}{'fitted':>12}{'+-':>9}")
    for row in zip(TRUE_RATES, GUESS, np.exp(result.x), spread, strict=True):
        print("{:12.4g}{:12.4g}{:12.4g}{:9.2%}".format(*row))
    print(f"chi-squared: {2 * result.cost:.1f} for {data.size} points, after {result.nfev} solves")

    # SciPy alone, with differences for its Jacobian, must find the same rates.
    reference = scipy.optimize.least_squares(
        lambda x: ((by_scipy(x) - data) / NOISE).ravel(), np.log(TRUE_RATES), diff_step=1e-6
    )
    error, limit = abs(result.x - reference.x).max(), 1e-4
    print(f"largest error of a logarithm, beside SciPy's fit: {error:.1e}, of {limit:g} allowed")
    if not error < limit:
        raise SystemExit("the fit is wrong")


if __name__ == "__main__":
    main()
