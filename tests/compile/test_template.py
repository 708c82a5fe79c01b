import numpy as np
import pytest
from support import DTYPES

import gpukern as gk


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.complex128, "gk::complex<double>"),
        (np.dtype("uint32"), "uint32_t"),
        (np.longlong, "int64_t"),
        (float, "double"),
        (True, "true"),
        (np.False_, "false"),
        (1000, "1000"),
        (np.int16(-3), "(-3)"),
        (2**64 - 1, "18446744073709551615ULL"),
        (1e-8, "1e-08"),
        (-2.0, "(-2.0)"),
        (np.float32(0.1), "0.1f"),
        (1 - 2j, "gk::complex<double>(1.0, -2.0)"),
        ("a % b", "a % b"),
    ],
)
def test_values_become_c(value, text):
    assert gk.render("%(x)s", {"x": value}) == text


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("%(x)f", 1e-8, "1e-08"),
        ("%(x)g", 3, "3.0"),
        ("%(x)e", 0.1, "0.1"),
        ("%(x).2f", 0.125, "0.12"),
        ("%(x).0f", 3.0, "3.0"),
        ("%(x)d", 4.0, "4"),
        ("%(x)ff", -0.5, "(-0.5f)"),
        ("%(x)dLL", -1, "(-1LL)"),
        ("%(x)s.0f", 2, "2.0f"),
        ("%(x)s_kernel", "add", "add_kernel"),
        ("%(x)s.x", "point", "point.x"),
        ("1-%(x)s", -1, "1-(-1)"),
    ],
)
def test_conversions_and_suffixes(template, value, text):
    assert gk.render(template, {"x": value}) == text


@pytest.mark.parametrize(
    "source",
    [
        "i % n + i % stride + i %32 + i%(n)+s + i % (n)",
        'printf("%d%% of %s \\" %%", 1);',
        'asm("mov.u32 %0, %%laneid;" : "=r"(x));',
        'R"x(say "%%" )" %%)x"',
    ],
)
def test_other_percent_signs_stay(source):
    assert gk.render(source, {"n": 1}) == source


@pytest.mark.parametrize("before", ["// it's \"\n", '/* " */', "'\"' +", "1'000 +", '"a" "b"'])
def test_doubled_percent_is_one_outside_strings(before):
    assert gk.render(before + ' i %% 2; "%%"', {}) == before + ' i % 2; "%%"'


def test_placeholders_are_filled_inside_strings():
    assert gk.render('"%(n)d%%"', {"n": -3}) == '"-3%%"'


def test_no_params_leaves_the_source_alone():
    assert gk.render("%(T)s %%", None) == "%(T)s %%"


def test_missing_name_gives_its_line():
    with pytest.raises(gk.TemplateError, match=r"'N' on line 2: .*only for: T\n  x\[%\(N\)s\]"):
        gk.render("%(T)s\nx[%(N)s]", {"T": "int"})


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("%(x)d", 0.5),
        ("%(x)d", np.inf),
        ("%(x)s", None),
        ("%(x)s", [1]),
        ("%(x)s", 2**64),
        ("%(x)s", np.dtype("f4,f4")),
        ("%(x)s", np.dtype(">f4")),
        ("%(x)s", str),
    ],
)
def test_values_with_no_c_form_are_refused(template, value):
    with pytest.raises(gk.TemplateError, match="'x' on line 1"):
        gk.render(template, {"x": value})


@pytest.mark.parametrize("prelude", [True, False])
def test_literals_are_exact_on_the_device(device, prelude):
    values = [0.1, -1 / 3, 5e-324, 1.7976931348623157e308, -0.0, np.inf, -np.inf, np.nan]
    values += [np.float32(0.1), np.float32(-np.inf), np.float16(0.1), -(2**63)]
    stores = "".join(f"x[{i}] = 0 -%(v{i})s;" for i in range(len(values) - 1))
    source = f"__global__ void k(double *x) {{ {stores} x[11] = %(v11)s; }}"
    x = gk.empty(len(values))
    gk.Module(source, {f"v{i}": v for i, v in enumerate(values)}, prelude=prelude)["k"](x)
    np.testing.assert_array_equal(x.get(), [*(-float(v) for v in values[:-1]), -(2.0**63)])


def test_every_dtype_is_one_token_that_matches_its_arrays(device):
    source = "".join(
        f"__global__ void k_{name}(%({name})s *x) {{ *x = %({name})s(1); }}" for name in DTYPES
    )
    module = gk.Module(source, {name: np.dtype(name) for name in DTYPES})
    for name in DTYPES:
        x = gk.zeros(1, name)
        module[f"k_{name}"](x)
        assert x.get()[0] == 1
