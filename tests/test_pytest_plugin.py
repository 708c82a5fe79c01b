"""The plugin, in small suites that another pytest process runs."""

import re
from pathlib import Path

import pytest
from support import run_python

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "GPUKERN_DEVICE": ""}


@pytest.fixture
def run(tmp_path):
    """Runs a suite. The result also has `outcomes`: how each test ended, by name."""

    def run(suite, *options, **environment):
        (tmp_path / "test_it.py").write_text(suite)
        (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error")
        arguments = ["-m", "pytest", "-p", "pytest_gpukern", "-vrs", "--strict-markers", tmp_path]
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        result = run_python("", arguments=[*arguments, *options], COLUMNS="200", **environment)
        result.outcomes = {}
        for line in result.stdout.splitlines():
            name = re.match(r"(?:\[gw.* )?\S*test_it.py::test_(\S+)", line)
            outcome = re.search(r"\b(PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b", line)
            if name and outcome:
                result.outcomes[name[1]] = outcome[1].lower()
        return result

    return run


def test_a_suite_that_does_not_use_it_imports_nothing_and_keeps_its_own_gpu_marker(run):
    suite = """
import sys, pytest

def test_first(): pass

@pytest.mark.gpu
def test_imports():
    assert not {"gpukern", "numpy"} & set(sys.modules)
"""
    result = run(suite, "-o", "markers=gpu: needs some other kind of card", **NO_GPU)
    assert result.outcomes == {"first": "passed", "imports": "passed"}


def test_the_example_in_the_manual(run):
    page = (Path(__file__).parents[1] / "docs" / "testing.md").read_text()
    result = run(page.split("```")[1].removeprefix("python"), "--gpukern-sanitize", **NO_GPU)
    assert result.outcomes == {"scale[cpu]": "passed", "a_billion[cuda]": "skipped"}


DEVICES = """
import pytest, gpukern as gk

@pytest.fixture
def x(gpukern_device):
    return gk.empty(1)

def test_all(x, gpukern_device):
    assert x.device is gpukern_device is gk.current_device()

@pytest.mark.gpu
def test_gpus(gpukern_device):
    assert gk.current_device().kind == "cuda"

@pytest.mark.gpu
def test_marked():
    assert gk.current_device().kind == "cuda"

@pytest.mark.parametrize("gpukern_device", ["cuda:1", "cpu"], indirect=True)
def test_own(gpukern_device, request):
    assert request.node.name == f"test_own[{gk.current_device()}]"
"""


@pytest.mark.parametrize(
    ("gpus", "options", "passed", "skipped"),
    [
        ("0", [], "all[cpu] own[cpu]", "gpus[cuda] marked own[cuda:1]"),
        (
            "2",
            [],
            "all[cuda:0] all[cuda:1] all[cpu] gpus[cuda:0] gpus[cuda:1] marked "
            "own[cuda:1] own[cpu]",
            "",
        ),
        ("2", ["--gpukern-device=cpu"], "all[cpu] own[cpu]", "gpus[cuda] marked own[cuda:1]"),
        (
            "2",
            ["--gpukern-device=cuda:1,cuda", "--gpukern-device=cuda:0"],
            "all[cuda:0] all[cuda:1] gpus[cuda:0] gpus[cuda:1] marked own[cuda:1]",
            "own[cpu]",
        ),
    ],
    ids=["no GPU", "two GPUs", "cpu named", "GPUs named"],
)
def test_which_tests_run_on_which_devices(run, fake, gpus, options, passed, skipped):
    expected = dict.fromkeys(passed.split(), "passed") | dict.fromkeys(skipped.split(), "skipped")
    assert run(DEVICES, *options, FAKE_GPUS=gpus, **fake).outcomes == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpukern-device=cpu,cuda:2", "-p", "xdist", "-n1"], "there is no device cuda:2"),
        (["--gpukern-device=gpu"], "'cuda', 'cuda:N' or 'cpu', not 'gpu'"),
        (["--gpukern-device=cuda", "--gpukern-sanitize"], "checks only the CPU device"),
    ],
)
def test_options_that_cannot_be_honoured_fail_the_run(run, fake, options, message):
    result = run(DEVICES, *options, **fake)
    assert (result.returncode, result.outcomes) == (pytest.ExitCode.USAGE_ERROR, {})
    assert message in result.stderr


def test_a_driver_that_fails_is_no_reason_to_skip(run, fake):
    suite = DEVICES[: DEVICES.index("@")] + DEVICES[DEVICES.rindex("@pytest.mark.gpu") :]
    outcomes = run(suite, FAKE_INIT_RESULT="803", **fake).outcomes
    assert outcomes["marked"] == outcomes["own[cuda:1]"] == "error"


def test_sanitizing_finds_a_race(run):
    suite = """
import pytest, gpukern as gk

def race():
    kernel = gk.Module("__global__ void k(int *x) { *x = threadIdx.x; }")["k"]
    kernel(gk.empty(1, "i4"), grid=1, block=64)

def test_with_the_fixture(gpukern_device): race()

def test_without_it(): race()

@pytest.mark.gpukern_no_sanitize
def test_excused(gpukern_device): race()
"""
    result = run(suite, "--gpukern-sanitize", **NO_GPU)
    assert result.outcomes == {
        "with_the_fixture[cpu]": "failed",
        "without_it": "failed",
        "excused[cpu]": "passed",
    }
    assert "KernelFault" in result.stdout
    assert "GPU fault" not in result.stdout


FAULTY = """
import pytest, gpukern as gk

def crash():
    gk.Module("__global__ void crash(int *x) { *x = 1; }")["crash"](None)

def work():
    assert gk.asarray([1.0]).get() == 1

@pytest.fixture
def crash_at_the_end():
    yield
    crash()

def test_before(gpukern_device): work()
%s
def test_after(gpukern_device): work()

def test_after_on_the_default_device(): work()

def test_wrong(): assert 1 == 2
"""
# The source of the test that faults, and how it ends.
CULPRITS = {
    "unnoticed": ("@pytest.mark.gpu\ndef test_culprit(gpukern_device): crash()", "failed"),
    "raised": ("def test_culprit(): crash(); gk.synchronize()", "failed"),
    "expected": ("@pytest.mark.xfail\ndef test_culprit(): crash(); gk.synchronize()", "failed"),
    "teardown": ("def test_culprit(crash_at_the_end): pass", "error"),
}


def check_blame(run, kind, gpu, *options, **environment):
    source, outcome = CULPRITS[kind]
    result = run(FAULTY % source, f"--gpukern-device={gpu},cpu", *options, **environment)
    culprit = f"culprit[{gpu}]" if "gpukern_device" in source else "culprit"
    assert result.outcomes == {
        f"before[{gpu}]": "passed",
        "before[cpu]": "passed",
        culprit: outcome,
        f"after[{gpu}]": "skipped",
        "after[cpu]": "passed",
        "after_on_the_default_device": "skipped",
        "wrong": "failed",
    }
    summary = f"A kernel faulted in test_it.py::test_{culprit}"
    for part in (summary, "for this reason: 2.", "CUDA_ERROR_ILLEGAL_ADDRESS", ": crash"):
        assert part in result.stdout


@pytest.mark.parametrize("kind", CULPRITS)
@pytest.mark.slow
def test_a_fault_fails_its_own_test_alone(run, fake, kind):
    check_blame(run, kind, "cuda:1", **fake)


@pytest.mark.slow
def test_a_fault_is_reported_through_xdist(run, fake):
    check_blame(run, "unnoticed", "cuda:0", "-p", "xdist", "-n1", **fake)


@pytest.mark.parametrize("kind", CULPRITS)
def test_a_real_fault_fails_its_own_test_alone(run, gpu, kind):
    check_blame(run, kind, gpu)


def test_a_fault_while_a_file_is_imported_is_that_files(run, fake):
    result = run(FAULTY % "crash()", **fake)
    assert (result.returncode, result.outcomes) == (pytest.ExitCode.INTERRUPTED, {})
    assert "A kernel faulted in test_it.py\n" in result.stdout
