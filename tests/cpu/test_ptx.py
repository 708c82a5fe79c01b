"""What the CPU device makes of PTX that is hand-written, unsupported or malformed."""

from pathlib import Path

import numpy as np
import pytest

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
SEEDS = Path(__file__).parents[1] / "fuzz" / "seeds"


def entry(body, name="k"):
    """On one line. It stores `r` through its argument."""
    return (
        f".entry {name}(.param .u64 out) {{ .reg .b32 r; .reg .b64 d; .reg .pred p; {body} "
        "ld.param.u64 d, [out]; st.global.u32 [d], r; }\n"
    )


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "module.ptx").write_text(text)
        return gk.Module.load(tmp_path / "module.ptx")

    return load_text


def result_of(kernel):
    out = gk.zeros(1, "i4")
    kernel(out, grid=1, block=1)
    return out.item()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("mov.b32 r, (1 << 4) + 3 * -2 | 0x100U;", 266),
        ("mov.b32 r, 010; add.s32 r, r, 0b11; add.s32 r, r, WARP_SZ;", 43),
        ("mov.f32 r, -2.5e1; cvt.rzi.s32.f32 r, r;", -25),
        ("mov.b32 r, 1; { .reg .b32 r; mov.b32 r, 2; }", 1),
        ("mov.b32 r, 1; { bra L; mov.b32 r, 5; L: } { bra L; L: add.s32 r, r, 1; }", 2),
        ("mov.b32 r, 1; setp.eq.s32 p, r, 1; @p add.s32 r, r, 2; @!p add.s32 r, r, 4;", 3),
        (".reg .b32 many<1000000000>; mov.b32 many999999999, 4; mov.b32 r, many999999999;", 4),
        ("mov.b32 r, 1; T: .branchtargets A, B; brx.idx r, T; A: exit; B: mov.b32 r, 8;", 8),
        (".global .s32 v[2][2] = {{1}, {3, -4}}; ld.global.s32 r, [v+12];", -4),
        # A loop with two ways in.
        (
            "mov.b32 r, 0; setp.eq.s32 p, r, 0; @p bra B; A: add.s32 r, r, 10; B: add.s32 r, r, 1;"
            "setp.lt.s32 p, r, 20; @p bra A;",
            23,
        ),
        ("div.s32 r, 0x80000000, -1;", -(2**31)),
        ("div.u32 r, 5, 0;", -1),
        ("setp.eq.s32 p, 1, 2; setp.eq.and.s32 p, 1, 1, !p; selp.b32 r, 5, 6, p;", 5),
    ],
)
def test_hand_written_ptx_runs(load, body, expected):
    assert result_of(load(HEADER + entry(body))["k"]) == expected


def test_functions_may_pass_registers(load):
    twice = ".func (.reg .b32 y) twice(.reg .b32 x) { add.s32 y, x, x; ret; }\n"
    assert result_of(load(HEADER + twice + entry("call (r), twice, (21);"))["k"]) == 42


def test_a_fault_without_line_information_still_names_the_thread(load):
    with pytest.raises(gk.KernelFault, match=r"(?s)null pointer.*thread \(0, 0, 0\)"):
        result_of(load(HEADER + entry("ld.global.u32 r, [8];"))["k"])


@pytest.mark.parametrize(
    ("body", "feature"),
    [
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [d];", r"tensor cores \('ldmatrix.sync"),
        ("tex.1d.v4.s32.s32 {r, r, r, r}, [d, {r}];", "textures and surfaces"),
        ("barrier.cluster.arrive;", "thread block clusters"),
        ("mov.u32 r, %cluster_ctarank;", r"thread block clusters \('%cluster_ctarank'"),
        ("mbarrier.init.shared.b64 [d], 1;", "asynchronous barriers"),
        ("call cudaLaunchDevice;", "dynamic parallelism"),
        ("call texture;", "textures and surfaces"),
        ("add.novel.s32 r, r, r;", r"'add.novel.s32' \(PTX line 6\)"),
    ],
)
def test_what_is_missing_is_refused_by_name_and_spares_the_other_kernels(load, body, feature):
    functions = (
        ".extern .func cudaLaunchDevice();\n"
        ".func texture() { .reg .b32 r; .reg .b64 d; txq.width.b32 r, [d]; }\n"
    )
    module = load(HEADER + functions + entry(body) + entry("mov.b32 r, 7;", "other"))
    with pytest.raises(gk.CompileError, match=f"k needs a GPU: .* does not support {feature}"):
        module["k"]
    assert result_of(module["other"]) == 7


def test_a_cluster_kernel_in_cuda_c_is_refused():
    module = gk.Module("__global__ void __cluster_dims__(2) k(int *x) { *x = 1; }")
    with pytest.raises(gk.CompileError, match=r"^k needs a GPU: .* thread block clusters"):
        module["k"]


MALFORMED = {
    "frobnicate r;": "'frobnicate' is not an instruction",
    "add.s32 r, r;": "too few operands",
    "add.s32 r, r, r, r;": "too many operands",
    "add.s32 r, r r;": "expected ',' or ';', not 'r'",
    "add.s32 r, r, missing;": "'missing' is not declared",
    "add.s32 r, r, d;": "'d' is not a register of the type",
    "add.s32 r, r, 1.5;": "expected an integer",
    "@r exit;": "not a predicate",
    "bra nowhere;": "no label 'nowhere'",
    "L: L:": "declared twice",
    "ld.param.u64 d, [out+4];": "outside parameter 'out'",
    "ld.global.v2.u32 {r}, [d];": "a vector of the stated length",
    "mov.b32 r, 99999999999999999999;": "does not fit in 64 bits",
    "mov.b32 r, 0f12;": "number is malformed",
    "mov.b32 r, 1 / 0;": "divides by zero",
    '.pragma "open;': "string never ends",
    ".global .b8 v[1] = {1, 2};": "too many initial values",
    ".global .b8 v[0x7fffffffffffffff][4];": "larger than 1 TiB",
    ".local .b8 v[600000];": "more than 524288 bytes of local memory",
    ".const .b8 v[70000];": "more than 65536 bytes of constant memory",
    ".shared .b8 " + ", ".join(f"s{i}" for i in range(5000)) + ";": "more than 4093 shared",
    "{" * 100_000: "nested more than 64 deep",
    "mov.b32 r, " + "(" * 100_000: "nested more than 64 deep",
    "mov.b64 d, {" + "r, " * 2000: "more than 1024 terms",
}


@pytest.mark.parametrize("body", MALFORMED, ids=lambda body: body[:30])
def test_malformed_ptx_is_an_error_with_its_line(load, body):
    with pytest.raises(gk.CompileError, match=f"PTX line 4: .*{MALFORMED[body]}"):
        load(HEADER + entry(body))


def test_ptx_needs_its_header_and_64_bit_addresses(load):
    with pytest.raises(gk.CompileError, match=r"line 1: expected '\.version'"):
        load(entry(""))
    with pytest.raises(gk.CompileError, match="address_size 64"):
        load(HEADER.replace("64", "32") + entry(""))


@pytest.mark.parametrize("seed", sorted(SEEDS.glob("*.ptx")), ids=lambda path: path.stem)
def test_ptx_cut_off_inside_a_kernel_is_an_error(load, seed):
    text = seed.read_text()
    assert seed.stem in load(text).kernels
    start = text.index(f".entry {seed.stem}")
    for end in np.linspace(start + 1, text.index("\n}", start), 60, dtype=int):
        with pytest.raises(gk.CompileError, match=r"PTX line \d+: "):
            load(text[:end])
