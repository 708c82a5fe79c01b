"""The bugs that the CPU device finds in every launch."""

import re

import numpy as np
import pytest

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")

SCALE = """__global__ void scale(float *x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] *= a;
}"""
PEEK = "__global__ void peek(const int *x, long long i, int *out) { *out = x[i]; }"


def fault_of(kernel, *arguments, grid=1, block=1, **options):
    with pytest.raises(gk.KernelFault) as caught:
        kernel(*arguments, grid=grid, block=block, **options)
    return str(caught.value)


def kernel_of(body, preamble=""):
    return gk.Module(f"{preamble}\n__global__ void k(int *x, int i) {{ {body} }}")["k"]


def test_an_overrun_names_the_argument_the_line_and_the_thread():
    message = fault_of(gk.Module(SCALE)["scale"], gk.ones(1000, "f4"), 3, 1000, grid=4, block=256)
    assert message.splitlines() == [
        "scale wrote 4 bytes just past the end of argument 'x' (float32[1000], element 1000)",
        "  line 3: x[i] *= a;        block (3, 0, 0), thread (232, 0, 0)",
    ]


def test_the_device_stays_usable_after_a_fault():
    scale = gk.Module(SCALE)["scale"]
    fault_of(scale, gk.ones(3, "f4"), 3, 3, block=4)
    x = gk.ones(4, "f4")
    scale(x, 3, 4, grid=1, block=4)
    assert x.get().tolist() == [3] * 4


def test_the_lowest_block_is_reported_even_if_it_faults_last():
    slow = kernel_of("""
        unsigned s = 1;
        if (blockIdx.x == 5) for (int j = 0; j < i; j++) s = s * s + j;
        if (blockIdx.x >= 5 && threadIdx.x > 2) x[1] = s;""")
    for _ in range(3):
        message = fault_of(slow, gk.zeros(1, "i4"), 100_000, grid=64, block=8)
        assert message.endswith("block (5, 0, 0), thread (3, 0, 0)")


def test_indices_are_reported_in_three_dimensions():
    kernel = kernel_of("if (blockIdx.y + blockIdx.z + threadIdx.y + threadIdx.z == 10) x[i] = 0;")
    message = fault_of(kernel, gk.zeros(1, "i4"), 1, grid=(2, 2, 3), block=(2, 4, 5))
    assert message.endswith("block (0, 1, 2), thread (0, 3, 4)")


@pytest.mark.parametrize("size", [1, 64, 100_000])
@pytest.mark.parametrize(
    ("beyond", "where"),
    [(0, "just past the end"), (9, "past the end"), (-1, "just before the start")],
)
def test_a_read_outside_an_array_faults(size, beyond, where):
    index = beyond if beyond < 0 else size + beyond
    message = fault_of(gk.Module(PEEK)["peek"], gk.zeros(size, "i4"), index, gk.zeros(1, "i4"))
    assert f"peek read 4 bytes {where} of argument 'x' (int32[{size}], element {index})" in message


@pytest.mark.parametrize("share", [gk.asarray, gk.from_dlpack])
def test_a_view_has_its_own_bounds(share):
    peek, view, out = (
        gk.Module(PEEK)["peek"],
        share(np.arange(9, dtype="i4"))[2:5],
        gk.zeros(1, "i4"),
    )
    peek(view, 2, out)
    assert out.item() == 4
    assert "just past the end of argument 'x' (int32[3]" in fault_of(peek, view, 3, out)
    assert "just before the start" in fault_of(peek, view, -1, out)


def test_a_raw_pointer_opens_its_whole_allocation_and_no_more():
    peek, x, out = gk.Module(PEEK)["peek"], gk.arange(9, dtype="i4"), gk.zeros(1, "i4")
    peek(gk.Pointer(x.ptr + 8), -1, out)
    assert out.item() == 1
    assert "just past the end of an allocation (36 bytes" in fault_of(
        peek, gk.Pointer(x.ptr), 9, out
    )


@pytest.mark.parametrize("size", [10, 1 << 20])
def test_use_after_free_faults(size):
    address = gk.zeros(size, "i4").ptr
    out, _newer = gk.zeros(1, "i4"), gk.zeros(size, "i4")
    assert "after it was freed" in fault_of(gk.Module(PEEK)["peek"], gk.Pointer(address), 0, out)


def test_null_and_wild_pointers_fault():
    peek, out, host = gk.Module(PEEK)["peek"], gk.zeros(1, "i4"), np.zeros(1 << 20, "i4")
    assert "through a null pointer" in fault_of(peek, None, 1, out)
    for address in (2**63, 2**64 - 4, 5 << 56, 7 << 56):
        assert "which is in no allocation" in fault_of(peek, gk.Pointer(address), 0, out)
    assert "peek read 4 bytes" in fault_of(peek, gk.Pointer(host.ctypes.data), 0, out)


DYNAMIC = "extern __shared__ int s[];"
RECURSE = "__device__ __noinline__ int f(int n) { return n ? f(n - 1) ^ f(n / 9999) + n : 1; }"
FILL = "__device__ __noinline__ void fill(int *p, int n) { while (n--) p[n] = n; }"
# A preamble, a body, the last valid `i`, and what `i + 1` gives.
BOUNDARIES = {
    "shared": (
        "",
        "__shared__ volatile int a[8], b[8]; b[0] = 1; a[i] = 2; *x = a[0] + b[0];",
        7,
        "wrote 4 bytes just past the end of shared variable 'a' (32 bytes, offset 32)",
    ),
    "shared, downwards": (
        "",
        "__shared__ volatile int a[8], b[8]; a[0] = 1; *x = b[-i];",
        0,
        "read 4 bytes just before the start of shared variable 'b' (32 bytes, offset -4)",
    ),
    "shared, generic": (FILL, "__shared__ int a[8]; fill(a, i); fill(x, 1);", 8, "variable 'a'"),
    "dynamic shared": (DYNAMIC, "s[i] = 1;", 9, "end of dynamic shared memory (40 bytes"),
    "local": (FILL, "int a[6]; fill(a, i); *x = a[1];", 6, "end of a local variable (24 bytes"),
    "first of two locals": (
        FILL,
        "int a[4], b[8]; fill(a, i); fill(b, 8); *x = a[1] + b[1];",
        4,
        "just past the end of a local variable (16 bytes, offset 16)",
    ),
    "second of two locals": (
        FILL,
        "int a[4], b[8]; fill(a, 4); fill(b, i); *x = a[1] + b[1];",
        8,
        "just past the end of a local variable (32 bytes, offset 32)",
    ),
    "constant": ("__constant__ int c[3];", "*x = c[i];", 2, "end of variable 'c' (12 bytes"),
    "device variable": ("namespace n { __device__ int v[3]; }", "n::v[i] = 1;", 2, "variable 'v'"),
    "atomic": ("", "atomicAdd(x + i, 1);", 5, "atomically updated 4 bytes just past the end"),
    "vector": ("", "((int4 *)x)[i] = {};", 0, "wrote 16 bytes across the end of argument 'x'"),
    "misaligned": ("", "*(long long *)(x + i) = 1;", 0, "misaligned address in argument 'x'"),
    "misaligned shared": (DYNAMIC, "*(int *)((char *)s + i) = 1;", 0, "must be a multiple of 4"),
    "malloc": (FILL, "int *p = new int[3]; fill(p, i); delete[] p;", 3, "a block from malloc"),
    "after free": (
        FILL,
        "int *p = new int; fill(p, 1); delete p; fill(p, i);",
        0,
        "after it was freed",
    ),
    "double free": (
        "",
        "void *volatile p = malloc(4); free(p); if (i) free(p);",
        0,
        "twice",
    ),
    "foreign free": ("", "free(i ? x : nullptr);", 0, "which did not come from malloc"),
    "constant write": (
        "__constant__ int c[3];" + FILL,
        "fill(i ? c : x, 1);",
        0,
        "which is read-only",
    ),
    "assert": ("#include <assert.h>", "assert(i < 3);", 2, "k failed the assertion `i < 3`"),
    "trap": ("", "if (i) __trap();", 0, "k executed a trap"),
    "recursion": (RECURSE, "*x = f(i);", 1023, "overflowed its stack"),
    "function pointer": (
        FILL + "__device__ decltype(&fill) table[2] = {fill};",
        "table[i](x, 1);",
        0,
        "which is no function",
    ),
    "printf": ("", 'x[5] = -i; printf("%.9s", (char *)(x + 5));', 0, "read 1 byte just past"),
}


@pytest.mark.parametrize("name", BOUNDARIES)
def test_one_step_too_far_faults(name):
    preamble, body, last_valid, expected = BOUNDARIES[name]
    kernel, x = kernel_of(body, preamble), gk.zeros(6, "i4")
    kernel(x, last_valid, grid=1, block=1, shared=40)
    assert expected in fault_of(kernel, x, last_valid + 1, shared=40)


def test_a_load_that_the_compiler_widened_may_reach_past_the_end():
    kernel = kernel_of("x = (int *)__builtin_assume_aligned(x, 16); *x += x[1] + x[2];")
    x = gk.ones(3, "i4")
    kernel(x, 0)
    assert x.get().tolist() == [3, 1, 1]
    assert "read 4 bytes just past the end of argument 'x' (int32[2]" in fault_of(kernel, x[:2], 0)


@pytest.mark.parametrize("inlining", ["__forceinline__", "__noinline__"])
def test_a_fault_in_a_library_function_points_to_the_users_line(inlining):
    source = f"""__device__ {inlining} void bump(int *x) {{
        atomicAdd(x, 1);
    }}
    __global__ void k(int *x) {{ bump(x + 1); }}"""
    assert "line 2: atomicAdd(x, 1);" in fault_of(gk.Module(source)["k"], gk.zeros(1, "i4"))


@pytest.mark.parametrize(
    "body",
    [
        "if (threadIdx.x % 2) __syncthreads(); else __syncwarp();",
        "if (threadIdx.x % 2) *x = __any_sync(~0u, i); else *x = __shfl_sync(~0u, i, 0);",
        'asm volatile("barrier.sync %0;" :: "r"(threadIdx.x / 32));',
        'if (threadIdx.x % 2) asm volatile("barrier.sync 1;"); else __syncthreads();',
        'asm volatile("bar.sync 1, 96;");',
    ],
)
def test_a_barrier_that_can_never_complete_faults(body):
    message = fault_of(kernel_of(body), gk.zeros(1, "i4"), 0, block=64)
    assert re.match(r"k waits at a (warp )?barrier that can never complete", message)


def test_a_barrier_does_not_wait_for_threads_that_have_exited():
    x = gk.zeros(100, "i4")
    body = "if (threadIdx.x >= i) return; __syncthreads(); x[threadIdx.x] = __syncthreads_count(1);"
    kernel_of(body)(x, 40, grid=1, block=100)
    assert x.get().tolist() == [40] * 40 + [0] * 60


def test_a_fault_ends_the_blocks_that_wait_for_the_faulting_one():
    body = "if (blockIdx.x == 0) while (!*(volatile int *)x); else { x[i] = 1; *x = 1; }"
    assert "block (1, 0, 0)" in fault_of(kernel_of(body), gk.zeros(1, "i4"), 1, grid=2)
