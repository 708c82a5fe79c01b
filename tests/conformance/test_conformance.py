"""The CPU device computes what a GPU does."""

import pytest
from conformance import recording
from conformance.answers import differences
from conformance.suites import CORPUS, SUITES
from cuda import pathfinder
from support import EXHAUSTIVE

import gpukern as gk

RECORDED = recording.read()
# Each spends seconds in CUDA's headers. tests/cpu runs CUB, and groups.cu runs without -G too.
SLOW_TO_COMPILE = ("cub.cu", "curand.cu", "groups.cu -G")


def marks_of(suite):
    # compute-sanitizer's racecheck sees no order in a polled flag, bar.arrive or a multi-warp tile.
    orders_by_hand = suite.startswith(("atomics.cu", "control.cu", "groups.cu"))
    return [pytest.mark.xdist_group(suite), *[pytest.mark.beyond_racecheck] * orders_by_hand]


def for_each(suites):
    """In a parallel run, a suite's tests share one process, so that it is compiled only once."""
    return pytest.mark.parametrize("suite", [pytest.param(x, marks=marks_of(x)) for x in suites])


def answers_of(suite):
    if gk.current_device().compute_capability < (9, 0):
        pytest.skip("needs the instructions of sm_90")
    if suite == "curand.cu" and not pathfinder.find_nvidia_header_directory("curand"):
        pytest.skip("needs cuRAND's headers")
    if suite in SLOW_TO_COMPILE and not EXHAUSTIVE and gk.devices() == ["cpu"]:
        pytest.skip("with no GPU, runs only if GPUKERN_TEST_EXHAUSTIVE=1")
    return SUITES[suite].answers()


def assert_agree(answers, expected, difference):
    assert answers.keys() == expected.keys(), "the suite has changed, so run record.py on a GPU"
    if report := differences(answers, lambda name, answer: difference(answer, expected[name])):
        pytest.fail(report, pytrace=False)


def test_the_recording_has_every_suite_and_no_other():
    assert RECORDED.keys() == SUITES.keys()


def test_no_two_forms_or_kernels_of_a_suite_share_a_name():
    for suite in SUITES.values():
        assert len({item.name for item in suite.items}) == len(suite.items)


@for_each(SUITES)
@pytest.mark.slow
def test_a_device_gives_the_recorded_answers(device, suite):
    assert_agree(answers_of(suite), RECORDED[suite], recording.difference)


@for_each(SUITES)
def test_the_cpu_device_agrees_with_this_gpu(gpu, suite):
    expected = answers_of(suite)
    with gk.Device("cpu"):
        answers = answers_of(suite)
    assert_agree(answers, expected, lambda ours, theirs: ours.difference(theirs.bits))


@for_each(CORPUS)
def test_sanitizing_raises_no_alarm_and_changes_no_answer(cpu, suite):
    with gk.sanitize():
        assert_agree(answers_of(suite), RECORDED[suite], recording.difference)
