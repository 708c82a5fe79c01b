"""The firing rates of a population of spiking neurons, each with its own input current.

    v' = 0.04 v^2 + 5 v + 140 - u + I,    u' = a (b v - u)

In Izhikevich's model, a neuron spikes when its potential v reaches 30 mV. Then v is reset to c, and
the recovery variable u rises by d. Times are in ms. The constants give regular spiking.
"""

import argparse

import numpy as np
import scipy.integrate

import gpukern as gk

A, B, C, D = 0.02, 0.2, -65.0, 8.0
PEAK = 30.0
REST = [-70.0, -14.0]
DURATION = 300.0
MOST_SPIKES = 32


def neuron(t: float, y: np.ndarray, current: float) -> list[float]:
    v, u = y
    return [0.04 * v**2 + 5 * v + 140 - u + current, A * (B * v - u)]


def at_peak(t: float, y: np.ndarray, current: float) -> float:
    return y[0] - PEAK


def reset(t: float, y: np.ndarray, current: float) -> list[float]:
    return [C, y[1] + D]


def spikes_by_scipy(current: float) -> list[float]:
    def stop(t: float, y: np.ndarray, current: float) -> float:
        return at_peak(t, y, current)

    stop.terminal = True
    t, y, spikes = 0.0, REST, []
    while True:
        options = {"args": (current,), "events": stop, "rtol": 1e-10, "atol": 1e-10}
        part = scipy.integrate.solve_ivp(neuron, (t, DURATION), y, "DOP853", **options)
        if part.status != 1:
            return spikes
        t, y = part.t[-1], reset(part.t[-1], part.y[:, -1], current)
        spikes.append(t)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--neurons", type=int, default=2001)
    currents = np.linspace(0, 20, parser.parse_args().neurons)

    population = gk.ode.solve_ensemble(
        neuron,
        (0, DURATION),
        REST,
        args=(gk.ode.Each(currents),),
        events=gk.ode.Event(at_peak, direction=1, action=reset),
        max_events=MOST_SPIKES,
        rtol=1e-8,
        atol=1e-8,
    )
    assert population.success
    counts, times = population.event_counts[:, 0], population.t_events[0]

    print("current  spikes  rate/Hz  first interval  last interval")
    error = 0.0
    for k in np.linspace(0, len(currents) - 1, 6).astype(int):
        spikes, expected = times[k, : counts[k]], spikes_by_scipy(currents[k])
        assert len(spikes) == len(expected)
        error = np.max([error, *abs(spikes - expected)])
        intervals = np.diff(spikes) if len(spikes) > 1 else [0]
        rate = 1000 * counts[k] / DURATION
        print(f"{currents[k]:7.1f} {counts[k]:7d} {rate:8.1f}", end="")
        print(f" {intervals[0]:15.2f} {intervals[-1]:14.2f}")
    print(f"largest error of a spike's time against SciPy: {error:.1e}, in ms")
    assert error < 1e-3


if __name__ == "__main__":
    main()
