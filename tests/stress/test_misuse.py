"""Wrong types, shapes, strides and huge numbers: an exception, and never a crash."""

import json

import numpy as np
import pytest
from stress.jobs import SCRIPT_PATH
from support import run_python

import gpukern as gk
from gpukern.pycuda import driver


@pytest.mark.slow
def test_every_entry_point_refuses_wrong_arguments(device, tmp_path):
    diary = tmp_path / "diary"
    diary.touch()
    code = f"""
    import json
    from stress import misuse
    thrower = misuse.Thrower({str(diary)!r})
    thrower.throw_aliens()
    thrower.throw_at_random(2)
    if misuse.EXHAUSTIVE:
        thrower.throw_every_oddity()
    names = [entry.name for entry in thrower.entries]
    print(json.dumps([list(thrower.findings.values()), names, thrower.outcomes]))
    """
    # ASan notes each absurd allocation on stderr.
    result = run_python(code, device, timeout=1800, PYTHONPATH=SCRIPT_PATH, TMPDIR=str(tmp_path))
    assert result.returncode == 0, f"{result.stderr}\nThe last call: {diary.read_text().strip()}"
    findings, names, outcomes = json.loads(result.stdout.splitlines()[-1])  # keep=True prints too.
    print(len(names), "entry points:", outcomes)
    assert not findings, "\n".join(findings)
    assert outcomes["refused"] > outcomes["returned"] > 100
    for name in ("sin", "DeviceArray.__iadd__", "ode.solve_ivp", "pycuda.driver.memcpy_htod"):
        assert f"gpukern.{name}" in names


def test_the_cpu_device_runs_no_kernel_on_memory_that_does_not_exist(cpu):
    with pytest.raises(driver.LogicError, match="no memory is there"):
        driver.memset_d32(4096, 1, 8)


def test_pycuda_copies_respect_the_bounds_of_a_native_array(device):
    x = gk.asarray(np.arange(8, dtype=np.uint8))
    assert driver.from_device(x[2:], 6, np.uint8).tolist() == [2, 3, 4, 5, 6, 7]
    with pytest.raises(driver.LogicError, match="8 bytes of an array that spans 1"):
        driver.from_device(x[::-1], 8, np.uint8)
    with pytest.raises(ValueError, match="read-only"):
        driver.memset_d8(x.imag, 1, 8)


def test_an_empty_array_cannot_take_a_shape_whose_strides_overflow(device):
    with pytest.raises(ValueError, match="too big"):
        gk.vdot(gk.empty((0, 2**62), np.uint8), gk.empty(0, complex))
