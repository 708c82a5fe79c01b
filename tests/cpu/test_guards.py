"""Overruns of a row, a shared array or a local array that has others right beside it."""

import functools

import numpy as np
import pytest

import gpukern as gk
from gpukern._array import guard_bytes, guarded_rows

ROWS = """struct Rows { double *first; long long pitch; };
__global__ void read(Rows rows, int row, int i, double *out) {
    *out = rows.first[row * rows.pitch + i];
}
__global__ void write(double *first, long long pitch, int row, int i) {
    first[threadIdx.x * pitch + (threadIdx.x == row ? i : 0)] = 1;
}
__global__ void add(double *first, long long pitch, int row, int i) {
    atomicAdd(first + threadIdx.x * pitch + (threadIdx.x == row ? i : 0), 1);
}"""


@functools.cache
def kernel(source, name):
    return gk.Module(source)[name]


def fault_of(launch, *arguments, block=1):
    with pytest.raises(gk.KernelFault) as caught:
        launch(*arguments, grid=1, block=block)
    return str(caught.value)


@pytest.mark.parametrize("row_bytes", [0, 1, 24, 1000, 10**6])
def test_only_a_device_that_checks_accesses_leaves_gaps(device, row_bytes):
    gap = guard_bytes(device, row_bytes)
    if device._checks_accesses:
        assert gap % 16 == 0
        assert max(128, min(row_bytes, 4096)) <= gap <= 4096
    else:
        assert gap == 0
    for count in (0, 3):
        rows = guarded_rows(count, row_bytes)
        assert (rows.shape, rows.dtype) == ((count, row_bytes + gap), np.uint8)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8", "c16"])
@pytest.mark.parametrize("length", [1, 3, 64, 1001])
def test_array_operations_work_on_the_rows(device, dtype, length):
    host = (np.arange(5 * length) % 251).astype(dtype).reshape(5, length)
    rows = guarded_rows(5, host[0].nbytes).view(dtype)[:, :length]
    rows[...] = gk.asarray(host)
    rows[1], host[1] = rows[4], host[4]
    rows[2] = host[2] = 7
    np.testing.assert_array_equal(rows.get(), host)
    np.testing.assert_array_equal(rows[3].copy().get(), host[3])
    np.testing.assert_array_equal((rows + rows).get(), host + host)


@pytest.mark.parametrize("length", [3, 40_000])
@pytest.mark.parametrize("row", [0, 1, 2])
def test_a_read_outside_a_row_names_the_element_and_the_line(cpu, length, row):
    array = guarded_rows(3, 8 * length).view("f8")
    array[:, :length] = gk.arange(3.0 * length).reshape(3, length)
    read, rows, out = kernel(ROWS, "read"), {"first": array, "pitch": array.shape[1]}, gk.empty(1)
    for i in (0, length - 1):
        read(rows, row, i, out, grid=1, block=1)
        assert out.get()[0] == row * length + i
    for i in (-16, -1, length, length + 15):
        message = fault_of(read, rows, row, i, out)
        assert ("before the start of" if i < 0 else "past the end of") in message
        assert f"(float64[{length}], element {i})" in message
        assert "line 3: *out =" in message


@pytest.mark.parametrize("name", ["write", "add"])
@pytest.mark.parametrize("row", [0, 17, 31])
def test_every_element_of_a_gap_faults_for_one_lane_among_many(cpu, name, row):
    array = guarded_rows(32, 24).view("f8")
    launch, pitch = kernel(ROWS, name), array.shape[1]
    launch(array, pitch, row, 2, grid=1, block=32)
    for i in [*range(3 - pitch, 0), *range(3, pitch)]:
        assert f"thread ({row}, 0, 0)" in fault_of(launch, array, pitch, row, i, block=32)


def test_a_warp_that_runs_on_from_a_row_faults(cpu):
    fill = kernel("__global__ void fill(double *x) { x[threadIdx.x] = 1; }", "fill")
    array = guarded_rows(2, 31 * 8).view("f8")
    assert "(float64[31], element 31)" in fault_of(fill, array, block=32)
    with gk.sanitize():
        assert "(float64[31], element 31)" in fault_of(fill, array, block=32)
    assert "(float64[5], element 5)" in fault_of(fill, array[1, :5], block=32)


def test_gaps_end_with_their_memory(cpu):
    for _ in range(20):
        size = guarded_rows(4, 24).size
        assert gk.sum(gk.ones(size + guard_bytes(cpu, 24), "u1")[:size]) == size


NEIGHBOURS = """
template <class T> __device__ T *hidden(T *p) { asm volatile("" : "+l"(p)); return p; }
template <class T, int N> __device__ __forceinline__ T *declared_in_ptx() {
    T *p;
    asm volatile("{ .local .align 16 .b8 a[%1]; cvta.local.u64 %0, a; }"
                 : "=l"(p) : "n"(N * sizeof(T)));
    return p;
}
#define SHARED(T, name) __shared__ T name[LENGTH]
#define LOCAL(T, name) T name[LENGTH]
#define PTX(T, name) T *name = declared_in_ptx<T, LENGTH>()
__global__ void k(int which, int i, REAL *out) {
    DECLARE(REAL, a); DECLARE(REAL, b); DECLARE(double, c); DECLARE(REAL, d);
    for (int j = 0; j < LENGTH; j++) a[j] = 1, b[j] = 2, c[j] = 3, d[j] = 4;
    REAL *p = which == 0 ? hidden(a) : which == 1 ? hidden(b) : hidden(d);
    *out = p[i] + *hidden(c);
}"""


# PTX does not say where a C++ local array ends and its padding starts, so those here have none.
@pytest.mark.parametrize(
    ("kind", "real", "length"),
    [
        ("SHARED", "float", 3),
        ("SHARED", "double", 8),
        ("LOCAL", "float", 8),
        ("LOCAL", "double", 3),
        ("PTX", "float", 1),
        ("PTX", "float", 3),
        ("PTX", "double", 3),
    ],
)
def test_an_array_beside_others_has_its_own_bounds(cpu, kind, real, length):
    macros = f"#define DECLARE {kind}\n#define REAL {real}\n#define LENGTH {length}"
    launch, out = kernel(macros + NEIGHBOURS, "k"), gk.empty(1, "f4" if real == "float" else "f8")
    for which, value in enumerate([1, 2, 4]):
        launch(which, length - 1, out, grid=1, block=1)
        assert out.get()[0] == value + 3
        for i in [*range(-48, 0), *range(length, length + 48)]:
            message = fault_of(launch, which, i, out)
            assert f"({length * out.itemsize} bytes, offset {i * out.itemsize})" in message
            assert "line 18: *out =" in message
