"""Problems that the ODE tests share: CUDA C, the same for SciPy, and a start."""

import numpy as np

import gpukern as gk

CHAIN = """
__device__ %(T)s rhs(int i, double t, gk::State y, double g) {
    return %(T)s(0, 1) * (y.wrap(i - 1) + y.wrap(i + 1) + g * norm(y[i]) * y[i]);
}"""


def chain(t, y, g):
    return 1j * (np.roll(y, 1) + np.roll(y, -1) + g * abs(y) ** 2 * y)


def chain_start(size):
    j = np.arange(size)
    return (1 + np.cos(2 * np.pi * j / 50) / 2) * np.exp(2j * np.pi * j / 20)


LORENZ = """
__device__ void rhs(double t, const double *y, double *dy, double rho) {
    dy[0] = 10 * (y[1] - y[0]);
    dy[1] = y[0] * (rho - y[2]) - y[1];
    dy[2] = y[0] * y[1] - 8.0 / 3 * y[2];
}"""

# One source, so one compile a method, for many problems of two real components.
PAIR = """
__device__ void rhs(double t, const %(T)s *y, %(T)s *dy, int which, double a) {
    switch (which) {
    case 0: dy[0] = y[1], dy[1] = a * (1 - y[0] * y[0]) * y[1] - y[0]; break;
    case 1: dy[0] = -2 * t * y[0] * y[0], dy[1] = cos(t) * y[1]; break;
    case 2: dy[0] = 0, dy[1] = a; break;
    case 3: dy[0] = 1, dy[1] = y[1] * y[1]; break;
    case 4: dy[0] = 1, dy[1] = t < a ? 1 : NAN; break;
    case 5: dy[0] = 0, dy[1] = -sqrt(y[1]); break;
    case 6: dy[0] = -y[0], dy[1] = a * (y[0] - y[1]); break;
    case 7: dy[0] = y[1], dy[1] = -a; break;
    case 8: dy[0] = 0, dy[1] = t >= 0.1 && t <= a ? 1 : NAN; break;
    case 9: // The third concentration is the rest.
        dy[0] = -0.04 * y[0] + 1e4 * y[1] * (1 - y[0] - y[1]);
        dy[1] = -dy[0] - 3e7 * y[1] * y[1];
    }
}"""
VAN_DER_POL, SMOOTH, CONSTANT, BLOW_UP, WALL, DRAIN, RELAXATION, FALL, FENCED, ROBERTSON = range(10)


def van_der_pol(t, y, _, a):
    return [y[1], a * (1 - y[0] ** 2) * y[1] - y[0]]


def smooth_solution(t):
    """Of SMOOTH from (1, 1) at t = 0."""
    return np.array([1 / (1 + t**2), np.exp(np.sin(t))])


METHODS = ["RK23", "RK45", "Tsit5", "DOP853"]


def component(body, more=""):
    """A right-hand side that returns this expression."""
    return f"__device__ %(T)s rhs(int i, double t, gk::State y{more}) {{ return {body}; }}"


def watching(body, more="", **options):
    """An event for the zeros of this expression."""
    source = f"__device__ double event(double t, gk::State y{more}) {{ return {body}; }}"
    return gk.ode.Event(source, **options)


def beyond_registers(device):
    """A size that needs a store in global memory, for any dtype."""
    return device.attributes["multiprocessor_count"] * 4 * 512 + 77
