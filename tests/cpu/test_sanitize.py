"""Inside gk.sanitize(): races and reads of unwritten memory, and silence about correct code."""

import numpy as np
import pytest
from support import random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")

BLOCKS, THREADS = 3, 64
COUNT = BLOCKS * THREADS
FRAME = """__global__ void k(int *x, int *out) {
    __shared__ int s[64];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    %s
}"""


def run(body, preamble="", x=None):
    """Returns `out`, which starts as zeros, as does `x` unless it is given."""
    kernel, out = gk.Module(preamble + FRAME % body)["k"], gk.zeros(COUNT, "i4")
    x = gk.zeros(COUNT, "i4") if x is None else x
    with gk.sanitize():
        kernel(x, out, grid=BLOCKS, block=THREADS)
    return out.get()


EACH = np.arange(COUNT)
IN_BLOCK = EACH % THREADS
# A body with a place for its synchronisation, that synchronisation, the memory, and the result.
ORDERED_BY = {
    "read after write": (
        "s[t] = -1; __syncthreads(); s[t] = t; SYNC; out[i] = s[t ^ 32];",
        "__syncthreads()",
        "shared",
        IN_BLOCK ^ 32,
    ),
    "write after read": (
        "s[t] = t; __syncthreads(); out[i] = s[0]; SYNC; if (t == 0) s[0] = 9;"
        "__syncthreads(); out[i] += s[0];",
        "__syncthreads()",
        "shared",
        9,
    ),
    "write after write": (
        "if (t == 0) s[i / 999] = 1; SYNC; if (t == 40) s[0] = 2; __syncthreads(); out[i] = s[0];",
        "__syncthreads()",
        "shared",
        2,
    ),
    "within a warp": ("s[t] = t; SYNC; out[i] = s[t ^ 1];", "__syncwarp()", "shared", IN_BLOCK ^ 1),
    "within half a warp": (
        "s[t] = t; __syncwarp(15u << (t & 28)); SYNC; out[i] = s[t ^ 8];",
        "__syncwarp(t & 16 ? 0xffff0000 : 0xffff)",
        "shared",
        IN_BLOCK ^ 8,
    ),
    "atomic after its initialisation": (
        "if (t == 0) s[0] = 0; SYNC; atomicAdd(s, 1); __syncthreads(); out[i] = s[0];",
        "__syncthreads()",
        "shared",
        THREADS,
    ),
    "read after atomics": (
        "atomicAdd(x + blockIdx.x, 1); SYNC; out[i] = x[blockIdx.x];",
        "__syncthreads()",
        "global",
        THREADS,
    ),
    "bytes": (
        "((char *)x)[i] = t; SYNC; out[i] = ((char *)x)[i ^ 1];",
        "__syncwarp()",
        "global",
        IN_BLOCK ^ 1,
    ),
    "named barrier": (
        "if (t < 32) { s[t] = t; SYNC; } else { SYNC; out[i] = out[i - 32] = s[t - 32]; }",
        'asm volatile("bar.sync 1, 64;" ::: "memory")',
        "shared",
        IN_BLOCK % 32,
    ),
    "ticket": (
        """if (t == 0) { x[1 + blockIdx.x] = 5; SYNC; s[0] = atomicAdd(x, 1); }
        __syncthreads();
        if (s[0] == 2) for (int b = 0; b < 3; b++) out[64 * b + t] = __ldcg(x + 1 + b);""",
        "__threadfence()",
        "global",
        5,
    ),
    "flag": (
        """if (blockIdx.x == 2) { x[1 + t] = t; SYNC; __syncthreads(); *(volatile int *)x = 1; }
        while (!*(volatile int *)x);
        asm volatile("" ::: "memory");
        out[i] = x[1 + t];""",
        "__threadfence()",
        "global",
        IN_BLOCK,
    ),
    "spin lock": (
        "while (atomicCAS(x, 0, 1)); SYNC; out[x[1]++] = 1; SYNC; atomicExch(x, 0);",
        "__threadfence()",
        "global",
        1,
    ),
}


@pytest.mark.parametrize("name", ORDERED_BY)
def test_it_is_a_race_only_without_the_synchronisation(name):
    body, synchronisation, memory, expected = ORDERED_BY[name]
    np.testing.assert_array_equal(run(body.replace("SYNC", synchronisation)), expected)
    with pytest.raises(gk.KernelFault, match=f"k has a race in {memory} memory"):
        run(body.replace("SYNC", 'asm volatile("" ::: "memory")'))


def test_a_race_shows_both_threads():
    with pytest.raises(gk.KernelFault) as caught:
        run("if (i == 3) x[7] = 1;\nif (i == 70) *out = x[7];")
    assert str(caught.value).splitlines() == [
        "k has a race in global memory: it read 4 bytes of argument 'x' (int32[192], element 7) "
        "that another thread wrote, and nothing orders the two (between blocks, that takes "
        "grid.sync(), or __threadfence() and an atomic)",
        "  line 5: if (i == 70) *out = x[7];        block (1, 0, 0), thread (6, 0, 0)",
        "  line 4: if (i == 3) x[7] = 1;        block (0, 0, 0), thread (3, 0, 0)",
    ]


@pytest.mark.parametrize("body", ["*x += 1;", "*x = i;", "x[t] += 1;"])
def test_threads_that_update_one_element_race_but_only_when_sanitized(body):
    gk.Module(FRAME % body)["k"](gk.zeros(COUNT, "i4"), None, grid=BLOCKS, block=THREADS)
    with pytest.raises(gk.KernelFault, match="race in global memory"):
        run(body)


HARMLESS = {
    "agreeing writers": ('*x = 7; asm volatile("" ::: "memory"); out[i] = *x;', 7),
    "neighbouring bytes": ("((char *)x)[i] = 1; out[i] = 1;", 1),
    "a guess for compare-and-swap": (
        "int seen = *x, was; do was = seen; while ((seen = atomicCAS(x, was, was + 1)) != was);"
        "out[was] = 1;",
        1,
    ),
    "volatile within a warp": ("volatile int *v = s; v[t] = 4; out[i] = v[t ^ 1];", 4),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_overlap_is_no_race(name):
    body, expected = HARMLESS[name]
    np.testing.assert_array_equal(run(body), expected)


@pytest.mark.parametrize(
    ("body", "where"),
    [
        ("out[i] = x[i];", r"argument 'x' \(int32\[192\], element 0\)"),
        ("atomicAdd(x + 5, 1);", "argument 'x'.*element 5"),
        ("if (t < 63) s[t] = t; __syncthreads(); out[i] = s[t] + 1;", "variable 's'.*offset 252"),
        (
            "if (blockIdx.x == 0) s[t] = t; __syncthreads(); out[i] = s[t ^ 1];",
            r"block \(1, 0, 0\)",
        ),
        ("int *volatile p = (int *)malloc(4); out[i] = *p; free(p);", "a block from malloc"),
    ],
)
def test_a_read_of_unwritten_memory_faults(body, where):
    with pytest.raises(gk.KernelFault, match=f"(?s)4 bytes of unwritten memory in .*{where}"):
        run(body, x=gk.empty(COUNT, "i4"))


@pytest.mark.parametrize("size", [100, 100_000])
def test_a_partial_upload_writes_exactly_its_elements(size):
    x, out = gk.empty(size, "f4"), gk.empty(1, "f4")
    x[3:50].set(np.zeros(47, "f4"))
    peek = gk.Module("__global__ void peek(float *x, int i, float *out) { *out = x[i]; }")["peek"]
    with gk.sanitize():
        for index in (3, 49):
            peek(x, index, out)
        for index in (2, 50):
            with pytest.raises(gk.KernelFault, match=f"unwritten.*element {index}"):
                peek(x, index, out)


@pytest.mark.parametrize("writer", ["upload", "copy", "kernel", "sanitized kernel", "numpy"])
def test_memory_counts_as_written_whoever_wrote_it(writer):
    x, values = gk.empty(COUNT, "i4"), np.full(COUNT, 6, "i4")
    if writer == "upload":
        x.set(values)
    elif writer == "copy":
        x[...] = gk.asarray(values)
    elif writer == "kernel":
        gk.Module(FRAME % "x[i] = 6;")["k"](x, None, grid=BLOCKS, block=THREADS)
    elif writer == "sanitized kernel":
        run("x[i] = 6;", x=x)
    else:
        x = gk.from_dlpack(values)
    np.testing.assert_array_equal(run("out[i] = x[i] + 1;", x=x), 7)


@pytest.mark.parametrize("options", [(), ("-G",)])
@pytest.mark.parametrize(
    "declaration",
    [
        "struct S { char a; double b; }",
        "struct S { double b; short a; }",
        "struct alignas(16) S { int a; float b; }",
        "struct alignas(32) S { char a, b; }",
    ],
)
def test_copying_unwritten_padding_is_no_fault(declaration, options):
    module = gk.Module(
        declaration
        + """;
        __global__ void fill(void *to) { S *s = (S *)to + threadIdx.x; s->a = 1; s->b = 2; }
        __global__ void copy(void *from, int *out) {
            __shared__ S s[4];
            s[threadIdx.x] = ((S *)from)[threadIdx.x];
            __syncthreads();
            S other = s[3 - threadIdx.x];
            ((S *)from)[threadIdx.x] = other;
            out[threadIdx.x] = other.a + other.b;
        }""",
        options=options,
    )
    structs, out = gk.empty(4 * 32, "u1"), gk.empty(4, "i4")
    with gk.sanitize():
        module["fill"](structs, grid=1, block=4)
        module["copy"](structs, out, grid=1, block=4)
    assert out.get().tolist() == [3] * 4


@pytest.mark.parametrize("size", [5, 70_001])
def test_our_own_reductions_raise_no_alarm(size):
    host = random_array(size, "f4")
    x = gk.asarray(host)
    with gk.sanitize():
        for _ in range(2):
            assert gk.max(x) == host.max()
            assert gk.argmin(x[1:]) == host[1:].argmin()
            assert gk.norm(x) == pytest.approx(np.linalg.norm(host), rel=1e-5)
