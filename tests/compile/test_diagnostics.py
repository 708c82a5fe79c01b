import pytest

import gpukern as gk
from gpukern import _libraries
from gpukern._compile import Unit, expand


def test_a_placeholder_that_a_formatter_broke_gets_a_hint(device):
    with pytest.raises(gk.CompileError, match=r"If % \(T\)s is a placeholder, remove its space"):
        gk.Module("using Real = % (T)s;", {"T": "float"})


def test_a_remainder_is_not_taken_for_one(device):
    with pytest.raises(gk.CompileError, match="undefined") as failure:
        gk.Module("__device__ int f(int i, int n) { return i % (n) + missing; }")
    assert "placeholder" not in str(failure.value)


def test_nvrtcs_notice_about_old_cards_is_no_warning_and_hides_no_error():
    oldest = divmod(min(_libraries.compiler().architectures), 10)
    assert Unit(expand("__global__ void k() {}", None)).compile(oldest).log == ""
    with pytest.raises(gk.CompileError, match=r'"first" is undefined'):
        Unit(expand("__global__ void k() { first; }", None)).compile(oldest)
