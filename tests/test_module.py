import gc
import pickle
import threading
import time

import numpy as np
import pytest
from support import assert_same, output_of

import gpukern as gk

NAMES = """
extern "C" __global__ void c_style(int *x) { *x = 1; }
__global__ void mangled(int *x) { *x = 2; }
namespace outer { namespace inner { __global__ void nested(int *x) { *x = 3; } } }
namespace { __global__ void unnamed(int *x) { *x = 4; } }
static __global__ void internal(int *x) { *x = 5; }
__global__ void twice(int *x) { *x = 6; }
__global__ void twice(float *x) { *x = 7; }
template <class T, int N> __global__ void store(T *x) { *x = N; }
template __global__ void store<int, 8>(int *);
"""
SCALE = (
    "__global__ void scale(float *x, float a, int n) { if (threadIdx.x < n) x[threadIdx.x] *= a; }"
)


def result_of(kernel, dtype=np.int32):
    x = gk.zeros(1, dtype)
    kernel(x)
    return x.get()[0]


def test_the_main_job(device):
    source = """
    __global__ void get_error(double *worst, %(T)s err[1][%(N)s]) {
        worst[0] = err[0][0].real();
        for (int j = 1; j < %(N)s; ++j)
            if (worst[0] < err[0][j].real()) worst[0] = err[0][j].real();
    }"""
    errors = np.random.default_rng(0).normal(size=2000).view(complex)
    err, worst = gk.asarray(errors), gk.empty(1)
    gk.Module(source, {"T": err.dtype, "N": err.size})["get_error"](worst, err)
    assert worst.get()[0] == gk.max(err.real) == errors.real.max()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("c_style", 1),
        ("mangled", 2),
        ("_Z7mangledPi", 2),
        ("nested", 3),
        ("outer::inner::nested", 3),
        ("unnamed", 4),
        ("internal", 5),
        ("twice(int *)", 6),
        ("store<int, 8>", 8),
        ("store<int32_t, 4 + 4>", 8),
        ("store<int, 9>", 9),
    ],
)
def test_kernels_are_found_by_plain_names(device, name, value):
    assert result_of(gk.Module(NAMES)[name]) == value


def test_every_listed_name_finds_its_kernel(device):
    module = gk.Module(NAMES)
    assert len({module[name].signature for name in module.kernels}) == 8
    assert "mangled" in module
    assert ".entry c_style" in module.ptx


@pytest.mark.parametrize("name", ["absent", "store", "absent<int>"])
def test_unknown_name_lists_those_present(device, name):
    with pytest.raises(KeyError, match=r"no kernel is named.*c_style.*mangled"):
        gk.Module(NAMES)[name]


def test_overloads_must_be_told_apart(device):
    with pytest.raises(KeyError, match=r"ambiguous.*twice\(int\*\), twice\(float\*\)"):
        gk.Module(NAMES)["twice"]


def test_an_instance_is_checked_like_any_kernel(device):
    module = gk.Module(NAMES)
    assert result_of(module["store<double, 3>"], float) == 3
    with pytest.raises(TypeError, match=r"double\*.*int32"):
        result_of(module["store<double, 3>"])
    with pytest.raises(gk.CompileError, match="store<3>"):
        module["store<3>"]


def test_signature_shows_names_and_types(device):
    source = """struct Pair { int a; float b; };
    __global__ void k(const float *__restrict__ x, gk::complex<double> z[1][5], size_t n,
                      Pair p, bool) { z[0][0] = *x; }"""
    expected = "k(const float* x, complex<double> z[][5], unsigned long n, Pair p, bool)"
    assert gk.Module(source)["k"].signature == expected


def test_a_kernel_outlives_its_module(device):
    kernel = gk.Module(NAMES)["mangled"]
    gc.collect()
    gk.synchronize()
    assert result_of(kernel) == 2


VARIABLES = """
struct Body { float mass; double position[3]; };
__constant__ float weights[2][3];
namespace state { __device__ int counter = 5; }
__device__ Body body;
__device__ const int fixed[2] = {1, 2};
template <class T>
__global__ void use(T *x) { *x = weights[1][2] + body.position[1] + state::counter++; }
__global__ void plain(float *x) { *x = weights[1][2] + body.position[1] + state::counter++; }
"""


@pytest.mark.parametrize("name", ["plain", "use<float>"])
def test_kernels_and_instances_share_the_modules_variables(device, name):
    module = gk.Module(VARIABLES)
    module.variable("weights").set(np.arange(6.0).reshape(2, 3))
    module.variable("body").set(np.array((1, [10, 20, 30]), module.variable("body").dtype))
    assert [result_of(module[name], "f4") for _ in range(2)] == [30, 31]
    assert result_of(module["plain"], "f4") == 32
    assert_same(module.variable("counter"), np.int32(8))


@pytest.mark.parametrize(
    ("declaration", "variable"),
    [
        ("template <class T> __device__ T total;", "total<T>"),
        ("template <class T> __device__ T &total() { static T x; return x; }", "total<T>()"),
        ("static __device__ int &total() { static int x; return x; }", "total()"),
        ("namespace { template <class T> __device__ T total; }", "total<T>"),
    ],
)
def test_instances_share_variables_that_only_they_have(device, declaration, variable):
    module = gk.Module(f"""{declaration}
    template <class T> __global__ void add(T value) {{ {variable} += value; }}
    template <class T> __global__ void get(T *x) {{ *x = {variable}; }}""")
    module["add<int>"](3)
    module["add<int32_t>"](4)
    assert result_of(module["get<int>"]) == 7


@pytest.mark.parametrize(
    ("name", "size"), [("k<__half>", 2), ("norm<float>", 4), ("conj<double>", 8)]
)
def test_instances_with_names_that_the_prelude_knows(device, name, size):
    head = f"template <class T> __global__ void {name.partition('<')[0]}(T *, int *x)"
    gk.Module(head + " { *x = sizeof(T); }")[name](None, x := gk.zeros(1, np.int32))
    assert x.item() == size


@pytest.mark.parametrize(("placeholder", "params"), [("%(n)d", None), ("%(n)5d", {"n": 1})])
def test_a_placeholder_that_reaches_the_compiler_gets_a_hint(device, placeholder, params):
    with pytest.raises(gk.CompileError, match=r"still contains %\(n\).*pass params"):
        gk.Module(f"__global__ void k(int *x) {{ *x = {placeholder}; }}", params)
    with pytest.raises(gk.CompileError) as caught:
        gk.Module("__global__ void k(int *x, int n) { *x = 5 %(n);\n oops; }")
    assert "params" not in str(caught.value)


def test_a_thread_compiles_after_the_main_one_has_ended(device):
    code = """
    import threading
    def work():
        threading.main_thread().join()
        print(gk.Module("__global__ void k() {}").kernels)
    threading.Thread(target=work).start()
    """
    assert output_of(code, device, GPUKERN_CACHE_SIZE="0") == "('k',)\n"


def test_variables_keep_their_module_and_their_constness(device):
    fixed = gk.Module(VARIABLES).variable("fixed")
    gk.synchronize()
    assert_same(fixed, np.array([1, 2], np.int32))
    with pytest.raises(ValueError, match="read-only"):
        fixed.fill(0)
    with pytest.raises(KeyError, match=r"absent is no.*weights"):
        gk.Module(VARIABLES).variable("absent")


def test_compile_error_shows_the_users_line_with_a_caret(device):
    source = "%(HELPERS)s\n__global__ void k(%(T)s *x) {\n\t/* é */ x[%(N)s] = oops;\n}"
    with pytest.raises(gk.CompileError) as caught:
        gk.Module(source, {"HELPERS": "\n\n\n", "T": np.complex64, "N": 1000000})
    lines = str(caught.value).splitlines()
    assert lines[1] == '<source>(3): error: identifier "oops" is undefined'
    assert lines[2] == "  \t/* é */ x[%(N)s] = oops;"
    assert lines[3] == "  \t" + " " * 19 + "^"


def test_assembler_error_shows_the_users_line(device):
    with pytest.raises(gk.CompileError, match=r'<source>\(2\):\n  asm\("bogus;"\);'):
        gk.Module('__global__ void k() {\n asm("bogus;");\n}')


def test_warnings_are_in_the_log(device):
    assert "never referenced" in gk.Module("__global__ void k() { int unused; }").log


def test_options_reach_the_compiler(device):
    source = "__global__ void k(int *x) { *x = VALUE; }"
    assert result_of(gk.Module(source, options=["-DVALUE=7", "--use_fast_math"])["k"]) == 7
    assert result_of(gk.Module(source, options=["-DVALUE=8", "-G", "-std=c++20"])["k"]) == 8
    with pytest.raises(gk.CompileError, match=r"(?s)-Xcompiler.*not nvcc's"):
        gk.Module(source, options=["-Xcompiler"])
    with pytest.raises(TypeError, match="must be a list"):
        gk.Module(source, options="-DVALUE=7")


def save_as_windows_does(path, text, encoding="utf-8-sig"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding=encoding, newline="\r\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_files_as_people_save_them(device, tmp_path, encoding):
    folder = tmp_path / "my kernels é"
    files = {
        "main.cu": '#include "a.h"\n#include <b.h>\n// größe\n'
        "__global__ void k(%(T)s *x) { *x = f(); }",
        "a.h": '#pragma once\n// µ\n#include "more/b.h"\n__device__ int f() { return B; }',
        "more/b.h": '#pragma once\n#include "../a.h"\nconstexpr int B = \\\n 42;',
    }
    for name, text in files.items():
        save_as_windows_does(folder / name, text, encoding)
    module = gk.Module.load(folder / "main.cu", {"T": "int"}, include_dirs=[folder / "more"])
    assert result_of(module["k"]) == 42


def test_source_that_was_read_with_its_byte_order_mark(device):
    assert result_of(gk.Module("\ufeff" + NAMES.replace("\n", "\r\n"))["mangled"]) == 2


def test_unreadable_sources_are_explained(device, tmp_path):
    save_as_windows_does(tmp_path / "wide.cu", NAMES, "utf-16")
    with pytest.raises(gk.CompileError, match="UTF-8"):
        gk.Module.load(tmp_path / "wide.cu")
    with pytest.raises(FileNotFoundError):
        gk.Module.load(tmp_path / "absent.cu")
    with pytest.raises(TypeError, match=r"Module\.load"):
        gk.Module(tmp_path / "wide.cu")
    with pytest.raises(gk.CompileError, match="include_dirs"):
        gk.Module('#include "absent.h"')


def test_error_in_a_header_names_the_header(device, tmp_path):
    (tmp_path / "bad.h").write_text("\nint x = oops;")
    with pytest.raises(gk.CompileError, match=r"bad\.h\(2\).*\n.*int x = oops"):
        gk.Module('#include "bad.h"', options=[f"-I{tmp_path}"])


def check_untyped_scale(kernel):
    x = gk.ones(4, np.float32)
    kernel(x, np.float32(3), np.int32(4), grid=1, block=4)
    assert_same(x, np.full(4, 3, np.float32))
    for arguments, message in [
        ((x, 3.0, np.int32(4)), "NumPy scalar"),
        ((x, np.float64(3), np.int32(4)), "has 4 bytes.*float64, which has 8"),
        ((x, x, np.int32(4)), "NumPy scalar"),
        ((x, np.float32(3)), "takes 3 arguments"),
    ]:
        with pytest.raises(TypeError, match=message):
            kernel(*arguments, grid=1, block=4)


def test_ptx_files_check_count_and_widths(device, tmp_path):
    save_as_windows_does(tmp_path / "scale.ptx", "// é\n" + gk.Module(SCALE).ptx)
    check_untyped_scale(gk.Module.load(tmp_path / "scale.ptx")["scale"])


def test_malformed_ptx_is_an_error(device, tmp_path):
    (tmp_path / "bad.ptx").write_text(gk.Module(SCALE).ptx.replace("ret;", "ret ret ret"))
    with pytest.raises(gk.CompileError):
        gk.Module.load(tmp_path / "bad.ptx")["scale"]


def write_cubin(path):
    module = gk.Module(SCALE + "__device__ int answer = 42;")
    path.write_bytes(module._home.compiled.cubin)
    return path


def test_cubin_files_need_a_stated_configuration(gpu, tmp_path):
    module = gk.Module.load(write_cubin(tmp_path / "scale.cubin"))
    assert (module.kernels, module.ptx) == (("scale",), None)
    assert module.variable("answer").view(np.int32).get()[0] == 42
    check_untyped_scale(module["scale"])
    with pytest.raises(TypeError, match="block="):
        module["scale"](None, np.float32(3), np.int32(0), size=4)


def test_a_cubin_needs_a_gpu(cpu, tmp_path):
    with pytest.raises(gk.DeviceError, match="needs a GPU"):
        gk.Module.load(write_cubin(tmp_path / "scale.cubin"))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_truncated_cubin_is_refused(device, tmp_path, kept):
    path = write_cubin(tmp_path / "scale.cubin")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(gk.CompileError, match="not a cubin"):
        gk.Module.load(path)


def test_a_module_follows_its_arrays_to_every_device(device):
    kernel = gk.Module(SCALE)["scale"]
    for other in gk.devices():
        x = gk.ones(4, np.float32, device=other)
        kernel(x, 2, 4, size=4)
        assert_same(x, np.full(4, 2, np.float32))


def test_other_threads_run_during_a_compile():
    source = f"__global__ void k(double *x) {{ *x = tgamma(*x) + jn(3, *x) + {time.time_ns()}; }}"
    compiler = threading.Thread(target=gk.Module, args=(source,))
    ticks = 0
    compiler.start()
    while compiler.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks > 10


def test_deeply_nested_types_are_refused(device):
    structs = "struct S0 { int x; };" + "".join(
        f"struct S{i + 1} {{ S{i} s; }};" for i in range(70)
    )
    with pytest.raises(gk.CompileError, match="nested more than 64"):
        gk.Module(structs + "__global__ void k(S70 s) {}")


def test_kernels_and_streams_do_not_pickle(device):
    for thing in (gk.Module(SCALE)["scale"], gk.Stream()):
        with pytest.raises(TypeError, match="pickle"):
            pickle.dumps(thing)
