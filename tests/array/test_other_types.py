"""Types that override NumPy's ufuncs get their turn, as they do beside an ndarray."""

import operator

import numpy as np
import pytest

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


class Overrides:
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return ufunc.__name__, method, [type(x) is type(self) for x in inputs], sorted(options)


class Quantity(np.ndarray):
    __array_ufunc__ = Overrides.__array_ufunc__


class Length(float):
    __array_ufunc__ = Overrides.__array_ufunc__


class OptsOut:
    __array_ufunc__ = None

    def __radd__(self, other):
        return "reflected"

    __gt__ = __rmatmul__ = __radd__


@pytest.mark.parametrize("other", [Overrides(), np.ones(2).view(Quantity), Length(3)])
@pytest.mark.parametrize(
    "use",
    [
        np.add,
        np.nextafter,
        np.add.outer,
        lambda x, other: np.less(other, x),
        lambda x, other: np.sin(x, out=other),
        lambda x, other: np.add.reduce(x, out=other),
        lambda x, other: np.sin(x, out=x, where=other),
        operator.mul,
        operator.pow,
        operator.isub,
        operator.matmul,
        divmod,
    ],
)
def test_an_override_is_called_as_numpy_calls_it(use, other):
    assert use(gk.ones(2), other) == use(np.ones(2), other)


def test_comparisons_defer_too():
    assert (gk.ones(2) < Overrides()) == (np.ones(2) < Overrides())
    assert operator.eq(Overrides(), gk.ones(2)) == operator.eq(Overrides(), np.ones(2))


def test_a_type_that_opts_out_gets_the_reflected_operator():
    x = gk.ones(2)
    assert {x + OptsOut(), x < OptsOut(), x @ OptsOut()} == {"reflected"}
    with pytest.raises(TypeError, match="does not support ufuncs"):
        x += OptsOut()
