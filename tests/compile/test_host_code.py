"""Whole programs, with main() and the rest of the host's code, give their kernels."""
# ruff: noqa: E501

import pickle

import numpy as np
import pytest
from support import assert_same, output_of, sweep

import gpukern as gk
from gpukern._compile._host_code import _attempts, _branches
from gpukern.pycuda import driver
from gpukern.pycuda.compiler import SourceModule

HEADER = r"""#ifndef COMMON_H
#define COMMON_H
#include <cuda_runtime.h>
#include <stdexcept>

#define CHECK(call) do { cudaError_t status = (call); \
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status)); } while (0)
#define BOTH __host__ __device__

struct Line {
    float slope, offset;
    BOTH float at(float x) const { return slope * x + offset; }
    void print() const { std::cout << slope << "x + " << offset << '}' << std::endl; }
    friend std::ostream &operator<<(std::ostream &out, Line line) { return out << line.slope; }
};

class Timer {
    cudaEvent_t start{};
  public:
    Timer() : start{nullptr} { CHECK(cudaEventCreate(&start)); }
};
#endif
"""
PROGRAM = r"""// Exercise 2 — “évaluer” a line. __global__ void commented() {
#include <iostream>
#include <vector>
#include <sys/time.h>
#include "common.h"
using namespace std;

const int BLOCK = 1'024 / 32;
static vector<float> results(BLOCK);
__constant__ float bias;

void evaluate(vector<float> &x);
__global__ void evaluate(float *x, Line line) {
	uint i = blockIdx.x * BLOCK + threadIdx.x;
	x[i] = std::max(line.at(x[i]), 0.f) + bias;
}
template <class T> __global__ void where(T *line) { *line = __LINE__; }

void evaluate(vector<float> &x) {
    float *d;
    CHECK(cudaMalloc(&d, x.size() * sizeof *d));
    evaluate<<<1, BLOCK>>>(d, Line{2, 1});
}

int main(int argc, char **argv) try {
    Timer timer;
#ifdef _WIN32
    if (argc) {
#else
    if (argv) {
#endif
        evaluate(results);
    }
    cout << R"(done })" << endl;
} catch (...) { return EXIT_FAILURE; }
"""
MAIN = "\n#include <iostream>\nint main() { std::cout << 1; k<<<1, 1>>>(nullptr); }\n"
SEVEN = "__global__ void k(int *x) { *x = 7; }"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The program, as an editor on Windows saves it."""
    folder = tmp_path_factory.mktemp("program")
    for name, text in {"program.cu": PROGRAM, "common.h": HEADER}.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder


def assert_evaluates(module):
    x = gk.arange(32, dtype=np.float32)
    module.variable("bias").set(np.float32(100))
    module["evaluate"](x, (2, -9), grid=1, block=32)
    assert_same(x, np.maximum(2 * np.arange(32, dtype=np.float32) - 9, 0) + 100)


def test_a_program_gives_its_kernels(device, folder):
    module = gk.Module.load(folder / "program.cu")
    assert (module.kernels, module.log) == (("evaluate",), "")
    assert_evaluates(module)
    assert_evaluates(pickle.loads(pickle.dumps(module)))


def test_it_gives_instances_of_its_templates_and_lines_keep_their_numbers(device, folder):
    line = gk.zeros(1, np.int64)
    gk.Module.load(folder / "program.cu")["where<long>"](line)
    assert line.item() == 17


def test_its_text_serves_with_a_byte_order_mark_and_crlf(device, folder):
    text = (folder / "program.cu").read_bytes().decode()
    assert_evaluates(gk.Module(text, include_dirs=[folder]))


def test_the_pycuda_layer_takes_a_program(device):
    x = np.zeros(1, np.int32)
    SourceModule(SEVEN + MAIN).get_function("k")(driver.Out(x), block=(1, 1, 1))
    assert x[0] == 7
    with pytest.raises(driver.CompileError, match=r'\(2\): error: identifier "y" is undefined'):
        SourceModule("__global__ void k(int *x) {\n *x = y; }" + MAIN)


def test_an_error_points_into_the_users_template(device):
    source = (
        "#include <string>\nstd::string name = %(TEXT)s;\n__global__ void k(%(T)s *x) { *x = y; }"
    )
    with pytest.raises(gk.CompileError) as raised:
        gk.Module(source + MAIN, {"T": np.int32, "TEXT": '"a"\n"b"\n"c"'})
    assert '<source>(3): error: identifier "y" is undefined' in str(raised.value)
    assert "k(%(T)s *x)" in str(raised.value)
    assert "iostream" not in str(raised.value)


def kernel(value):
    return f"\n__global__ void k(int *x) {{ *x = {value}; }}"


# fmt: off
GIVING_SEVEN = sweep(
    [
        "#include <string>\ntemplate <class T> struct Traits { static const int value = 1; };\n"
        'template <> struct Traits<int> { static const int value = 7; static std::string name() { return "int"; } };' + kernel("Traits<int>::value"),
        '#include "absent.h"\n#define NAMED(a, b) a##b\nconst int seven_ = 7;\nint x;' + kernel("NAMED(seven, _)"),
        "#if defined(__GNUC__) && __unix__ && (__x86_64__ || __aarch64__)\n#define ALIGNED __attribute__((aligned(8)))\n#else\n#define ALIGNED\n#endif\n"
        "struct ALIGNED S { char a; };" + kernel("sizeof(S) - 1"),
        "#if __has_include(<limits>)\n#include <limits>\n#define N std::numeric_limits<signed char>::digits\n#else\n#define N 1\n#endif\n"
        '#define HAS_ALL __has_include( "unistd.h" ) && __has_include(<sys/time.h>) && __has_include(<cublas_v2.h>)\n'
        "#if !(HAS_ALL) || __has_include(<windows.h>) || __has_include(<sys/event.h>) || __has_include(<nowhere.h>)\n#undef N\n#define N 2\n#endif" + kernel("N"),
        "#define BOTH(name, value) __global__ void name(int *x) { *x = value; } \\\n"
        "void run_##name(std::vector<int> v) { /* a\n comment */ puts(\"}\"); \\\r\n name<<<1, 1>>>(nullptr); } \\\n"
        "__device__ int after_##name() { return 0; }\nBOTH(j, 8)\nBOTH(k, after_j() + __LINE__)",
        "#define ALL(X) X(A) X(B)\n#define ITEM(name) KIND_##name,\ntypedef enum { ALL(ITEM) } Kind;" + kernel("6 + KIND_B"),
        "#if BYTE_ORDER == BIG_ENDIAN || __BYTE_ORDER == __BIG_ENDIAN || __WORDSIZE != 64 || __SIZEOF_LONG__ != 8 || !_LP64 || UINTPTR_MAX < 1ull << 32\n"
        "#error another platform\n#endif\nstruct S { FILE *log; };" + kernel("std::int64_t(sizeof(S)) - 1"),
        "class Solver;\nclass Solver {\npublic:\nclass Settings { public: float dt; };\nenum Mode { A, B } mode;\nSolver(int);\nstatic constexpr int twice(int a) { return 2 * a; }\n"
        "static const int N = 1;\ntypedef std::vector<float> Values;\nprivate:\nValues v;\nstruct timeval t;\nstatic std::string title;\n};\n"
        "const int Solver::N;\nSolver::Solver(int) {}\nclass Log { std::string s; };\nstruct P { Log *log; };\n"
        "__device__ int f(Solver::Settings s, P) { return sizeof s.dt; }" + kernel("Solver::B + Solver::twice(Solver::N) + f({}, {})"),
    ],
    [
        '#define PRAGMA(x) _Pragma(#x)\n#define PACK(n) PRAGMA(pack(push, n))\nPACK(1)\nstruct Unused {};\nstruct A { char a; short b; };\n'
        '_Pragma("pack(pop)")\nvoid host() {}\nstruct B { char a; short b; };' + kernel("sizeof(A) + sizeof(B)"),
        "#define OVERRIDABLE virtual\nstruct S { OVERRIDABLE void print() { std::cout << 1; } double x; };" + kernel("sizeof(S) - 9"),
        "struct B { __device__ int get_a() const { return 1; } };\nstruct D : B { constexpr int get_a() const { return 7; } };\n#define GET(x, m) x.get_##m()" + kernel("GET(D(), a)"),
        "#include <cublas_v2.h>\nclass Log;\nstruct P { Log *log; cublasHandle_t handle; };\nclass Log { std::string s; };" + kernel("sizeof(P) - 9"),
        "#define CHECK(call) if (call) { std::cerr << 1; }\n#define LAUNCH(f) f<<<1, 1>>>(nullptr)\n"
        "#define KERNEL(name, value) __global__ void name(int *x) { *x = value; }\n#define LAUNCHER(name) void run_##name() { LAUNCH(name); }\n"
        "#define BOTH(name, value) KERNEL(name, value) LAUNCHER(name) struct Of##name { static void end() { CHECK(cudaFree(0)); } };\n"
        "#define ALL(X) X(j, 8) X(k, 7)\nALL(BOTH)",
        "#define JOIN(a, b) a##b\n#define REAL real_t\ntypedef short REAL;\nconst int JOIN(fo, ur) = 4;\nstruct JOIN(S, 1) { char a; };" + kernel("sizeof(real_t) + four + sizeof(S1)"),
        "#define VARIABLE(name) __device__ int name = 4;\n#define TABLE(name) const int name[] = {3, 1};\nVARIABLE(a)\nTABLE(b)" + kernel("a + b[*x]"),
        "static " + SEVEN,
        '#include "absent.h"\n' + "#ifndef UNUSED\n#define UNUSED 1\n#endif\n" * 2 + SEVEN,
        "typedef struct __align__(8) { char a; } S;\ntypedef struct alignas(4) { char a; } Unused;" + kernel("sizeof(S) - 1"),
        "#include <thrust/device_vector.h>" + kernel("thrust::plus<int>()(thrust::get<0>(thrust::make_tuple(3, 0)), thrust::make_pair(0, 4).second)"),
        "#include <immintrin.h>\n#include <cublas_v2.h>\n#ifndef N\n#define N 7\n#endif" + kernel("N"),
        "#define KERNEL(name, value) __global__ void name(int *x) { *x = value; }\nKERNEL(j, 8)\nKERNEL(k, 7)",
        "__host__ __device__ int f() {\n#ifdef __CUDA_ARCH__\nreturn 7;\n#else\nstd::cout << 1;\n#endif\n}" + kernel("f()"),
        "constexpr int square(int a) { return a * a; }" + kernel("square(3) - 2"),
        "__device__ int f(int) { return 7; }\nint f(double) { std::cout << 1; return 1; }" + kernel("f(0)"),
        "#include <cmath>" + kernel("std::abs(-3.5) * abs(-2.0)"),
        "#include <limits>" + kernel("std::numeric_limits<signed char>::digits"),
        "struct Owner { int *p; Owner() { cudaMalloc(&p, 4); } ~Owner() { cudaFree(p); } };\n__global__ void j(Owner o) { *o.p = 1; }\n" + SEVEN,
        "struct S { int a; __device__ S() : a(7) {} S(const std::string &); };" + kernel("S().a"),
        "template <class F> __global__ void each(F f) { f(); }\nvoid go(int *x) { each<<<1, 1>>>([=] __device__() { *x = 1; }); }\n" + SEVEN,
        "#include <thrust/device_vector.h>\n#include <cublas_v2.h>\nthrust::device_vector<int> all;" + kernel("cuCrealf(make_cuComplex(7, 1))"),
        "namespace host { int n; }\nnamespace card { __device__ int n = 7; }" + kernel("card::n"),
    ],
)
# Each would compile, or give another value, if too much were left out.
REFUSED = sweep(
    [
        ("__device__ int unused() {\n return y; }\n" + SEVEN, r'\(2\): error: identifier "y"'),
        ("__device__ int f(double) { return 7; }\nint f(int) { std::cout << 1; return 1; }" + kernel("f(0)"), r"only the host can run:\n<source>\(2\)"),
        ("\nconst float *data;" + kernel("*data"), r"\(2\): error: device code uses the host's variable data"),
        ('#include "absent.h"\n#ifndef N\n#define N 7\n#endif' + kernel("N"), r"\(2\).* depends on N, which absent.h may define"),
    ],
    [
        ("#include <cublas_v2.h>\n#if CUBLAS_VER_MAJOR < 11\n#define N 1\n#endif" + kernel("N"), "CUBLAS_VER_MAJOR, which cublas_v2.h may define"),
        ("void host() { if (1) {\n}" + kernel("7") + "\n}", r"\(3\): error"),
        ("#ifdef _WIN32\n" + SEVEN, r"\(1\): error: the #endif for this directive is missing\n.*\n *\^$"),
        ("#include <vector> /* unclosed\n" + SEVEN, "comment unclosed"),
        ('#include "absent.h"\n#ifndef WIDE\n#define WIDE 0\n#endif\n#if WIDE\n#define N 8\n#else\n#define N 7\n#endif' + kernel("N"), "depends on WIDE"),
        ('#include "absent.h"\n#ifndef PACKED\n#define PACKED\n#endif\nstruct PACKED S { char a; int b; };' + kernel("sizeof(S)"), "depends on PACKED"),
        ("struct S { int a; std::string s; };\n__global__ void k(S *s) { s->a = 7; }", r"(?s)\(2\): error.*\(1\): error"),
        ("const int N = 1; struct S { std::string s; static const int N = sizeof(std::string), M = N; };" + kernel("S::M"), r"\(2\): error"),
        ("const int N = 1; struct S { std::string s; static const int N = sizeof(std::string); enum { M = N }; };" + kernel("S::M"), r"\(2\): error"),
        ("struct S { enum { N = 7 }; std::string s; };" + kernel("S::N + sizeof(S)"), r"(?s)\(2\): error.*\(1\): error"),
        ("struct S { inline static int scale; };" + kernel("S::scale"), "the host's variable scale"),
        ("namespace card { __device__ int n; }\nint n;" + kernel("n"), r"\(2\).*the host's variable n"),
        ("#define SETTING(name) int name = 7;\nSETTING(n)" + kernel("n"), r"\(2\).*the host's variable n"),
        ("#define BOTH(name) void run() { \\\n name<<<1, 1>>>(0); } \\\n __global__ void name(int *x) { *x = y; }\nBOTH(k)", r'\(4\): error: identifier "y"'),
        ("#define RUN(MARK) MARK void run() { k<<<1, 1>>>(0); }\n" + SEVEN + "\nRUN(__global__)", r"\(3\): error"),
        ("#define FREE(p) if (p) { cudaFree(p); }\n#define KERNEL(body) __global__ void k(int *x) { body }\nKERNEL(FREE(x))", r"\(3\): error"),
        ("struct S { int a; typename Host::template Of<int> b; };" + kernel("sizeof(S)"), r"(?s)\(2\): error.*\(1\): error"),
        ('#include "absent.h"\nstruct S { int a; FIELD(int, b); };' + kernel("sizeof(S)"), r"(?s)\(3\): error.*\(2\): error"),
        ('#include "absent.h"\nstruct S { int a; FIELD(int, b) void print() {} };' + kernel("sizeof(S)"), r"(?s)\(3\): error.*\(2\): error"),
        ('#include "absent.h"\nstruct S { char a; int b; } PACKED;' + kernel("sizeof(S)"), r"\(2\).*depend on PACKED, from absent.h"),
        ("static int scale;" + kernel("scale"), "the host's variable scale"),
        ("__host__ int f() { return 7; }" + kernel("f()"), r"\(1\).*marked __host__ alone"),
        ("__global__ void k(int *x) {\n if (x) { *x = 7;\n}", r'\(1\): note.* to match this "\{"|expected a "\}"'),
        ("__global__ void k(int *x) { *x = 7; }\n *x = 8; }", r"\(2\): error"),
        ("_global_ void j(int *x) { *x = 1; }\n" + SEVEN, r"\(1\): error"),
        ("#define KERNEL(name, value) __global__ void name(int *x) { *x = value; }\nKERNEL(k, y)", r'\(2\): error: identifier "y"'),
        ('static_assert(sizeof(int) == 8, "wide");\n' + SEVEN, "static assertion failed"),
        ("#if __CUDA_ARCH__ < 99000\n#error too old\n#endif\n" + SEVEN, r"\(2\).*too old"),
        ("__global__ void j() {}\n__global__ void k(int *) { j<<<1, 1>>>(); }", r"\(2\): error"),
        ("#include <vector>\nstruct S { std::vector<int> v; int a; };" + kernel("sizeof(S)"), r"(?s)\(3\): error.*\(2\): error"),
        ("template <class T> struct A { static const int v = 1; };\ntemplate <> struct A<int> { static const int v = 7; std::string s; };" + kernel("A<int>::v"), r"(?s)\(3\): error.*\(2\): error"),
        ('const int N = 1;\nnamespace a { const int N = std::string("a").size();' + kernel("N") + "}", r'\(3\): error: identifier "N"'),
        ("struct S { std::string name(); };\ntemplate <class T> __device__ auto f(T, int) -> decltype(&T::name, 1) { return 7; }\n"
         "template <class T> __device__ int f(T, long) { return 1; }" + kernel("f(S(), 0)"), r"\(1\): error"),
        ('#include "absent.h"' + kernel("N"), r'(?s)identifier "N".*absent.h was not found'),
    ],
)
# fmt: on


@pytest.mark.parametrize("source", GIVING_SEVEN, ids=range(len(GIVING_SEVEN)))
def test_what_the_kernel_needs_stays(device, source):
    module, x = gk.Module(source + MAIN), gk.zeros(1, np.int32)
    module["k"](x)
    assert x.item() == 7
    assert ("absent.h was not found" in module.log) == ("absent.h" in source)


@pytest.mark.parametrize("option", sweep(["-G"], ["-rdc=true"]))
def test_a_hosts_function_of_the_same_name_gets_no_code(device, option):
    source = """__host__ int show(int a) { std::cout << a; return a; }
        __device__ int f(int) { return 7; }
        extern "C" int f(double a) { return show(a); }"""
    gk.Module(source + kernel("f(0)") + MAIN, options=[option])["k"](x := gk.zeros(1, np.int32))
    assert x.item() == 7


@pytest.mark.parametrize(("source", "message"), REFUSED, ids=range(len(REFUSED)))
def test_an_error_in_the_devices_code_is_never_hidden(device, source, message):
    with pytest.raises(gk.CompileError, match=message):
        gk.Module(source + MAIN)


@pytest.mark.parametrize("start", ["int unused() { return y; }", '#include "absent.h"'])
def test_every_error_counts_in_a_source_without_host_code(device, start):
    with pytest.raises(gk.CompileError, match=r"\(1\): (catastrophic )?error"):
        gk.Module(f"{start}\n#include <math.h>\n{SEVEN}")


def test_a_source_that_compiles_is_taken_whole_and_loads_no_parser(device):
    code = """
        import sys
        module = gk.Module('''int scale = 7;
            int main() { return scale; }
            __global__ void k(int *x) { *x = scale; }''')
        module["k"](x := gk.zeros(1, np.int32))
        print(x.item(), "tree_sitter" in sys.modules)
    """
    assert output_of(code, device) == "7 False\n"


def test_a_program_past_the_limit_of_size_is_refused(device, monkeypatch):
    monkeypatch.setattr(_branches, "MAX_CHARACTERS", 1000)
    with pytest.raises(gk.CompileError, match="more than 1,000 characters"):
        gk.Module(MAIN + "void host() { std::cout << 1; }\n" * 40)


def test_a_program_past_the_limit_of_compiles_says_so(device, monkeypatch):
    monkeypatch.setattr(_attempts, "MAX_ATTEMPTS", 1)
    with pytest.raises(gk.CompileError, match="not all left out after 1 compiles"):
        gk.Module("struct S { std::string s; };\nbool operator<(S, S);\n" + SEVEN + MAIN)


def test_a_program_past_the_limit_of_nesting_is_refused(device):
    with pytest.raises(gk.CompileError, match="nest more than 100 deep"):
        gk.Module(MAIN + "namespace a {" * 101 + "}" * 101)
