"""Advice that depends on made-up times or devices. test_profile.py has the rest."""

import pytest

import gpukern as gk
from gpukern._timing._advice import Tally, find_mistakes


@pytest.mark.parametrize(
    ("launches", "busy", "compiling", "expected"),
    [(1000, 0.4, 0, True), (999, 0.4, 0, False), (1000, 0.6, 0, False), (1000, 0.4, 0.5, False)],
)
def test_many_launches_that_leave_the_device_idle(cpu, launches, busy, compiling, expected):
    tallies = [Tally("kernel", "add", launches, busy), Tally("compile", "add", 1, compiling)]
    advice = find_mistakes(tallies, cpu.attributes, seconds=1)
    assert ["1,000 launches" in text and "gk.Graph" in text for text in advice] == [True] * expected


def test_our_own_generated_kernels_are_not_blamed_on_the_user(device):
    with gk.profile() as profile:
        log = profile._log
        gk.var(gk.ones(100))
    assert "gk.var" in [row.name for row in profile.rows]
    slow = device.attributes | {"float32_to_float64_speed_ratio": 64}
    assert not [text for text in find_mistakes(log.tallies, slow) if "float64" in text]
