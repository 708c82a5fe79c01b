"""Sources that NVRTC alone would get wrong."""
# ruff: noqa: E501

import numpy as np
import pytest
from support import output_of

import gpukern as gk
from gpukern._compile import Unit, expand

# Each has the size and alignment that nvcc gives P.
LAYOUTS = [
    ("typedef struct { float x, y, z; } __align__(16) P;", 16, 16),
    ("struct P { float x, y, z; } __attribute__((aligned(16)));", 16, 16),
    ("union P { char c[5]; } /* } */\n __builtin_align__(2 * sizeof(int));", 8, 8),
    ("struct P { char c; double d; } __attribute__((packed));", 9, 1),
    ("struct P { char c; double d; } __attribute__((packed)) __align__(4);", 12, 4),
    ("struct P { char c; double d; } __attribute__((packed, aligned(2)));", 10, 2),
    ("struct P { struct { char d; } __align__(8) e[2]; char c; } __align__(32);", 32, 32),
    ("enum P { a, b } __attribute__((packed));", 1, 1),
    ("template <class T> struct V; template <> struct V<int> { int x; } __align__(8); using P = V<int>;", 8, 8),
    ("#define ALIGN(n) __align__(n)\n#define WIDE ALIGN(16)\ntypedef struct { int x; } WIDE P;", 16, 16),
    ("#define DECLARE(name) typedef struct { int x; } \\\n __align__(8) name;\nDECLARE(P)", 8, 8),
    ("typedef struct { float x, y, z; } P __align__(16);", 12, 16),
    ("struct P { int x; }; __device__ struct P f() { return {}; } __align__(16) __device__ P p;", 4, 4),
]  # fmt: skip
MEASURE = "__global__ void k(int *x) { x[0] = sizeof(P), x[1] = alignof(P), x[2] = __LINE__; }"


def measured(source, **keywords):
    x = gk.zeros(3, np.int32)
    gk.Module(f"{source}\n{MEASURE}", **keywords)["k"](x)
    return x.get().tolist()


@pytest.mark.parametrize(("declaration", "size", "alignment"), LAYOUTS)
def test_attributes_after_a_closing_brace_mean_what_they_do_in_nvcc(
    device, declaration, size, alignment
):
    assert measured(declaration) == [size, alignment, declaration.count("\n") + 2]


def test_they_do_in_a_header_and_through_an_option(device, tmp_path):
    (tmp_path / "p.h").write_text("typedef struct { float x, y, z; } WIDE P;")
    options = ["-DWIDE=__align__(16)", f"-I{tmp_path}"]
    assert measured("#include <p.h>", options=options) == [16, 16, 2]


def test_an_attribute_that_is_a_statement_stays(device):
    cases = "case 0: ++a; if (a) { ++a; } __attribute__((fallthrough)); case 1: ++a;"
    function = f"__device__ void f(int a) {{ switch (a) {{ {cases} }} }}"
    assert measured(f"{function}\nstruct P {{ int x; }};") == [4, 4, 3]


def test_arguments_are_checked_against_them(device):
    kernel = gk.Module(LAYOUTS[0][0] + "__global__ void k(P *p) { p[0] = p[1]; }")["k"]
    record = np.dtype({"names": list("xyz"), "formats": ["f4"] * 3, "itemsize": 16})
    with pytest.raises(ValueError, match="aligned to 16"):
        kernel(gk.zeros(9, np.float32)[1:].view(record))


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("#define BEGIN(x) struct x\nBEGIN(P) { int x; } __align__(16);", r"\(2\).*after `struct`"),
        ("struct P { int x; }\n#if 1\n__align__(16)\n#endif\n;", r"\(3\).*after `struct`"),
        ("struct P { double d; int i; } __align__(4);", "less than the default"),
    ],
)
def test_those_that_cannot_are_refused(device, declaration, message):
    with pytest.raises(gk.CompileError, match=message):
        measured(declaration)


def test_a_deep_expression_compiles_even_in_a_thread_with_a_small_stack(device):
    code = """
    import threading
    threading.stack_size(1 << 18)
    def work():
        x, horner = gk.zeros(1), "1 + t * (" * 1000 + "1" + ")" * 1000
        gk.Module(f"__global__ void k(double *x, double t) {{ *x = {horner}; }}")["k"](x, 1)
        print(x.item())
    threading.Thread(target=work).start()"""
    assert output_of(code, device) == "1001.0\n"


def nested(opening, closing, depth):
    return f"__global__ void k(int *x) {{ *x = {opening * depth}1{closing * depth}; }}"


def test_nesting_up_to_the_limit_compiles():
    unit = Unit(expand(nested("(", ")", 19_999), None))
    assert unit.compile((9, 0), typed=False, cubin=False).kernels


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("(", ")"), ("- ", ""), ("(int)", ""), ("*x ? 0 : ", ""), ("*x = ", "")],
)
def test_deeper_nesting_is_refused(device, opening, closing):
    with pytest.raises(gk.CompileError, match="nest more than 20,000 deep"):
        gk.Module(nested(opening, closing, 20_001))
