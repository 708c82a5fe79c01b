"""The text and HTML forms of our objects."""

import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
from IPython.lib.pretty import pretty
from ode.problems import BLOW_UP, PAIR, VAN_DER_POL
from support import random_array

import gpukern as gk


def page(obj):
    return ElementTree.fromstring(obj._repr_html_())


def text(obj):
    return " ".join(page(obj).itertext())


def rows(obj):
    return [["".join(cell.itertext()) for cell in row] for row in page(obj).iter("tr")]


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (2000,), (1, 1001), (7, 200), (11, 5, 20)])
def test_an_array_prints_as_numpys_does(device, shape, dtype):
    host = random_array(shape, dtype)
    x = gk.asarray(host)
    assert str(x) == str(host)
    assert str(x.T) == str(host.T)
    assert pretty(x) == f"{x!r}\n{host!s}"
    assert f"{dtype} {shape} on {device}" in text(x)


def test_numpys_print_options_apply(device):
    host = random_array((9, 9), float) + 100
    with np.printoptions(threshold=5, edgeitems=1, precision=2):
        assert str(gk.asarray(host)) == str(host)


def test_a_table_has_the_corners_and_their_indices(device):
    table = rows(gk.arange(100 * 20).reshape(100, 20)[::-1])
    assert table[0] == ["", "0", "1", "2", "3", "…", "16", "17", "18", "19"]
    assert table[1] == ["0", "1980", "1981", "1982", "1983", "…", "1996", "1997", "1998", "1999"]
    assert table[5] == ["⋮"] * 10
    assert table[9:] == [["99", "0", "1", "2", "3", "…", "16", "17", "18", "19"]]
    assert rows(gk.asarray([1.5, np.nan])) == [["", "0", "1"], ["", "1.5", "nan"]]


@pytest.mark.parametrize("shape", [(2**24,), (2**12, 2**12), (2**8,) * 3, (2,) * 24])
def test_a_huge_array_fetches_only_what_it_shows(device, shape):
    x = gk.zeros(shape, np.int64)
    x[(0,) * len(shape)] = 12345
    assert "12345" in str(x)
    tracemalloc.start()
    try:
        shown = text(x), pretty(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all("12345" in form for form in shown)
    assert peak < x.nbytes / 20


def test_a_field_name_stays_text(device):
    x = gk.zeros(2, [("<script>&", int)])
    assert "'<script>&'" in text(x)
    assert not list(page(x).iter("script"))


def test_a_device_shows_its_name_and_attributes(device):
    assert device.name in text(device)
    assert ["warp size", "32"] in rows(device)


def test_kernels_show_their_signatures_as_text(device):
    module = gk.Module("""
template <class b> __global__ void shift(b *x) {
    __shared__ b tile[512];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[511 - threadIdx.x];
}
template __global__ void shift<float>(float *);""")
    kernel = module["shift<float>"]
    assert page(kernel).find(".//code").text == "shift<float>(float* x)"
    assert ["static shared bytes", "2,048"] in rows(kernel)
    registers = str(kernel.attributes["registers"])
    assert rows(module)[1] == [kernel.signature, registers, "2,048", "0"]
    assert "no kernels" in text(gk.Module(""))

    x = gk.zeros(512, np.float32)
    with gk.profile() as profile:
        kernel(x, grid=1, block=512)
    assert ["kernel", "shift<float>", "1"] in [row[:3] for row in rows(profile)]
    assert tuple(item.text for item in page(profile).iter("li")) == profile.advice


def test_a_kernel_from_ptx_shows_what_is_known(device, tmp_path):
    (tmp_path / "k.ptx").write_text(gk.Module("__global__ void k() {}").ptx)
    facts = dict(rows(gk.Module.load(tmp_path / "k.ptx")["k"]))
    assert facts["occupancy"].endswith("%")
    assert "spill store bytes" not in facts


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_a_solution_shows_its_steps_and_error(device, place):
    sol = gk.ode.solve_ivp(
        PAIR, (0, 9), place([2.0, 0]), args=(VAN_DER_POL, 3.0), global_error=True
    )
    facts, accepted = dict(rows(sol)), sol.steps.accepted
    assert facts["steps"] == f"{sum(accepted)} accepted, {sum(~accepted)} rejected"
    largest = float(facts["largest global error"].split()[0])
    assert largest == pytest.approx(abs(np.asarray(sol.global_error)).max(), rel=0.01)


def test_a_failed_solution_shows_why(device):
    sol = gk.ode.solve_ivp(PAIR, (0, 2), [0.0, 1], t_eval=[2], args=(BLOW_UP, 0.0))
    assert "Failed" in text(sol)
    assert sol.message in text(sol)
    assert dict(rows(sol))["t"] == "none"


def test_an_ensemble_explains_its_first_failures(device):
    y0 = np.array([[0, 0.1]] + [[0, 1.0]] * 5)
    ensemble = gk.ode.solve_ensemble(PAIR, (0, 2), y0, args=(BLOW_UP, 0.0))
    assert "of 6 members: 5 failed" in text(ensemble)
    explained = {name: why for name, why in rows(ensemble) if name.startswith("member")}
    assert explained == {f"member {i}": ensemble.explain(i) for i in (1, 2, 3)}
