"""Which NVRTC is used."""

from types import SimpleNamespace

import pytest

from gpukern import _libraries


@pytest.mark.parametrize(
    ("loaded", "installed", "chosen"),
    [(True, True, "13"), (True, False, "12"), (False, True, "12")],
)
def test_one_that_another_library_loaded_gives_way_to_that_of_the_headers(
    tmp_path, monkeypatch, loaded, installed, chosen
):
    (tmp_path / "lib").mkdir()
    if installed:
        (tmp_path / "lib" / "libnvrtc.so.13").touch()
    found = SimpleNamespace(abs_path="libnvrtc.so.12", was_already_loaded_from_elsewhere=loaded)
    headers = _libraries.Headers({"cudart": str(tmp_path / "include")}, "")
    monkeypatch.setattr(_libraries, "_find_library", lambda *_: found)
    monkeypatch.setattr(_libraries, "toolkit_headers", lambda: headers)
    assert _libraries._compiler_path().endswith(f"libnvrtc.so.{chosen}")
