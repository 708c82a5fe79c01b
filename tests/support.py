"""Helpers that several test files share."""

import contextlib
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

import gpukern as gk

# Every new dtype and layout is a compile, so CI takes a sample.
EXHAUSTIVE = os.environ.get("GPUKERN_TEST_EXHAUSTIVE") == "1"

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *REALS, *COMPLEXES]

# Keeps a stream busy for about `nanoseconds`, then stores `value`.
DELAY = """
__global__ void delayed_store(int *x, int value, long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
    *x = value;
}"""


def random_array(shape, dtype, seed=0):
    """Normal values, or integers over the dtype's whole range."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = random.normal(size=shape)
    return np.asarray(
        values + 1j * random.normal(size=shape) if dtype.kind == "c" else values, dtype
    )


def assert_same(array, expected):
    """A device array has exactly this shape, dtype and data."""
    np.testing.assert_array_equal(array.get(), expected, strict=True)


def sweep(sample, rest):
    """Cases that each cost a compile. Unless it is exhaustive, a run with no GPU takes a sample."""
    return [*sample, *rest] if EXHAUSTIVE or gk.devices() != ["cpu"] else list(sample)


def sanitized():
    """gk.sanitize(), where the current device can be checked."""
    return gk.sanitize() if gk.current_device().kind == "cpu" else contextlib.nullcontext()


def without_unused_cubin():
    """Options that spare a large source the assembler, if there is no GPU to run what it makes."""
    return ["-arch=compute_90"] if gk.devices() == ["cpu"] else []


def groups_module():
    """The kernels that use cooperative groups."""
    return gk.Module.load(Path(__file__).with_name("groups.cu"))


def run_python(code, device=None, *, arguments=None, timeout=120, **environment):
    """Run code in a new interpreter, away from the checkout, with `gk` and `np` imported."""
    if device is not None:
        environment["GPUKERN_DEVICE"] = str(device)
    script = "import numpy as np, gpukern as gk\n" + textwrap.dedent(code)
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(
            [sys.executable, *(arguments or ["-c", script])],
            capture_output=True,
            text=True,
            cwd=folder,
            env={**os.environ, **environment},
            timeout=timeout,
        )


def output_of(code, device=None, **environment):
    """What `run_python` printed. It must succeed, and print no error."""
    result = run_python(code, device, **environment)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def build_driver(source, folder):
    """The environment in which a process gets this C file for its CUDA driver."""
    here = Path(__file__).parent
    options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{here.parent / 'csrc'}"]
    command = [os.environ.get("CC", "cc"), *options, here / source, "-o", "libcuda.so.1"]
    subprocess.run(command, cwd=folder, check=True)
    path = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    return {"LD_LIBRARY_PATH": path, "GPUKERN_DEVICE": ""}
