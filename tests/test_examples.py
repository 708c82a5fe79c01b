"""The programs in examples/ run. Each checks its own result, and here so does what it prints."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a program, and returns what it printed and the numbers of its table."""

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *map(str, options)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        text = capsys.readouterr().out
        rows = re.findall(r"^(?: +[-+.\de%]+){4,}$", text, re.MULTILINE)
        return text, np.loadtxt([row.replace("%", "") for row in rows])

    return run


def largest_error(text):
    return float(re.search(r"largest error.*?: (\S+),", text)[1])


def test_lindblad(device, run):
    text, table = run("lindblad.py")
    _, excited, purity, drift, asymmetry = table.T
    assert largest_error(text) < 1e-8
    assert (excited[0], purity[0]) == (0, 1)
    assert np.all((purity[1:] > 0) & (purity[1:] < 1))
    assert np.all(drift + asymmetry < 1e-12)


def test_spectroscopy(device, run):
    text, table = run("spectroscopy.py", "--detunings=5")
    detunings, first, second, _, purity = table.T
    assert largest_error(text) < 1e-5
    assert (detunings[first.argmax()], detunings[second.argmax()]) == (0, -2)
    assert min(first.max(), second.max()) > 0.8
    assert np.all((purity > 0.25) & (purity < 1))


def test_gray_scott(device, run):
    text, table = run("reaction_diffusion/gray_scott.py", "--size=40", "--steps=203")
    assert largest_error(text) < 1e-5
    assert table[-1, 0] == 203
    assert np.all(table[:, 4] > 0.2)  # the spot lives


@pytest.mark.slow
def test_the_suite_of_gray_scott(device):
    command = [sys.executable, "-m", "pytest", "-q", EXAMPLES / "reaction_diffusion"]
    options = [f"--gpukern-device={device}", *["--gpukern-sanitize"] * (device == "cpu")]
    options += ["-p", "pytest_gpukern", "-p", "no:cacheprovider", "-p", "no:benchmark"]
    result = subprocess.run([*command, *options], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert ("13 passed, 1 skipped" if device == "cpu" else "14 passed") in result.stdout


def test_neurons(device, run):
    text, table = run("neurons.py", "--neurons=101")
    _, spikes, _, first_interval, last_interval = table.T
    assert largest_error(text) < 1e-3
    assert spikes[0] == 0
    assert np.all(np.diff(spikes) >= 0)
    assert last_interval[-1] > 2 * first_interval[-1] > 0  # It adapts.


def test_soliton(gpu, run):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Device(int(str(gpu).removeprefix("cuda:"))):
        _, table = run("soliton.py")
    _, height, _, lost_mass, error = table.T
    np.testing.assert_allclose(height[[0, 4, 8]], [2, 4, 2], atol=1e-6)
    assert np.all(abs(lost_mass) + error < 1e-7)


@pytest.mark.slow
def test_kinetics(device, run):
    text, table = run("kinetics.py")
    true, _, fitted, percent = table.T
    assert largest_error(text) < 1e-4
    assert np.all(abs(fitted / true - 1) < 3 * percent / 100)
    assert np.all(percent < 2)
