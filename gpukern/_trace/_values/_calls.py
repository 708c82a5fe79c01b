"""A call of one of NumPy's or Python's functions goes to the real one, or to ours, or refuses."""

import inspect
import sys
from typing import Any

import numpy as np

from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import is_traced, known, outer, wrap
from gpukern._trace._values._memory import refuse_outer_write
from gpukern._trace._values._registry import count_operation, implementation_of
from gpukern._trace._values._stand_ins import Array, Overriding

Keywords = dict[str, Any]


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(owner)}.{name}"
    if getattr(np, name, None) is function:
        return f"np.{name}"
    if getattr(sys.modules.get("scipy.special"), name, None) is function:
        return f"scipy.special.{name}"
    parts = (getattr(function, "__module__", None) or "").split(".")
    public = [part for part in parts if part and part != "builtins" and not part.startswith("_")]
    return ".".join([*public, name]).replace("numpy.", "np.")


def call_real(function: Any, args: tuple[Any, ...], keywords: Keywords) -> Any:
    if function is np.ndarray.tofile or function is np.ndarray.dump:
        refuse("it uses a file")
    # A real array that reaches us is not the function's own, so neither is a view of it.
    foreign = [outer(x) for x in args if type(x) is np.ndarray and x.dtype != object]
    try:
        result = function(*known(args), **known(keywords))
    except ValueError as error:
        if "read-only" in str(error):
            refuse_outer_write()
        raise
    if type(result) is np.ndarray:
        for x in (*args, *keywords.values()):
            if type(x) is Array and x.host is result:
                return x
    result = wrap(result)
    del foreign
    return result


def _refuse_unless_accepted(function: Any, ours: Any, args: Any, keywords: Keywords) -> None:
    signature = inspect.signature(ours)
    try:
        signature.bind(*args, **keywords)
    except TypeError:
        unknown = [f"{name}=" for name in keywords if name not in signature.parameters]
        refuse(f"it calls {name_of(function)} with {', '.join(unknown) or 'unusual arguments'}")


def call_ours(function: Any, args: tuple[Any, ...], keywords: Keywords) -> Any:
    for x in args:
        if issubclass(type(x), Overriding):
            return x.override(function, args, keywords)
    ours = implementation_of(function)
    if ours is None:
        refuse(f"it calls {name_of(function)} on a value that is computed from its arguments")
    count_operation()
    out = None
    if "out" in keywords and not getattr(ours, "takes_out", False):
        keywords = dict(keywords)
        out = keywords.pop("out")
        out = out[0] if type(out) is tuple and len(out) == 1 else out
    try:
        result = ours(*args, **keywords)
    except TypeError:
        _refuse_unless_accepted(function, ours, args, keywords)
        raise
    if out is None:
        return result
    if type(out) is not Array:
        refuse_outer_write()
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        refuse(f"it calls {name_of(function)} with an `out` of another shape or dtype")
    out.store(result.to_node())
    return out


def call(function: Any, args: tuple[Any, ...], keywords: Keywords) -> Any:
    if is_traced(args) or (keywords and is_traced(keywords)):
        return call_ours(function, args, keywords)
    if getattr(function, "__name__", "") == "at" and args and type(args[0]) is Array:
        args[0].check_writeable()  # ufunc.at does not, in some versions of NumPy.
    return call_real(function, args, keywords)
