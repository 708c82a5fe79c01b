"""The headers for complex numbers that sources for PyCUDA and Thrust include."""

import numpy as np
import pytest
from support import assert_same, random_array, sweep, without_unused_cubin

import gpukern as gk

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "log10", "sqrt", "conj", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{x}": getattr(np, f"arc{x}") for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
EXPRESSIONS = {
    **{f"thrust::{name}(z)": function for name, function in FUNCTIONS.items()},
    "(2 - z) * z / (z + 0.5)": lambda z: (2 - z) * z / (z + 0.5),
    "pow(z, 2.5f)": lambda z: z**2.5,
    "thrust::polar(norm(z), arg(z))": lambda z: z * abs(z),
}
LINES = [f"out[{i} * blockDim.x + threadIdx.x] = {text};" for i, text in enumerate(EXPRESSIONS)]
THRUST = f"""#include <thrust/complex.h>
using C = thrust::complex<%(R)s>;
__global__ void all(C *out, const C *in) {{ C z = in[threadIdx.x]; {" ".join(LINES)} }}"""


@pytest.mark.parametrize("dtype", sweep([np.complex64], [np.complex128]))
def test_thrusts_functions_agree_with_numpy(device, dtype):
    on_cuts = [complex(a, b) for x in (2, -2) for y in (0.0, -0.0) for a, b in ((x, y), (y, x))]
    z = np.concatenate([random_array(56, dtype), np.array(on_cuts, dtype)])
    out, limits = gk.zeros((len(EXPRESSIONS), z.size), dtype), np.finfo(dtype)
    module = gk.Module(THRUST, {"R": limits.dtype}, options=without_unused_cubin())
    module["all"](out, gk.asarray(z), block=z.size, grid=1)
    for row, (text, function) in zip(out.get(), EXPRESSIONS.items(), strict=True):
        expected = function(z.astype(np.complex128))
        np.testing.assert_allclose(row, expected, 20 * limits.eps, equal_nan=False, err_msg=text)


@pytest.mark.parametrize(
    ("header", "space", "alignment"),
    [("pycuda-complex.hpp", "pycuda", 4), ("thrust/complex.h", "thrust", 8)],
)
def test_they_take_complex_arrays_and_numbers(device, header, space, alignment):
    source = f"""#include <{header}>
        using C = {space}::complex<float>;
        static_assert(alignof(C) == {alignment}, "");
        __global__ void k(C *z, C a) {{ z[threadIdx.x] *= conj(a); }}"""
    z = gk.asarray(np.array([1, 2j], np.complex64))
    gk.Module(source)["k"](z, 3 + 1j, size=2)
    assert_same(z, np.array([3 - 1j, 2 + 6j], np.complex64))
