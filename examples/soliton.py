"""A second-order soliton of the nonlinear Schrodinger equation, with CuPy's FFT. It needs a GPU.

    i u_t + u_xx / 2 + |u|^2 u = 0,   u(0, x) = 2 sech(x)

The pulse narrows, doubles in height, and recovers at t = pi / 2. The unknown is its spectrum with
the dispersion divided out, v = exp(i k^2 t / 2) fft(u), which removes the equation's stiffness.
`gk.ode.solve_ivp` takes the steps, and the right-hand side hands its arrays to CuPy and back
without copies. The result is checked against Satsuma and Yajima's closed form.

That is the way for a model that needs another library. This one would be faster with `np.fft`,
which is traced into the solver's kernel.

    python soliton.py [--points N]
"""

import argparse
import time

import cupy
import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from gpukern.testing import assert_allclose

LENGTH = 60.0
TIMES = np.linspace(0, np.pi / 2, 9)

# Each is one pass over memory, where array arithmetic would take several.
disperse = gk.Elementwise(
    "T spectrum, double k, double t, T& out",
    "out = spectrum * gk::polar(1.0, -k * k * t / 2)",
    name="disperse",
)
kerr = gk.Elementwise("T& u", "u *= T(0, norm(u))", name="kerr")


def field(t: float, v: gk.DeviceArray, k: gk.DeviceArray) -> gk.DeviceArray:
    """u at time t."""
    spectrum = disperse(v, k, t, gk.empty_like(v))
    # Both libraries work on the default stream, so each follows the other and nothing waits.
    return gk.asarray(cupy.fft.ifft(cupy.from_dlpack(spectrum)))


def slope(t: float, v: gk.DeviceArray, k: gk.DeviceArray) -> gk.DeviceArray:
    """v', which is the nonlinear term alone."""
    spectrum = gk.asarray(cupy.fft.fft(cupy.from_dlpack(kerr(field(t, v, k)))))
    return disperse(spectrum, k, -t, spectrum)


def exact(t: float, x: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Satsuma and Yajima's solution."""
    top = 4 * np.exp(0.5j * t) * (np.cosh(3 * x) + 3 * np.exp(4j * t) * np.cosh(x))
    return top / (np.cosh(4 * x) + 4 * np.cosh(2 * x) + 3 * np.cos(4 * t))


def main() -> None:
    """Solve for one period, and print the pulse's shape, its mass and the error."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=2048)
    points = parser.parse_args().points
    x, dx = np.linspace(-LENGTH / 2, LENGTH / 2, points, endpoint=False, retstep=True)
    k = gk.asarray(2 * np.pi * np.fft.fftfreq(points, dx))
    v0 = cupy.fft.fft(cupy.asarray(exact(0, x)))

    start = time.perf_counter()
    solution = gk.ode.solve_ivp(
        slope, TIMES[[0, -1]], v0, "DOP853", TIMES, args=(k,), rtol=1e-10, atol=1e-10
    )
    seconds = time.perf_counter() - start
    if not solution.success:
        raise RuntimeError(solution.message)
    print(f"{points:,} points on {k.device.name}: {len(solution.steps)} attempts, ", end="")
    print(f"{solution.nfev:,} evaluations, {seconds:.3f} s with any compiling")

    print(f"{'t':>6} {'max |u|':>9} {'phase':>8} {'mass - 8':>10} {'error':>9}")
    for t, v in zip(solution.t, solution.y.T, strict=True):
        u, expected = field(t, v, k), gk.asarray(exact(t, x))
        height, phase = abs(u).max(), gk.angle(u[points // 2])
        mass, error = gk.vdot(u, u).real * dx, gk.max_error(u, expected)
        print(f"{t:6.3f} {height:9.6f} {phase:8.4f} {mass - 8:10.1e} {error:9.1e}")
        assert_allclose(u, expected, rtol=0, atol=1e-7)


if __name__ == "__main__":
    main()
