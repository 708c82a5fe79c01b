"""`%load_ext gpukern`, in a real Jupyter kernel."""

import functools

import pytest
from cells import error_text, printed, run_cells
from ode.problems import PAIR, VAN_DER_POL

PRINTER = r"""%%cuda
__global__ void count(int n) { for (int i = 0; i < n; ++i) printf("é %d\n", i); }
"""
# They run in order, in one kernel for each device.
CELLS = {
    "load": (
        "%load_ext gpukern\nimport numpy as np, gpukern as gk, sys\n"
        "print('libcuda' in open('/proc/self/maps').read())"
    ),
    "array": "x = gk.ones(5, np.float32); more = {'B': 10}; x",
    "define": """%%cuda T=x.dtype N = x.size, A=dict(a=3)["a"] options=["-DC=100"], **more
__global__ void affine(%(T)s *x) {
    for (auto i : gk::grid_stride(%(N)s)) x[i] = x[i] * %(A)s + %(B)s + C + i % 2;
}
namespace inner { __global__ void clear(%(T)s *x) { x[0] = 0; } }""",
    "launch": "affine(x, size=5); clear(x); print(x)",
    "named": r"""%%cuda module TEXT="{x} $x y=1"
__device__ int total = 7;
template <class T> __global__ void say(T) { printf("%(TEXT)s\n"); }""",
    "use named": "print(module.variable('total')); module['say<int>'](0)",
    "program": """%%cuda
#include <iostream>
__global__ void hello() { printf("line %d\\n", __LINE__); }
int main() { hello<<<1, 1>>>(); std::cout << "host"; }""",
    "use program": "hello()",
    "overloads": (
        "%%cuda\n__global__ void both(int) {}\n__global__ void both(float) {}\n"
        "__global__ void in() { int unused; }"
    ),
    "template alone": "%%cuda\ntemplate <class T> __global__ void hidden(T) {}",
    "name clash": "%%cuda both\n__global__ void both() {}",
    "compile error": "\n\n%%cuda T=int\n__global__ void clear(%(T)s *x) {\n    *x = %(T)s(y);\n}",
    "template error": "%%cuda\n\n__global__ void clear(%(T)s *x) {}",
    "still bound": "print(clear.signature, 'both' in globals())",
    "bad value": "%%cuda T=missing\n//",
    "flag": "%%cuda -O3\n//",
    "bracket": "%%cuda T=(\n//",
    "printer": PRINTER,
    "no wait": "count(2)",
    "in order": "print('a'); count(1); gk.synchronize(); print('b'); count(2)",
    "before an error": "count(1); 1 / 0",
    "more than a pipe": "count(20_000)",
    "after": "print('alone')",
    "capture": "%%capture caught\ncount(2)",
    "captured": "print(repr(caught.stdout))",
    "reload": "%reload_ext gpukern\ncount(1)",
    "await": "import asyncio\nawait asyncio.sleep(0)\ncount(1)",
    "subprocess": "import subprocess; subprocess.run(['echo', 'child']); print('parent')",
    "progress": (
        "gk.ode.solve_ivp(PAIR, (0, 1), [1.0, 1.0], args=(VAN_DER_POL, 1.0), progress=True);"
    ),
    "model": """%%cuda decay RATE=-2
__device__ %(T)s rhs(int i, double t, gk::State y) { return %(RATE)s * (%(N)s %% 2) * y[i]; }""",
    "solve": "print(round(gk.ode.solve_ivp(decay, (0, 1), [1.0], rtol=1e-8).y[0, -1], 5))",
    "faulty model": "%%cuda\n\n__device__ double rhs(int i, double t, gk::State y) { return z; }",
    "solve faulty": "gk.ode.solve_ivp(rhs, (0, 1), [1.0])",
    "model's options": "%%cuda prelude=False\n__device__ double event(double t, gk::State y);",
    "define fault": "%%cuda\n__global__ void wild(int *x) { *x = 1; }",
    "fault": "wild(None)",
    "after fault": "print('on')",
}


@functools.cache
def session(device):
    problem = f"PAIR, VAN_DER_POL = {PAIR!r}, {VAN_DER_POL}"
    return run_cells({"problem": problem, **CELLS}, device)


pytestmark = pytest.mark.xdist_group("magic")


@pytest.fixture
def outputs(device):
    return session(device)


def test_loading_does_not_start_the_driver(outputs):
    assert printed(outputs["load"]) == "False\n"


def test_an_array_is_shown_with_its_values(outputs, device):
    (shown,) = outputs["array"]
    assert shown.data["text/plain"] == f"<DeviceArray float32 (5,) on {device}>\n[1. 1. 1. 1. 1.]"
    assert shown.data["text/html"].count("<td>1.</td>") == 5


def test_kernels_are_bound_with_the_parameters_filled_in(outputs):
    (shown,) = outputs["define"]
    assert shown.data["text/plain"] == "<Module with kernels: affine, inner::clear>"
    assert printed(outputs["launch"]) == "[  0. 114. 113. 114. 113.]\n"


def test_a_cell_gives_a_right_hand_side(outputs):
    assert printed(outputs["solve"]) == "0.13534\n"  # exp(-2)
    assert '(3): error: identifier "z" is undefined' in error_text(outputs["solve faulty"])
    assert "takes no prelude=" in printed(outputs["model's options"], "stderr")


def test_a_named_module_gives_variables_and_instances(outputs):
    assert printed(outputs["named"], "stderr") == ""
    assert printed(outputs["use named"]) == "7\n{x} $x y=1\n"


def test_a_whole_program_gives_its_kernels(outputs):
    assert printed(outputs["use program"]) == "line 3\n"


def test_warnings_and_unbound_kernels_are_reported(outputs):
    text = printed(outputs["overloads"], "stderr")
    assert '(4): warning #177-D: variable "unused"' in text
    assert "No Python name fits both(int), both(float), in." in text
    assert "%%cuda module" in printed(outputs["template alone"], "stderr")
    assert "both cannot name both" in printed(outputs["name clash"], "stderr")


def test_errors_count_the_cells_lines_and_have_no_traceback(outputs):
    assert error_text(outputs["compile error"]).startswith(
        'CompileError: could not compile <source>:\n<source>(5): error: identifier "y" is undefined'
        "\n      *x = %(T)s(y);\n                 ^\n"
    )
    text = error_text(outputs["template error"])
    assert text.startswith("TemplateError: cannot fill in 'T' on line 3")


def test_a_failed_cell_binds_nothing(outputs):
    assert printed(outputs["still bound"]) == "inner::clear(float* x) False\n"


def test_a_bad_line_is_explained(outputs):
    assert error_text(outputs["bad value"]) == (
        "NameError: name 'missing' is not defined\nThat is from `T=missing` on the %%cuda line."
    )
    assert "cannot read `-O3`" in printed(outputs["flag"], "stderr")
    assert "cannot read `T=(`" in printed(outputs["bracket"], "stderr")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("no wait", "é 0\né 1\n"),
        ("in order", "a\né 0\nb\né 0\né 1\n"),
        ("before an error", "é 0\n"),
        ("after", "alone\n"),
        ("capture", ""),
        ("captured", "'é 0\\né 1\\n'\n"),
        ("reload", "é 0\n"),
        ("await", "é 0\n"),
        ("subprocess", "child\nparent\n"),
    ],
    ids=lambda value: value if value in CELLS else "",
)
def test_printf_appears_in_its_cell(outputs, cell, expected):
    assert printed(outputs[cell]) == expected


def test_a_kernel_may_print_more_than_a_pipe_holds(outputs):
    lines = printed(outputs["more than a pipe"]).splitlines()
    assert lines == [f"é {i}" for i in range(20_000)]


def test_the_progress_bar_comes_without_warnings(outputs):
    shown = str(outputs["progress"])  # a widget if ipywidgets is installed, and otherwise text
    assert "solve_ivp: " in shown
    assert "Warning" not in shown


def test_a_fault_is_reported_once_in_its_cell(outputs):
    text = error_text(outputs["fault"])
    assert "KernelFault: " in text
    assert "wild" in text
    assert [x.output_type for x in outputs["after fault"]] == ["stream"]
