"""The user's `args`, as arguments of the solver's kernel."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._arguments import HostArgument
from gpukern._array import asarray, guard_bytes, guarded_rows, share_array
from gpukern._compile import CType, declaration
from gpukern._core import DeviceArray, current_device
from gpukern._nested import map_values
from gpukern.ode._inputs import Each, Vary, contiguous, refuse_mask
from gpukern.ode._loans import Loan
from gpukern.ode._system import Form, System


def listed(
    args: Iterable[Any] | None, *, may_have_each: bool = False, may_have_vary: bool = True
) -> Sequence[Any]:
    if args is None:
        return ()
    if not isinstance(args, tuple | list):
        try:
            args = tuple(args)
        except TypeError as error:
            raise TypeError(
                "Supplied 'args' cannot be unpacked: args must be a sequence, such as (x,), not "
                f"{type(args).__name__}"
            ) from error
    for value in args:
        if isinstance(value, Vary):
            if not may_have_vary:
                raise TypeError("gk.ode.Vary is for solve_ivp and solve_ensemble")
            value = value.value
        if isinstance(value, Each):
            if not may_have_each:
                raise TypeError("gk.ode.Each is for solve_ensemble")
            refuse_mask("Each", value.values)
    return args


def _converted(host: NDArray[Any], label: str, ctype: CType) -> NDArray[Any]:
    """Host values as the parameter's type, where a single number would be converted."""
    if ctype.kind != "number":
        return host
    wanted = np.dtype(ctype.dtype)
    takes = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[wanted.kind]
    if host.dtype.kind not in takes:
        return host
    with np.errstate(over="ignore"):
        converted = host.astype(wanted)
    changed = converted != host if wanted.kind in "iu" else np.isinf(converted) != np.isinf(host)
    if changed.any():
        raise OverflowError(f"Each for `{declaration(ctype, label)}` has values that do not fit")
    return converted


def _row_bytes(array: DeviceArray) -> int:
    return array.itemsize * math.prod(array.shape[1:])


def _values_of_members(each: Each, label: str, ctype: CType) -> DeviceArray:
    array = share_array(each.values)
    if array is None:
        array = asarray(_converted(np.asarray(each.values), label, ctype))
    if _row_bytes(array) != ctype.size and (array.ndim > 1 or ctype.kind != "number"):
        raise ValueError(
            f"Each for `{declaration(ctype, label)}` needs one entry of {ctype.size} bytes for "
            f"each member, not {array.dtype} of shape {array.shape}"
        )
    return contiguous(array)


def _separate_rows(array: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    """Memory with a contiguous row for each member, and the view of it that equals `array`.

    That is `array` itself, unless it is strided or the device would notice an overrun into a gap.
    """
    row_bytes = _row_bytes(array)
    gap = guard_bytes(array.device, row_bytes)
    if not gap or gap % array.itemsize or not array.size:
        memory = contiguous(array)
        return memory, memory
    memory = guarded_rows(len(array), row_bytes).view(array.dtype)
    rows = memory[:, : row_bytes // array.itemsize].reshape(array.shape)
    rows[...] = array
    return memory, rows


def _refuse_complex(value: Any, name: str, label: str, ctype: CType, system: System) -> None:
    """The kernel would too, but a parameter of type T is real only since y0 is."""
    dtype = system.problem.dtype
    if isinstance(value, complex) and dtype.kind == "f" and ctype.dtype and ctype.dtype == dtype:
        raise TypeError(
            f"{name}: argument '{label}' ({declaration(ctype)}) takes a real number, not {value}. "
            f"y0 is {dtype}; for a complex model, make y0 complex"
        )


class Arguments:
    """`values` go to the kernel. Where they are copies, `give_back` returns what it wrote there."""

    def __init__(self, system: System, args: Sequence[Any]) -> None:
        self.values: list[Any] = []
        self.loans: list[Loan] = []
        self._staged: list[tuple[HostArgument, DeviceArray]] = []
        self._lent: dict[int, list[Any]] = {}  # by id, so that all who get an array share its copy
        # A function in Python may change an array that an event reads.
        self._tracks = system.survey.has_stores or system.form == Form.PYTHON
        first_given = system.problem.sources.first_argument
        for call in system.calls:
            name = call.name.rpartition("::")[2]
            count, left = len(call.parameters), len(args) - call.first_argument
            if count > left or (call is system.rhs and not system.is_traced and count < left):
                wanted = ", ".join(declaration(ctype, label) for label, ctype in call.parameters)
                raise TypeError(f"{name} takes {count} of args ({wanted}), but args has {left}")
            for position, (label, ctype) in enumerate(call.parameters, call.first_argument):
                if type(value := args[position]) is float:  # A trace may have many.
                    self.values.append(value)
                else:
                    _refuse_complex(value, name, label, ctype, system)
                    self._add(position - first_given, value, label, ctype)

    def give_back(self) -> None:
        for loan in self.loans:
            loan.give_back()
        for argument, array in self._staged:
            argument._finish(array, None)

    def _add(self, position: int, value: Any, label: str, ctype: CType) -> None:
        if isinstance(value, float | int | complex | DeviceArray):
            self.values.append(value)
        elif isinstance(value, Each) and ctype.kind != "pointer":
            self.values.append(_values_of_members(value, label, ctype))
        elif isinstance(value, np.ndarray) and ctype.kind != "pointer":
            refuse_mask(f"args[{position}]", value)
            self.values.append(value)
        else:
            if id(value) not in self._lent:
                self._lent[id(value)] = self._lend(position, value)
            self.values += self._lent[id(value)]

    def _lend(self, position: int, value: Any) -> list[Any]:
        if isinstance(value, Each):
            return self._lend_rows(position, value.values)
        if isinstance(value, np.ndarray) and value.ndim:
            copy = asarray(value)
            if self._tracks:
                self.loans.append(Loan(value, copy, f"args[{position}]"))
            return [copy]
        return [map_values(self._stage, value)]

    def _lend_rows(self, position: int, original: Any) -> list[Any]:
        """A pointer to the first member's row, and the bytes from each row to the next."""
        shared = share_array(original)
        memory, rows = _separate_rows(asarray(original) if shared is None else shared)
        if rows is not shared and self._tracks:
            given = original if shared is None else shared
            self.loans.append(Loan(given, rows, f"the Each in args[{position}]"))
        return [memory, _row_bytes(memory)]

    def _stage(self, value: Any) -> Any:
        """gk.In, Out and InOut last for the whole solve, and not for each of its launches."""
        if not isinstance(value, HostArgument):
            return value
        array = value._stage(current_device(), None)
        self._staged.append((value, array))
        return array
