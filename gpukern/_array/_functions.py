"""The elementwise functions, under NumPy's names. The package has each as an attribute."""

from typing import Any as _Any

import numpy as _np

from gpukern._array import _ufuncs

add = _ufuncs.on_device(_np.add)
subtract = _ufuncs.on_device(_np.subtract)
multiply = _ufuncs.on_device(_np.multiply)
divide = true_divide = _ufuncs.on_device(_np.divide)
floor_divide = _ufuncs.on_device(_np.floor_divide)
remainder = mod = _ufuncs.on_device(_np.remainder)
divmod = _ufuncs.on_device(_np.divmod)
fmod = _ufuncs.on_device(_np.fmod)
power = pow = _ufuncs.on_device(_np.power)
float_power = _ufuncs.on_device(_np.float_power)
negative = _ufuncs.on_device(_np.negative)
positive = _ufuncs.on_device(_np.positive)
absolute = abs = _ufuncs.on_device(_np.absolute)
fabs = _ufuncs.on_device(_np.fabs)
sign = _ufuncs.on_device(_np.sign)
conjugate = conj = _ufuncs.on_device(_np.conjugate)
square = _ufuncs.on_device(_np.square)
reciprocal = _ufuncs.on_device(_np.reciprocal)

sqrt = _ufuncs.on_device(_np.sqrt)
cbrt = _ufuncs.on_device(_np.cbrt)
exp = _ufuncs.on_device(_np.exp)
exp2 = _ufuncs.on_device(_np.exp2)
expm1 = _ufuncs.on_device(_np.expm1)
log = _ufuncs.on_device(_np.log)
log2 = _ufuncs.on_device(_np.log2)
log10 = _ufuncs.on_device(_np.log10)
log1p = _ufuncs.on_device(_np.log1p)
logaddexp = _ufuncs.on_device(_np.logaddexp)

sin = _ufuncs.on_device(_np.sin)
cos = _ufuncs.on_device(_np.cos)
tan = _ufuncs.on_device(_np.tan)
arcsin = _ufuncs.on_device(_np.arcsin)
arccos = _ufuncs.on_device(_np.arccos)
arctan = _ufuncs.on_device(_np.arctan)
sinh = _ufuncs.on_device(_np.sinh)
cosh = _ufuncs.on_device(_np.cosh)
tanh = _ufuncs.on_device(_np.tanh)
arcsinh = _ufuncs.on_device(_np.arcsinh)
arccosh = _ufuncs.on_device(_np.arccosh)
arctanh = _ufuncs.on_device(_np.arctanh)
arctan2 = _ufuncs.on_device(_np.arctan2)
hypot = _ufuncs.on_device(_np.hypot)
deg2rad = _ufuncs.on_device(_np.deg2rad)
rad2deg = _ufuncs.on_device(_np.rad2deg)

rint = _ufuncs.on_device(_np.rint)
floor = _ufuncs.on_device(_np.floor)
ceil = _ufuncs.on_device(_np.ceil)
trunc = _ufuncs.on_device(_np.trunc)
isnan = _ufuncs.on_device(_np.isnan)
isinf = _ufuncs.on_device(_np.isinf)
isfinite = _ufuncs.on_device(_np.isfinite)
signbit = _ufuncs.on_device(_np.signbit)
copysign = _ufuncs.on_device(_np.copysign)
heaviside = _ufuncs.on_device(_np.heaviside)
ldexp = _ufuncs.on_device(_np.ldexp)
frexp = _ufuncs.on_device(_np.frexp)
modf = _ufuncs.on_device(_np.modf)

equal = _ufuncs.on_device(_np.equal)
not_equal = _ufuncs.on_device(_np.not_equal)
less = _ufuncs.on_device(_np.less)
greater = _ufuncs.on_device(_np.greater)
less_equal = _ufuncs.on_device(_np.less_equal)
greater_equal = _ufuncs.on_device(_np.greater_equal)
maximum = _ufuncs.on_device(_np.maximum)
minimum = _ufuncs.on_device(_np.minimum)
fmax = _ufuncs.on_device(_np.fmax)
fmin = _ufuncs.on_device(_np.fmin)

logical_and = _ufuncs.on_device(_np.logical_and)
logical_or = _ufuncs.on_device(_np.logical_or)
logical_xor = _ufuncs.on_device(_np.logical_xor)
logical_not = _ufuncs.on_device(_np.logical_not)
bitwise_and = _ufuncs.on_device(_np.bitwise_and)
bitwise_or = _ufuncs.on_device(_np.bitwise_or)
bitwise_xor = _ufuncs.on_device(_np.bitwise_xor)
invert = _ufuncs.on_device(_np.invert)
left_shift = _ufuncs.on_device(_np.left_shift)
right_shift = _ufuncs.on_device(_np.right_shift)

where = _ufuncs.make(
    "where", "condition, x, y", 1, "`x` where `condition` is nonzero, else `y`; all broadcast."
)
_clip = _ufuncs.make("clip", "x, low, high", 1, "")


def clip(x: _Any, low: _Any = None, high: _Any = None, out: _Any = None, **options: _Any) -> _Any:
    """minimum(maximum(x, low), high), in one pass. A bound may be None.

    It takes `dtype=` and `stream=` too.
    """
    if isinstance(dtype := getattr(x, "dtype", None), _np.dtype) and dtype.kind in "iu":
        limits = _np.iinfo(dtype)  # A bound that the dtype cannot hold is no bound.
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None:
        return minimum(x, x if high is None else high, out, **options)
    return maximum(x, low, out, **options) if high is None else _clip(x, low, high, out, **options)
