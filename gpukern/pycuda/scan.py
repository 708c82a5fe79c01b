"""Prefix sums with any associative operation, on gk.Scan."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern.pycuda._array import Allocator, GPUArray, empty_as, require_array
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._dtypes import dtype_to_ctype
from gpukern.pycuda.compiler import _explaining
from gpukern.pycuda.reduction import _elements, _settings, _state_dtype

__all__ = ["ExclusiveScanKernel", "InclusiveScanKernel"]


class _ScanKernel:
    _exclusive: ClassVar[bool]

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        neutral: Any = None,
        name_prefix: str = "scan",
        options: Iterable[str] | None = None,
        preamble: str = "",
        devices: Any = None,
    ) -> None:
        if self._exclusive and neutral is None:
            raise ValueError("an exclusive scan needs a neutral element")
        self.dtype, self.neutral = np.dtype(dtype), neutral
        self._name, self._preamble = name_prefix, preamble
        self._scan = gk.Scan(
            f"{dtype_to_ctype(dtype)} element",
            # PyCUDA's inclusive scan never uses it, so programs may give any value.
            identity=str(neutral) if self._exclusive else None,
            exclusive=self._exclusive,
            name=name_prefix,
            **_settings(self.dtype, "element", scan_expr, preamble, options),
        )

    def __call__(
        self,
        input_ary: GPUArray,
        output_ary: GPUArray | str | None = None,
        allocator: Allocator | None = None,
        stream: Stream | None = None,
    ) -> GPUArray:
        """Scan in place, into `output_ary`, or into a new array if that is "new"."""
        if isinstance(output_ary, str) and output_ary == "new":
            output_ary = empty_as(require_array(input_ary), allocator=allocator)
        out = require_array(input_ary if output_ary is None else output_ary)
        if require_array(input_ary).shape != out.shape:
            raise ValueError(f"the input has shape {input_ary.shape}, but the output {out.shape}")
        source, target = (_elements(self._name, x, self.dtype) for x in (input_ary, out))
        target = target.view(_state_dtype(self.dtype))
        with _explaining(self._preamble):
            self._scan(source, out=target, stream=native_stream(stream))
        return out


class InclusiveScanKernel(_ScanKernel):
    """Element i becomes the fold, by `scan_expr` of `a` and `b`, of those up to and with i."""

    _exclusive = False


class ExclusiveScanKernel(_ScanKernel):
    """Element i becomes the fold, by `scan_expr` of `a` and `b`, of `neutral` and those before."""

    _exclusive = True
