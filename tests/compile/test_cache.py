import os
import pickle

import numpy as np
import pytest

import gpukern as gk
from gpukern import _cli, _core, _libraries
from gpukern._compile import Unit, _cache, expand, snapshot

SOURCE = "__global__ void k(int *x) { *x = VALUE; }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cpu):
    monkeypatch.setenv("GPUKERN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """A list that grows whenever NVRTC runs."""
    calls, compile_ = [], _core.compile
    monkeypatch.setattr(_core, "compile", lambda *args: calls.append(args) or compile_(*args))
    return calls


def value_of(source=SOURCE, **keywords):
    x = np.zeros(1, np.int32)
    gk.Module(source, **keywords)["k"](gk.Out(x))
    return x[0]


def test_a_hit_compiles_nothing_and_keeps_the_signature(compiles):
    first = gk.Module(SOURCE, options=["-DVALUE=1"])
    compiles.clear()
    second = gk.Module(SOURCE, options=["-DVALUE=1"])
    assert not compiles
    assert (second["k"].signature, second.ptx) == ("k(int* x)", first.ptx)


def test_options_are_in_the_key():
    assert [value_of(options=[f"-DVALUE={n}"]) for n in (1, 2)] == [1, 2]


def test_architecture_and_compiler_are_in_the_key(folder, monkeypatch):
    unit = Unit(expand("__global__ void k() {}", None))
    assert b".target sm_80" in unit.compile((8, 0)).ptx
    assert b".target sm_90" in unit.compile((9, 0)).ptx
    upgraded = _libraries.compiler()._replace(fingerprint="another")
    monkeypatch.setattr(_libraries, "compiler", lambda: upgraded)
    unit.compile((9, 0))
    assert len(os.listdir(folder)) == 3


def test_cards_that_nvrtc_does_not_know():
    unit = Unit(expand("__global__ void k() {}", None))
    newer = unit.compile((99, 0))
    assert b".entry" in newer.ptx
    assert not newer.cubin
    with pytest.raises(gk.CompileError, match=r"compute capability 2\.0"):
        unit.compile((2, 0))


@pytest.mark.parametrize(
    "directive",
    [
        '#include "outer.h"',
        "  #  include <outer.h>",
        '/* first */ #include /* then */ \\\n "outer.h"',
        '#define NAME "outer.h"\n#include NAME',
        "#if 0\n#define NAME <no.h>\n#else\n#define NAME <outer.h>\n#endif\n#include NAME",
        "#define QUOTE(x) #x\n#include QUOTE(outer.h)",
        "#include_next <outer.h>",
        '%:include "outer.h"',
        '#inc\\\nlude "out\\\ner.h"',
        'struct A;\n\f#include "outer.h"',
    ],
)
def test_editing_an_included_file_recompiles(tmp_path, directive):
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    for value in (1, 2):
        (tmp_path / "inner.h").write_text(f"#define VALUE {value}")
        os.utime(tmp_path / "inner.h", (0, 0))
        assert value_of(f"{directive}\n{SOURCE}", include_dirs=[tmp_path]) == value


def test_editing_a_pre_included_file_recompiles(tmp_path):
    for value in (1, 2):
        (tmp_path / "first.h").write_text(f"#define VALUE {value}")
        assert value_of(options=[f"--pre-include={tmp_path}/first.h"]) == value


@pytest.mark.parametrize(
    "options",
    [["-I", "{}"], ["--include-path", "{}"], [" -I{} "], ["-I {}"], ["-include", "{}/value.h"]],
)
def test_editing_a_header_recompiles_however_its_option_is_spelled(tmp_path, options):
    source = SOURCE if options[0] == "-include" else f"#include <value.h>\n{SOURCE}"
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        assert value_of(source, options=[x.format(tmp_path) for x in options]) == value


def test_a_loaded_files_pre_include_may_be_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "k.cu").write_text(SOURCE)
    for value in (1, 2):
        (tmp_path / "first.h").write_text(f"#define VALUE {value}")
        x = gk.zeros(1, np.int32)
        gk.Module.load("src/k.cu", options=["--pre-include=first.h"])["k"](x)
        assert x.item() == value


def test_include_next_goes_on_to_later_folders_and_then_to_ours(tmp_path):
    first, second = folders = [tmp_path / "first", tmp_path / "second"]
    for each in folders:
        each.mkdir()
    (first / "limits.h").write_text("#include_next <limits.h>\n#define VALUE (MORE + CHAR_BIT)")
    for more in (1, 2):
        (second / "limits.h").write_text(f"#include_next <limits.h>\n#define MORE {more}")
        module = gk.Module(f"#include <limits.h>\n{SOURCE}", include_dirs=folders, prelude=False)
        for each in (module, pickle.loads(pickle.dumps(module))):
            x = gk.zeros(1, np.int32)
            each["k"](x)
            assert x.item() == 8 + more


def test_editing_a_header_that_only_cudas_includes_recompiles(tmp_path):
    (tmp_path / "nv").mkdir()
    for value in (1, 2):
        (tmp_path / "nv" / "target").write_text(f"#include_next <nv/target>\n#define VALUE {value}")
        assert value_of(f"#include <cuda/std/cstdint>\n{SOURCE}", include_dirs=[tmp_path]) == value


@pytest.mark.parametrize(
    ("source", "can_be_seen"),
    [
        ('#include "v.h"', True),
        ('#include "name.h"\n#include NAME', True),
        ('#ifdef PLUGIN\n#include PLUGIN\n#endif\n#include "v.h"', True),
        ("#define QUOTE(x) #x\n#include QUOTE(v.h)", False),
        ('const char text[] = {\n#embed "v.h"\n};', False),
    ],
)
def test_snapshots_are_equal_only_if_no_header_changed(tmp_path, monkeypatch, source, can_be_seen):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "name.h").write_text('#define NAME "v.h"')
    (tmp_path / "v.h").write_text("#define VALUE 1")
    before = snapshot([source])
    assert (snapshot([source]) == before) == can_be_seen
    (tmp_path / "v.h").write_text("#define VALUE 2")
    assert snapshot([source]) != before


def test_a_header_that_appears_recompiles(tmp_path):
    source = (
        '#if __has_include("extra.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n' + SOURCE
    )
    assert value_of(source, include_dirs=[tmp_path]) == 1
    (tmp_path / "extra.h").touch()
    assert value_of(source, include_dirs=[tmp_path]) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data.replace(b"int", b"tni")],
)
def test_a_damaged_entry_costs_one_recompile(folder, compiles, damage):
    value_of(options=["-DVALUE=1"])
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    for recompiles in (True, False):
        compiles.clear()
        assert value_of(options=["-DVALUE=1"]) == 1
        assert bool(compiles) == recompiles


@pytest.mark.parametrize("exposed", ["folder", "folder to its group", "entry", "owner"])
def test_what_others_can_write_is_not_trusted(folder, monkeypatch, exposed):
    assert value_of(options=["-DVALUE=1"]) == 1
    (entry,) = folder.iterdir()
    assert value_of(options=["-DVALUE=2"]) == 2
    (other,) = set(folder.iterdir()) - {entry}
    other.replace(entry)
    assert value_of(options=["-DVALUE=1"]) == 2
    if exposed == "entry":
        entry.chmod(0o666)
    elif exposed != "owner":
        folder.chmod(0o1777 if exposed == "folder" else 0o770)
    elif os.geteuid() == 0:
        os.chown(folder, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert value_of(options=["-DVALUE=1"]) == 1


def test_a_folder_that_is_not_trusted_stays_empty_and_info_says_why(folder, capsys):
    folder.mkdir()
    folder.chmod(0o777)
    assert value_of(options=["-DVALUE=1"]) == 1
    assert not os.listdir(folder)
    assert _cli.main(["info"]) == 1
    assert "other users can write to it" in capsys.readouterr().out


def test_an_unwritable_cache_is_no_error(folder):
    folder.write_text("a file, where the folder should be")
    assert value_of(options=["-DVALUE=1"]) == 1


def test_a_failed_write_leaves_nothing(folder, monkeypatch):
    def fail(*_, **__):
        raise OSError("disk full")

    monkeypatch.setattr(os, "replace", fail)
    assert value_of(options=["-DVALUE=1"]) == 1
    assert not os.listdir(folder)


def test_the_least_recently_used_go_first_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("GPUKERN_CACHE_SIZE", "10000")
    folder.mkdir(0o700)
    (folder / "notes.txt").write_text("mine")
    for i in range(40):
        _cache.store(f"entry{i}", bytes(968))
        os.utime(folder / f"entry{i}.gpukern", (i, i))
        assert _cache.load("entry0")
        assert sum(path.stat().st_size for path in folder.glob("*.gpukern")) <= 10000
    assert _cache.load("entry39")
    assert _cache.load("entry1") is None
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_size_of_zero_turns_it_off(folder, monkeypatch):
    monkeypatch.setenv("GPUKERN_CACHE_SIZE", "0")
    assert value_of(options=["-DVALUE=1"]) == 1
    assert not folder.exists()
    monkeypatch.setenv("GPUKERN_CACHE_SIZE", "lots")
    with pytest.raises(ValueError, match="GPUKERN_CACHE_SIZE"):
        value_of(options=["-DVALUE=1"])
