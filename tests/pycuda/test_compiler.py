import tempfile

import numpy as np
import pytest

from gpukern.pycuda import _nvcc, characterize, driver, gpuarray, tools
from gpukern.pycuda.compiler import DynamicSourceModule, SourceModule

COMPLEX = """#define T %(T)s
#include <pycuda-complex.hpp>
#include <stdio.h>
#include <math.h>
__global__ void apply(T *out, const T *in, T c) {
    __shared__ double bytes[2];
    volatile T *slot = (T *)bytes;
    T z = *in, sum;
    for (uint i = 0; i < %(N)d; i++) sum += i %% 2 ? z : c;
    *slot = z;
    T kept = *slot;
    T results[] = {sum, kept, z * c - 2.0, 1 / z, conj(z), T(abs(z), arg(z)), T(norm(z), M_PI),
                   exp(z), log(z), log10(z), sqrt(z), sin(z), tanh(z), pow(z, 3), pow(z, c),
                   pycuda::polar(z.real(), z._M_im), T(pycuda::complex<float>(z == z, z != c))};
    for (T result : results) *out++ = result;
}"""


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_inside_the_wrap(device, dtype):
    module = SourceModule(COMPLEX % {"T": tools.dtype_to_ctype(dtype), "N": 5})
    z, c = dtype(0.75 - 1.5j), dtype(2 + 0.5j)
    expected = [2 * z + 3 * c, z, z * c - 2, 1 / z, z.conj(), abs(z) + 1j * np.angle(z)]
    expected += [abs(z) ** 2 + 1j * np.pi, np.exp(z), np.log(z), np.log10(z), np.sqrt(z)]
    expected += [np.sin(z), np.tanh(z), z**3, z**c, z.real * np.exp(1j * z.imag), 1 + 1j]
    out = np.empty(len(expected), dtype)
    module.get_function("apply")(driver.Out(out), driver.In(z), c, block=(1, 1, 1))
    np.testing.assert_allclose(out, expected, rtol=20 * np.finfo(dtype).eps, equal_nan=False)


def result_of(module, name="put"):
    out = gpuarray.zeros(1, np.int32)
    module.get_function(name)(out, block=(1, 1, 1))
    return out.get()[0]


def test_a_source_may_close_the_wrap_or_do_without(device):
    body = "template <int N> __device__ int value() { return N % 4; }\n"
    kernel = "__global__ void put(int *out) { *out = value<7>(); }"
    assert result_of(SourceModule(f'}}\n{body}extern "C" {{ {kernel}')) == 3
    bare = SourceModule(body + kernel, no_extern_c=True)
    assert result_of(bare) == result_of(bare, "_Z3putPi") == 3


def test_nvcc_options_and_headers(device, tmp_path):
    (tmp_path / "own.h").write_bytes("\ufeff// café\r\n#define OWN 30\r\n".encode())
    options = ["-O3", "-use_fast_math", "-arch=sm_20", "-Xcompiler", "-fPIC", "-std=c++11"]
    options += ["-DA=4", "-D", "B=500", "--maxrregcount 32", "-Xptxas", "-O2", "-lineinfo", "-m64"]
    source = """\ufeff#include "own.h"
        #include <iostream>
        using namespace std;
        __global__ void put(int *out) { register int own = OWN; *out = own + A + B; }"""
    module = SourceModule(source, options=options, arch="sm_35", include_dirs=[str(tmp_path)])
    assert result_of(module) == 534


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-gencode arch=compute_70,code=sm_70 -lcudadevrt -L /x -rdc=true -ccbin g++ -g", ""),
        ("--expt-relaxed-constexpr -Wno-deprecated-gpu-targets --compiler-options -Wall", ""),
        ("-e kernel --entries=other -dc --relocatable-device-code true", ""),
        ("-arch sm_90a", "-arch=sm_90a"),
        ("-ftz true -fmad=false -std c++20", "--ftz=true --fmad=false --std=c++20"),
        ("-Xptxas=-v,-O1 -isystem /x", "--ptxas-options=-v --ptxas-options=-O1 --include-path=/x"),
        ("-w -G -lineinfo --novel", "-w -G -lineinfo --novel"),
    ],
)
def test_translation_of_options(given, expected):
    assert _nvcc.translate(given.split(), (9, 0)) == expected.split()


def test_messages_have_the_users_line_numbers(device):
    with pytest.raises(driver.CompileError, match=r'\(2\): error: identifier "y"') as caught:
        SourceModule("__global__ void put(int *x) {\n  *x = y;\n}")
    assert '"y"' in caught.value.stderr
    with pytest.warns(UserWarning, match=r"\(1\): warning.*unused"):
        SourceModule("__global__ void put() { int unused; }")
    with pytest.raises(driver.CompileError, match="--novel"):
        SourceModule("", options=["--novel"])


@pytest.mark.parametrize(
    ("source", "feature"),
    [
        ("texture<float, 2> t;", "textures"),
        ("__global__ void a() {}\n__global__ void b() { a<<<1, 1>>>(); }", "dynamic parallelism"),
    ],
)
def test_unsupported_code_names_its_feature(device, source, feature):
    with pytest.raises(driver.Error, match=f"does not support {feature}"):
        SourceModule(source)


PUT = "__global__ void put(int *out) { *out = 7; }"


def test_a_source_is_anything_that_prints_as_one(device):
    class Generated:
        def __str__(self):
            return PUT

    assert result_of(SourceModule(Generated())) == 7
    for wrong in (None, 3, PUT.encode(), [PUT]):
        with pytest.raises(TypeError, match="str or have __str__"):
            SourceModule(wrong)


def test_kept_files(device, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    SourceModule(PUT, keep=True)
    folder = tmp_path / capsys.readouterr().out.removeprefix("*** compiler output in ").strip()
    assert PUT in (folder / "kernel.cu").read_text()
    assert result_of(driver.module_from_file(folder / "kernel.ptx")) == 7
    assert (folder / "kernel.cubin").read_bytes().startswith(b"\x7fELF")
    with pytest.raises(driver.CompileError):
        SourceModule("no code", keep=True)
    assert "no code" in (tmp_path / capsys.readouterr().out.split()[-1] / "kernel.cu").read_text()


def test_a_tuner_can_compile_and_knows_what_to_skip(device):
    """Kernel Tuner passes these settings, and looks for these words of NVIDIA's tools."""
    capability = "{}{}".format(*device.compute_capability)
    settings = {"arch": f"compute_{capability}", "code": f"sm_{capability}", "cache_dir": False}
    settings["options"] = ["-Xcompiler=-Wall", "-e", "put"]
    assert result_of(DynamicSourceModule(PUT, **settings)) == 7
    greedy = "__global__ void put(int *x) { volatile __shared__ int s[99999]; *x = s[*x]; }"
    with pytest.raises(driver.CompileError) as caught:
        DynamicSourceModule(greedy, **settings)
    assert "uses too much shared data" in caught.value.stderr


def test_messages_follow_a_line_directive(cpu):
    """A tuner puts its parameters before the source, and numbers the lines afresh."""
    source = "#define A 1\n#define B 2\n#line 1\n__global__ void put(int *x) {\n  x[9] = %s;\n}"
    with pytest.raises(driver.CompileError, match=r"\(2\): error.*\n +x\[9\] = C;"):
        SourceModule(source % "C")
    with pytest.raises(driver.Error, match=r"line 2: x\[9\] = B;"):
        result_of(SourceModule(source % "B"))


def test_a_half_is_passed_as_its_bits(device):
    source = """#include <cuda_fp16.h>
        extern "C" __global__ void put(__half *out, __half x) { *out = x; }"""
    put, out = SourceModule(source, no_extern_c=True).get_function("put"), gpuarray.empty(2, "f2")
    put(out, np.float16(1.5).view(np.uint16), block=(1, 1, 1))
    put.prepare("PH").prepared_call(1, 1, out[1:], np.float16(-3).view(np.uint16))
    assert out.get().tolist() == [1.5, -3]


def test_a_tuner_knows_a_launch_that_lacks_registers(gpu):
    source = """__global__ void put(volatile int *x) {
        int kept[100];
        _Pragma("unroll") for (int i = 0; i < 100; ++i) kept[i] = *x;
        _Pragma("unroll") for (int i = 0; i < 100; ++i) *x = kept[99 - i];
    }"""
    put = SourceModule(source).get_function("put")
    with pytest.raises(driver.LaunchError, match="too many resources requested for launch"):
        put(driver.mem_alloc(4), block=(1024, 1, 1))


def test_sizeof(device):
    assert characterize.sizeof("Padded", "struct Padded { char c; double d; };") == 16
