import pytest

import gpukern as gk


def test_a_placeholder_that_a_formatter_broke_gets_a_hint(device):
    with pytest.raises(gk.CompileError, match=r"If % \(T\)s is a placeholder, remove its space"):
        gk.Module("using Real = % (T)s;", {"T": "float"})


def test_a_remainder_is_not_taken_for_one(device):
    with pytest.raises(gk.CompileError, match="undefined") as failure:
        gk.Module("__device__ int f(int i, int n) { return i % (n) + missing; }")
    assert "placeholder" not in str(failure.value)
