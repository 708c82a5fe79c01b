"""A right-hand side in Python, which is called for each evaluation."""

import enum
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpukern._array import asarray, share_array
from gpukern._core import DeviceArray
from gpukern._unassigned import describe_unassigned, mark_free_memory
from gpukern.ode._inputs import refuse_mask
from gpukern.ode._loans import Loan
from gpukern.ode._system._refusal import FOR_COMPLEX, Refusal, is_about_complex, warn_at


class _Kind(enum.Enum):
    """What the function gets as y. It is always a copy, so it may be kept."""

    NUMPY = enum.auto()  # with args as they were given
    DEVICE = enum.auto()  # read-only, with the NumPy arrays among args uploaded
    WRITABLE_DEVICE = enum.auto()  # for a kernel whose pointer to y lacks `const`


class EagerFunction:
    """It tries arrays of y0's kind first, and the others if the function cannot work with them."""

    def __init__(
        self,
        fun: Callable[..., Any],
        args: Sequence[Any],
        on_host: bool,
        refusal: Refusal | None = None,
        vectorized: bool = False,
    ) -> None:
        """A `refusal` is told once the function has worked: until then it may be a mistake."""
        self._refusal = None if refusal and refusal.uses_device else refusal
        self._fun, self._given, self._vectorized = fun, args, vectorized
        first = [_Kind.NUMPY, _Kind.DEVICE] if on_host else [_Kind.DEVICE, _Kind.NUMPY]
        self._kind, *self._untried = *first, _Kind.WRITABLE_DEVICE
        self._has_worked = False
        self._uploaded: list[Any] | None = None
        self.loans: list[Loan] = []

    @property
    def form(self) -> str:
        """Which arrays it was last called with, as Solution.form names them."""
        return "numpy" if self._kind == _Kind.NUMPY else "device"

    def evaluate(self, t: float, y: DeviceArray, slope: DeviceArray) -> None:
        try:
            result = self._call(t, y)
        except Exception as error:
            if is_about_complex(str(error)):  # Device arrays would discard the imaginary part.
                if y.dtype.kind != "c":
                    error.add_note(f"y0 is {y.dtype}; {FOR_COMPLEX}")
                raise
            # Once it has worked, only a branch that needs the other kind is a reason to change.
            if self._has_worked and not self._suggests_other_kind(error):
                raise
            result = self._try_others(t, y, error)
        slope[...] = self._checked(result, y)
        if self._refusal and not self._has_worked:
            self._refusal.warn()
        self._has_worked = True

    def finish(self) -> None:
        """Give the NumPy arrays among args what the function wrote to their uploads."""
        loans, self._uploaded, self.loans = self.loans, None, []
        stale = [loan.name for loan in loans if loan.is_stale()]
        for loan in loans:
            loan.give_back()
        if stale:
            raise ValueError(
                f"{stale[0]} changed on the host during the solve, while the right-hand side was "
                "reading its upload. Change it through the parameter, or pass y0 as a NumPy array"
            )

    def _suggests_other_kind(self, error: Exception) -> bool:
        lacks_index = self._kind != _Kind.NUMPY and isinstance(error, IndexError)
        return lacks_index or _is_about_kind(error)

    def _call(self, t: float, y: DeviceArray) -> Any:
        if self._vectorized:  # It takes, and returns, states as columns.
            y = y[:, None]
        if self._kind == _Kind.NUMPY:
            state = y.get()
            if not self._has_worked:
                mark_free_memory(y.size, y.dtype)
            return self._fun(t, state, *self._given)
        args, copy = self._device_args(), y.copy()
        # The function may read y on any stream, and only the default one leads all.
        if not y.device._uses_default_stream:
            copy[:1].get()
        return self._fun(t, copy._readonly_view() if self._kind == _Kind.DEVICE else copy, *args)

    def _device_args(self) -> list[Any]:
        if self._uploaded is None:
            uploads: dict[int, DeviceArray] = {}
            for i, value in enumerate(self._given):
                # A subclass, such as np.matrix, gives operators a meaning of its own.
                if (
                    type(value) in (np.ndarray, np.memmap)
                    and value.ndim
                    and id(value) not in uploads
                ):
                    uploads[id(value)] = asarray(value)
                    self.loans.append(Loan(value, uploads[id(value)], f"args[{i}]"))
            self._uploaded = [uploads.get(id(value), value) for value in self._given]
        return self._uploaded

    def _try_others(self, t: float, y: DeviceArray, first_error: Exception) -> Any:
        """If none works, the error is that of the last kind which failed for another reason than
        being the wrong kind, or else the first."""
        reported = first_error
        while self._untried:
            self.finish()
            self._kind = self._untried.pop(0)
            try:
                result = self._call(t, y)
            except Exception as error:
                if _is_about_kind(reported) and not _is_about_kind(error):
                    reported = error
                continue
            if self._kind == _Kind.NUMPY and not self._refusal:
                _warn_of_numpy(first_error)
            return result
        try:
            raise reported from reported.__cause__
        finally:  # This frame is in their traceback, so they would keep the work vectors alive.
            del reported, first_error

    def _checked(self, result: Any, y: DeviceArray) -> Any:
        refuse_mask("the right-hand side's result", result)
        shared = share_array(result)
        values = np.asarray(result) if shared is None else shared
        if self._vectorized:
            values = values.reshape(-1)
        if values.dtype.kind == "c" and y.dtype.kind != "c":
            raise TypeError(
                f"the right-hand side returned {values.dtype}, but y0 is {y.dtype}; make y0 complex"
            )
        if values.dtype.kind not in "biufc":
            given = type(result).__name__ if values.dtype.kind == "O" else values.dtype
            raise TypeError(f"the right-hand side returned {given}, but y0 is {y.dtype}")
        if values.shape not in (y.shape, (), (1,)) and not (values.size == 1 == y.size):
            raise ValueError(f"the right-hand side returned shape {values.shape}, not {y.shape}")
        is_first_on_host = not self._has_worked and shared is None
        if is_first_on_host and (mistake := describe_unassigned(np.asarray(values))):
            raise ValueError(f"the right-hand side {mistake}")
        return values


def _is_about_kind(error: Exception) -> bool:
    return isinstance(error, TypeError | AttributeError) or "read-only" in str(error)


def _warn_of_numpy(error: Exception) -> None:
    """At the line of the user's function where device arrays failed."""
    frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename != __file__]
    file, line = (frames[0].filename, frames[0].lineno or 0) if frames else ("<unknown>", 0)
    warn_at(
        file,
        line,
        "the right-hand side gets NumPy arrays, at a download and an upload for each evaluation, "
        f"since with device arrays it raised {type(error).__name__}: {error}",
    )
