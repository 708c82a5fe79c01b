"""What the rest of the package relies on."""

import threading

import numpy as np
import pytest
from support import output_of

import gpukern as gk
from gpukern import _core, _libraries
from gpukern._compile import Program, Unit, expand, in_background, number_type, pointer_to

SOURCE = """
struct Pair { int count; double *values; };
__device__ int calls;
__constant__ float gain;
__global__ void k(double *x, double a) { *x = a * gain; ++calls; }
__global__ void other(Pair pair) {}"""
DOUBLE = number_type("double", "f8")


def unit(source=SOURCE, **keywords):
    return Unit(expand(source, None), **keywords)


def test_declared_parameters_change_one_kernel_only(device):
    program = Program(unit())
    declared = [("x", pointer_to(DOUBLE)), ("a", DOUBLE)]
    told = program.load("k", device, "told", declared=lambda: declared, computes_float64=False)
    plain = program.load("k", device, "plain")
    assert told.signature == "k(double* x, double a)"
    assert "double" not in plain.signature
    assert [x._traits.info.entry.computes_float64 for x in (told, plain)] == [False, True]
    with pytest.raises(TypeError, match="float32"):
        told(gk.zeros(1, np.float32), 1)
    with pytest.raises(gk.CompileError, match=r"\[8, 8\] bytes"):
        program.load("k", device, "short", declared=lambda: declared[:1])


def test_a_kernel_knows_its_variables_and_its_author(device):
    for ours in (False, True):
        traits = Program(unit(ours=ours)).load("k", device, "k")._traits
        assert traits.user_wrote != ours
        assert {x.name: x.in_constant_memory for x in traits.variables()} == {
            "calls": False,
            "gain": True,
        }
        assert [x.nbytes for x in traits.writable_memory()] == [4]


def test_results_cannot_be_changed():
    compiled = unit().compile((9, 0))
    with pytest.raises(TypeError):
        compiled.kernels["k"] = None
    # Only what is immutable throughout has a hash.
    parts = [*compiled.kernels.values(), *compiled.variables.values()]
    assert len(set(parts)) == len(parts) >= 4


def test_layouts_of_structs():
    ((_, pair),) = unit().functions((9, 0), ())["other"].parameters
    assert [(x.name, x.offset) for x in pair.members] == [("count", 0), ("values", 8)]
    assert pair.members[1].ctype == pointer_to(DOUBLE)


def test_compiles_are_under_way_together(monkeypatch):
    monkeypatch.setenv("GPUKERN_CACHE_SIZE", "0")
    meeting, compile_ = threading.Barrier(2, timeout=60), _core.compile
    monkeypatch.setattr(_core, "compile", lambda *args: (meeting.wait(), compile_(*args))[1])
    shared = unit("template <int N> __global__ void k(int *x) { *x = N; }")
    waits = [
        in_background(lambda n=n: shared.compile((9, 0), f"k<{n}>", typed=False, cubin=False))
        for n in (12345, 54321)
    ]
    assert [b"12345" in wait().ptx for wait in waits] == [True, False]


@pytest.mark.parametrize("use", ["tex1Dfetch<float>(0, 1)", "cudaSuccess", "sqrt(*x)"])
def test_a_minimal_compile_keeps_what_the_source_uses(use):
    source = f"__global__ void k(float *x) {{ *x = {use}; }}"
    assert unit(source, minimal=True).compile((9, 0), typed=False, cubin=False).kernels


POINTERS = """
struct Space { double *work; long long pitch; int *flags[20]; };
__device__ __forceinline__ double *row(const Space &space, int k) {
    return space.work + k * space.pitch;
}
__global__ void k(const Space space, int n) {
    bool swapped = false;
    for (int step = 0; step < n; ++step, swapped = !swapped)
        for (int i = 0; i < n; ++i) row(space, swapped)[i] += row(space, !swapped)[i];
}"""


@pytest.mark.parametrize("option", ["-G", "--device-debug", "-Ofc=max"])
def test_an_unoptimised_compile_leaves_later_code_as_it_was(option):
    """In a process of its own, since NVRTC would keep the damage."""
    if option.startswith("-Ofc") and _libraries.compiler().version < (12, 9):
        pytest.skip("this NVRTC has no such option")
    script = f"""
from gpukern._compile import _nvrtc
def ptx(*options):
    options = _nvrtc.for_ptx(_nvrtc.all_options(options, [], (9, 0), minimal=True))
    return _nvrtc.start({POINTERS!r}, "k.cu", {{_nvrtc.PREAMBLE: ""}}, options, None)().ptx
first, unoptimised, second = ptx(), ptx({option!r}), ptx()
print(len(first) > 0, unoptimised != first, second == first)"""
    assert output_of(script).split() == ["True"] * 3


def test_signatures_are_read_where_nvrtc_cannot_be_copied():
    script = """
    import resource, sys
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    print(gk.Module("__global__ void k(const float *x) {}")["k"].signature)
    print("memfd:libnvrtc" in open("/proc/self/maps").read())
    sys.executable = "/no/python"
    try:
        gk.Module("__global__ void k() {}")
    except gk.CompileError as error:
        print("`ulimit -f`" in str(error), "/no/python" in str(error))
    """
    lines = output_of(script, "cpu", GPUKERN_CACHE_SIZE="0").splitlines()
    assert lines == ["k(const float* x)", "False", "True True"]


def test_the_copy_of_nvrtc_is_not_mistaken_for_other_libraries_from_memory():
    """The loader knows a library by its path, even once that descriptor is closed."""
    script = """
    import ctypes, os
    def load_from_descriptors(path):
        files = [open(path, "rb") for _ in range(8)]
        libraries = [ctypes.CDLL(f"/proc/self/fd/{file.fileno()}") for file in files]
        for file in files:
            file.close()
        return libraries
    path, before = gk._core.__file__, os.listdir("/proc/self/fd")
    load_from_descriptors(path)
    print(gk.Module("__global__ void k(int n) {}")["k"].signature)
    print(os.listdir("/proc/self/fd") == before)
    print(any(hasattr(library, "nvrtcVersion") for library in load_from_descriptors(path)))
    """
    lines = output_of(script, "cpu", GPUKERN_CACHE_SIZE="0").splitlines()
    assert lines == ["k(int n)", "True", "False"]
