import os
import re
import subprocess

import numpy as np
import pytest
from support import COMPLEXES, random_array

import gpukern as gk

# CUDA C, and NumPy's way, in terms of complex a and b.
EXPRESSIONS = {
    "a + b - a * b": lambda a, b: a + b - a * b,
    "a / b": lambda a, b: a / b,
    "2 * a + b / 3.0 - 1.5f + 1u / b - (1 - a)": lambda a, b: 2 * a + b / 3 - 1.5 + 1 / b - (1 - a),
    "(a += b, a *= 2, a /= b, a -= 1, -a)": lambda a, b: 1 - (a + b) * 2 / b,
    "abs(a) + norm(b) + arg(a)": lambda a, b: abs(a) + abs(b) ** 2 + np.angle(a),
    "conj(a) + real(b) + imag(b)": lambda a, b: a.conj() + b.real + b.imag,
    "gk::polar(abs(a), b.real())": lambda a, b: abs(a) * np.exp(1j * b.real),
    "pow(a, 3) + pow(b, -2)": lambda a, b: a**3 + b**-2,
    "pow(a, 0.5) + pow(2, b)": lambda a, b: a**0.5 + 2**b,
    "pow(a, b)": lambda a, b: a**b,
    "(a == a) + (a != b) + (a == 0) + isnan(a) + isfinite(a)": lambda a, b: np.full(a.shape, 3),
    **{
        f"{name}(a)": lambda a, b, name=name: getattr(np, name)(a)
        for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
}


def evaluate(expressions, a, b):
    stores = "".join(
        f"{{ T a = x[i], b = y[i]; out[{k} * n + i] = {text}; }}\n"
        for k, text in enumerate(expressions)
    )
    source = f"""using T = %(T)s;
    __global__ void k(T *out, const T *x, const T *y, int n) {{
        for (auto i : gk::grid_stride(n)) {{ {stores} }}
    }}"""
    out = np.empty((len(expressions), a.size), a.dtype)
    gk.Module(source, {"T": a.dtype})["k"](gk.Out(out), gk.In(a), gk.In(b), a.size, size=a.size)
    return out


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_arithmetic_and_functions(device, dtype):
    a, b = random_array((2, 200), dtype)
    tolerance = 30 * np.finfo(dtype).eps
    for (text, reference), row in zip(
        EXPRESSIONS.items(), evaluate(EXPRESSIONS, a, b), strict=True
    ):
        expected = reference(a.astype(np.clongdouble), b.astype(np.clongdouble))
        np.testing.assert_allclose(row, expected, tolerance, tolerance, False, err_msg=text)


def test_complex_functions_at_the_ends_of_the_range(device):
    a = np.array([1e308 + 1e308j, 1e-300 - 1e-300j, -4 + 0j, complex(-4, -0.0), 0j, 800 + 1j])
    b = np.array([1e308 + 1e307j, 1e-300j, 2, 1j, 1, 1])
    results = evaluate(["a / 2 / b * 2", "sqrt(a)", "abs(a)", "tanh(a.real() + T(0, 1))"], a, b)
    expected = [a / 2 / b * 2, np.sqrt(a), abs(a), np.tanh(a.real + 1j)]
    np.testing.assert_allclose(results, expected, rtol=1e-14, equal_nan=False)


def test_one_template_serves_reals(device):
    a, b = random_array((2, 50), np.float32)
    expressions = [
        "norm(a) + conj(b) + real(a) + imag(a)",
        "pow(abs(a), 0.5) * sqrt(2) + fmax(b, 0)",
    ]
    expected = [a * a + b + a, np.sqrt(2 * abs(a)) + np.maximum(b, 0)]
    np.testing.assert_allclose(evaluate(expressions, a, b), expected, 1e-6, 1e-6, equal_nan=False)


def test_max_and_min_propagate_nan(device):
    a, b = np.array([1, np.nan, 3]), np.array([np.nan, 2, -1])
    results = evaluate(["gk::max(a, b)", "gk::min(a, b)", "gk::max(a, 2)"], a, b)
    np.testing.assert_array_equal(results, [np.maximum(a, b), np.minimum(a, b), np.maximum(a, 2)])


def test_layouts_precisions_and_constants(device):
    source = """
    using C = gk::complex<float>; using Z = gk::complex<double>;
    static_assert(sizeof(C) == 8 && alignof(C) == 4 && sizeof(Z) == 16 && alignof(Z) == 8);
    static_assert(sizeof(C() * 2.0) == 8 && sizeof(C() * Z()) == 16 && sizeof(uint16_t) == 2);
    __constant__ Z constant(M_PI, -INFINITY);
    __global__ void k(double *x) {
        __shared__ Z shared;
        shared = constant;
        x[0] = shared.real(), x[1] = shared.imag(), x[2] = NAN, x[3] = FLT_MAX, x[4] = DBL_EPSILON;
        x[5] = INT64_MIN, x[6] = FLT_MIN, x[7] = DBL_MAX;
    }"""
    x, single, double = gk.empty(8), np.finfo("f4"), np.finfo("f8")
    gk.Module(source)["k"](x)
    expected = [np.pi, -np.inf, np.nan, single.max, double.eps, -(2.0**63), single.tiny, double.max]
    np.testing.assert_array_equal(x.get(), expected)


def test_the_stand_ins_have_the_limits_of_the_hosts_headers(device):
    """An #if would take one that is missing for 0."""
    includes = "".join(
        f"#include <{x}.h>\n" for x in ["float", "limits", "math", "stdint", "stdlib"]
    )

    def preprocessed(text, option):
        command = [os.environ.get("CC", "cc"), "-std=c11", "-E", option, "-"]
        return subprocess.check_output(command, input=includes + text, text=True)

    kinds = "FLT_|DBL_|U?INT|U?L?LONG_|[SU]?CHAR_|U?SHRT_|PTRDIFF_|SIZE_|RAND_|EXIT_"
    names = re.findall(rf"#define ((?:{kinds})\w*) ", preprocessed("", "-dM"))
    values = preprocessed("".join(f"@{name}" for name in names), "-P").split("@")[1:]
    assert {"UINTPTR_MAX", "CHAR_MIN", "DBL_TRUE_MIN"} < set(names)
    checks = "".join(f"x[{i}] = {names[i]} == {value};" for i, value in enumerate(values))
    decides = "\n#if UINTPTR_MAX < 1ull << 32 || CHAR_MAX < 127 || __WORDSIZE != 64\n#error\n#endif"
    source, x = f"{includes}__global__ void k(bool *x) {{ {checks} }}", gk.zeros(len(names), bool)
    gk.Module(source + decides, prelude=False)["k"](x)
    assert [name for name, agrees in zip(names, x.get(), strict=True) if not agrees] == []


def test_the_stand_ins_leave_a_source_its_own_constants(device):
    source = """#define RAND_MAX 32767
    #include <stdlib.h>
    constexpr int FP_ZERO = 0, FP_ONE = 1 << 16; // NVRTC has no fpclassify to need the first.
    __global__ void k(int *x) { *x = RAND_MAX + FP_ZERO + FP_ONE; }"""
    gk.Module(source)["k"](x := gk.zeros(1, np.int32))
    assert x.item() == 32767 + 65536


def test_directives_know_the_devices_byte_order_and_sizes(device):
    source = """__global__ void k(int *x) {
        #if __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__ && __SIZEOF_POINTER__ == 8 && _LP64
        *x = __SIZEOF_LONG__ == sizeof(long) && __SIZEOF_INT__ == sizeof(int);
        #endif
    }"""
    gk.Module(source)["k"](x := gk.zeros(1, np.int32))
    assert x.item() == 1


@pytest.mark.parametrize("block", [1, 7, 32, 33, (5, 7, 3), 993, 1024])
def test_warp_and_block_reductions_reach_every_thread(device, block):
    source = """
    struct Span { short first, last; char count; };
    __global__ void k(int *out, const int *x) {
        int i = gk::thread_index();
        auto join = [](Span a, Span b) { return Span{a.first, b.last, char(a.count + b.count)}; };
        Span span = gk::block_reduce(Span{short(i), short(i), 1}, join);
        out[5 * i] = gk::block_reduce(x[i], gk::max);
        out[5 * i + 1] = gk::block_reduce(x[i], gk::min);
        out[5 * i + 2] = gk::warp_reduce(x[i], gk::plus);
        out[5 * i + 3] = span.first;
        out[5 * i + 4] = span.last;
    }"""
    n = np.prod(block)
    x, out = random_array(n, "int16").astype("int32"), np.empty((n, 5), np.int32)
    gk.Module(source)["k"](gk.Out(out), gk.In(x), grid=1, block=block)
    warps = np.add.reduceat(x, np.arange(0, n, 32)).repeat(32)[:n]
    np.testing.assert_array_equal(out.T, np.broadcast_arrays(x.max(), x.min(), warps, 0, n - 1))


@pytest.mark.parametrize(
    "own",
    [
        "typedef double real; __device__ real f() { return real(2); }",
        "__device__ double imag = 2; __device__ double f() { return imag; }",
        "template <class T> __device__ T norm(T x) { return x; }"
        "__device__ double f() { return norm(2.0); }",
        "#define M_PI 2\ntypedef unsigned int uint32_t; __device__ double f() { return M_PI; }",
    ],
)
def test_a_sources_own_names_win(device, own):
    x = gk.empty(1)
    gk.Module(own + "\n__global__ void k(double *x) { *x = f(); }")["k"](x)
    assert x.get()[0] == 2


@pytest.mark.parametrize("prelude", [True, False])
def test_host_headers_have_stand_ins(device, prelude):
    names = ["stdio", "stdlib", "string", "math", "stdint", "stddef", "assert", "float", "limits"]
    headers = [*(f"{name}.h" for name in names), *(f"c{name}" for name in names)]
    source = "".join(f"#include <{name}>\n" for name in [*headers, "cuda.h", "cuda_runtime.h"])
    source += (
        "__global__ void k(double *x) { assert(x); *x = std::sqrt(4) + std::uint8_t(CHAR_BIT); }"
    )
    x = gk.empty(1)
    gk.Module(source, prelude=prelude)["k"](x)
    assert x.get()[0] == 10


def test_the_prelude_can_be_left_out(device):
    with pytest.raises(gk.CompileError, match="gk"):
        gk.Module("__global__ void k(gk::complex<float> *z) {}", prelude=False)


def value_of(expression, before="", **keywords):
    x = gk.empty(1)
    gk.Module(f"{before}\n__global__ void k(double *x) {{ *x = {expression}; }}", **keywords)["k"](
        x
    )
    return x.get()[0]


@pytest.mark.parametrize("name", ["norm", "conj", "real", "imag"])
@pytest.mark.parametrize(
    "scope",
    ["%s", "namespace { %s }", 'extern "C++" { %s }', "namespace m { %s } using namespace m;"],
)
def test_a_sources_own_function_wins_even_where_ours_fits_better(device, name, scope):
    own = scope % f"__device__ double {name}(double) {{ return 7; }}"
    assert value_of(f"{name}(3.0f) + gk::norm(2) * {name}(1)", own) == 35


def test_so_does_one_that_a_macro_declares(device):
    own = "#define DECLARE(f) __device__ double f(double) { return 7; }\nDECLARE(conj)"
    assert value_of("conj(3.0f)", own) == 7


@pytest.mark.parametrize("use", ["apply(conj)", "[] { auto f = conj; return f(1); }()"])
def test_a_sources_own_function_can_be_passed(device, use):
    own = """__device__ double conj(double) { return 7; }
    template <class F> __device__ double apply(F f) { return f(1); }"""
    assert value_of(use, own) == 7


def test_ours_serve_beside_a_sources_own_for_other_types(device):
    own = "__device__ float norm(float2 v) { return v.x; }"
    uses = "norm(float2{1, 0}) + norm(3.0f) + ::norm(gk::complex<float>(3, 4)) + norm('\\2')"
    assert value_of(uses + " + sizeof(conj(1.0f)) + imag(1ull) + real(1ll)", own) == 44


def test_an_error_beside_one_of_those_names_is_the_only_one(device):
    with pytest.raises(gk.CompileError, match="incompatible") as failure:
        value_of("norm(2.0) + f(x)", "__device__ double f(int *p) { return norm(1.0); }")
    assert "1 error detected" in str(failure.value)


def test_a_headers_own_function_wins_too(device, tmp_path):
    (tmp_path / "own.h").write_text("__device__ inline double\nnorm(double x) { return fabs(x); }")
    assert value_of("norm(-3.0f)", "#include <own.h>", include_dirs=[tmp_path]) == 3


@pytest.mark.parametrize(
    "before",
    [
        "// double norm(double x);",
        "struct V { __device__ double norm() const { return 1; } };",
        "namespace other { __device__ double norm(double); }",
        "__device__ double f(double a) { if (a > norm(a)) return norm(a); return a * norm(a); }",
        "__device__ double c = 2 * norm(2.0);",
        "#define SQUARE(x) norm(x)",
        "__global__ void norm(float *) {}",
    ],
)
def test_norm_of_a_real_stays_where_the_source_has_no_rival(device, before):
    assert value_of("norm(3.0f)", before) == 9


def test_macros_from_options_do_not_reach_the_prelude(device):
    options = ["-DR=2", "-DA", "-D", "n=10", "--define-macro=real=double", "-DF(a)=(a + 1)"]
    assert value_of("real(R + A + F(n)) + sqrt(4)", options=options) == 16
    undefined = "#ifdef A\n#error\n#endif"
    assert value_of("(assert(false), 1)", undefined, options=["-DA", "-UA", "-DNDEBUG"]) == 1


def test_macros_before_a_stand_in_do_not_break_it(device):
    before = "".join(f"#define {name} 1\n" for name in "ABTab") + "#include <math.h>"
    assert value_of("pow(2, 3) + A", before, prelude=False) == 9


@pytest.mark.parametrize("options", [["-std=c++11"], ["--std", "c++14"]])
def test_an_older_standard_is_raised_for_the_prelude(device, options):
    assert value_of("__cplusplus", options=options) == 201703
    assert value_of("__cplusplus", options=options, prelude=False) < 201703


def test_an_include_folder_may_have_its_own_standard_headers(device, tmp_path):
    for name in ("math", "limits", "float", "stdint"):
        (tmp_path / f"{name}.h").write_text(f"#define OWN_{name} 1")
    before = "#include <math.h>\n#include <cmath>"
    assert value_of("OWN_math + std::sqrt(4) + CHAR_BIT", before, include_dirs=[tmp_path]) == 11


def test_a_test_of_cudas_version_takes_the_branch_that_nvcc_takes(device):
    before = "#include <cuda.h>\n#if CUDA_VERSION >= 9000\n#define NEW 1\n#endif"
    assert value_of("NEW + (CUDA_VERSION == CUDART_VERSION)", before) == 2
