import numpy as np
import pytest
from scipy import special

from gpukern._trace import Untraceable

POINTS = np.array([-800, -2.5, -1, -1e-9, 0, 1e-9, 0.3, 0.5000001, 1, 4.5, 30, np.inf, np.nan])
OF_ONE = """erf erfc erfcx erfinv ndtr ndtri gamma gammaln digamma j0 j1 y0 y1 expit log_expit logit
exprel expm1 log1p cbrt exp2 exp10 i0 i1 entr"""


@pytest.mark.parametrize("name", OF_ONE.split())
def test_functions_are_scipys_at_their_edges_too(traced, name):
    function = getattr(special, name)
    found = traced(lambda t, y: function(y), POINTS)(0.0, POINTS)
    np.testing.assert_allclose(found, function(POINTS), 1e-13)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: special.jv(2, y) + special.jn([[-1], [3]], y) + special.yn(1, y + 1),
        lambda t, y: special.xlogy(y, y) + special.xlog1py(t, y) + special.xlogy(2, t),
        lambda t, y: special.softmax(y) + special.logsumexp(y * 1e3),
        lambda t, y: special.erf(t) * special.expit(y),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dtypes_and_broadcasting_are_scipys(assert_traces, function, dtype):
    assert_traces(function, np.array([0, 0.5, 2], dtype))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda t, y: special.erf(1j * y), "complex"),
        (lambda t, y: special.jv(0.5, y), "not whole"),
        (lambda t, y: special.jv(t, y), "order"),
        (lambda t, y: special.zeta(y), "zeta"),
    ],
)
def test_the_rest_is_refused(traced, function, reason):
    with pytest.raises(Untraceable, match=reason):
        traced(function, POINTS)
