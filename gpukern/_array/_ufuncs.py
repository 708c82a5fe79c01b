"""NumPy's ufuncs on the device. NumPy itself says which types each computes in."""

import functools
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array._builtins import own_program
from gpukern._array._interop import share_array
from gpukern._array._plans import DType, Plan, elementwise_builder, instance, stored_type
from gpukern._core import Device, Kernel, Stream

# A dtype, or the type of a Python number, which takes the precision of the other operands.
Kind = DType | type

_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
_NEED_ORDER = (*_ORDERINGS, "maximum", "minimum", "fmax", "fmin", "clip")


class Ufunc(Protocol):
    def __call__(
        self,
        *inputs: Any,
        out: Any = None,
        dtype: DTypeLike | None = None,
        stream: Stream | None = None,
    ) -> Any: ...


def _resolve_selection(
    name: str, inputs: tuple[Kind, ...], out: DType | None, wanted: DType | None
) -> tuple[DType, ...]:
    """For where and clip, which are no ufuncs in NumPy."""
    values = inputs[1:] if name == "where" else inputs
    common = np.result_type(*(kind(0) if isinstance(kind, type) else kind for kind in values))
    result = common if wanted is None else wanted
    for source, target in ((common, result), (result, result if out is None else out)):
        if not np.can_cast(source, target, "same_kind"):
            raise TypeError(f"{name}() cannot cast {source} to {target}")
    return (np.dtype(bool) if name == "where" else result, result, result, result)


def _resolve(
    name: str, inputs: tuple[Kind, ...], outs: tuple[DType | None, ...], wanted: DType | None
) -> tuple[DType, ...]:
    """The dtypes of the loop's inputs and outputs."""
    for kind in (*inputs, *outs, wanted):
        if isinstance(kind, np.dtype) and (kind.kind not in "biufc" or kind.char in "gG"):
            hint = "; select a field, as in x['name']" if kind.names else ""
            raise TypeError(f"{name}() cannot compute with {kind} on the device{hint}")
    if name in ("where", "clip"):
        loop = _resolve_selection(name, inputs, outs[0], wanted)
    else:
        signature = (None,) * len(inputs) + (wanted,) * len(outs)
        options = {} if wanted is None else {"signature": signature}
        loop = getattr(np, name).resolve_dtypes((*inputs, *outs), **options)
    if name in _NEED_ORDER and loop[0].kind == "c":
        raise TypeError(
            f"complex numbers have no order, so {name}() cannot take {loop[0]}; use abs(x)"
        )
    return loop


def _refuse_negative_exponent(exponent: Any, stream: Stream | None) -> None:
    if (array := share_array(exponent)) is not None:
        exponent = _core.min(array, stream=stream) if array.size else 0
    if exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")


def _plan(name: str, count: int, wanted: DType | None, *key: Any) -> Plan:
    """For `count` inputs. take_operands in csrc/python/compute/ufunc.c makes the key."""
    is_array, inputs, outs = key[:count], key[count : 2 * count], key[2 * count :]
    loop = _resolve(name, inputs, outs, wanted)
    results = loop[count:]
    scalars = tuple(None if is_array[i] else loop[i] for i in range(count))
    types = [
        stored_type(result if out is None else out)
        for result, out in zip(results, outs, strict=True)
    ]
    types += [
        stored_type(inputs[i]) if scalar is None else instance("Scalar", stored_type(scalar), i)
        for i, scalar in enumerate(scalars)
    ]
    by_scalar = name == "power" and scalars[1] is not None and loop[1].kind in "fc"
    body = instance(
        "Ufunc" if len(outs) == 1 else "PairUfunc",
        "gk::ufunc_power_by_scalar" if by_scalar else f"gk::ufunc_{name}",
        *map(stored_type, (*results, *loop[:count])),
    )
    program, outputs = own_program("array/ufuncs.cu"), range(len(outs))
    may_be_negative = name == "power" and np.dtype(inputs[1]).kind == loop[1].kind == "i"
    return Plan(
        elementwise_builder(program, f"gk.{name}", body, types, outputs),
        results,
        scalars=scalars,
        check=_refuse_negative_exponent if may_be_negative else None,
        compares=name in (*_ORDERINGS, "equal", "not_equal") and loop[0].kind in "iu",
    )


def make(name: str, inputs: str, outputs: int, summary: str) -> Ufunc:
    count = inputs.count(",") + 1
    doc = f"{name}({inputs}, /, out=None, *, dtype=None, stream=None)\n--\n\n{summary}"
    function: Ufunc = _core.make_ufunc(
        name, doc, count, outputs, functools.partial(_plan, name, count)
    )
    return function


def _plan_of_copy_where(wanted: None, *key: Any) -> Plan:
    *_, source, out = key
    types = [instance("Optional", stored_type(out)), "bool", stored_type(source)]
    program = own_program("array/ufuncs.cu")
    build = elementwise_builder(program, "gk.copy_where", "gk::CopyWhere", types, [0])

    def by_element(device: Device, form: int, width: int, unroll: int, *rest: Any) -> Kernel:
        """The stores are of single elements, so a warp's threads take neighbouring ones."""
        return build(device, form, 1, width * unroll, *rest)

    return Plan(by_element, (out,), scalars=(None, None))


# copy_where(mask, values, out) takes three device arrays, of which the first has bools. It neither
# reads nor writes the elements of `out` that the mask leaves out.
copy_where: Ufunc = _core.make_ufunc("copy_where", "", 2, 1, _plan_of_copy_where)


def on_device(ufunc: np.ufunc) -> Ufunc:
    name, inputs = ufunc.__name__, "x" if ufunc.nin == 1 else "x1, x2"
    summary = f"numpy.{name} of device arrays and scalars, computed on the device."
    return make(name, inputs, ufunc.nout, summary)
