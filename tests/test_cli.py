from support import run_python

import gpukern as gk
from gpukern import _cli, _libraries


def test_the_demo_agrees_with_numpy(device):
    result = run_python("", device, arguments=["-m", "gpukern", "demo"])
    assert (result.returncode, result.stderr) == (0, "")
    assert "The results agree." in result.stdout
    assert result.stdout.count(" us") == 8
    assert "\nNumPy " in result.stdout
    assert "\nCUDA C " in result.stdout


def test_info_shows_what_was_found(capsys):
    assert _cli.main(["info"]) == 0
    text = capsys.readouterr().out
    for part in (_libraries.compiler().path, "max_threads_per_block", "headers   cudart"):
        assert part in text
    assert all(device.name in text for device in gk.devices())


def test_without_nvrtc_both_commands_say_what_to_install():
    code = """
    from gpukern import _cli, _libraries
    _libraries._find_library = lambda name, error: None
    print(_cli.main(["info"]), _cli.main(["demo"]))
    """
    result = run_python(code, "cpu")
    assert result.stdout.endswith("1 1\n")
    assert "gpukern[cu13]" in result.stdout
    assert "gpukern[cu13]" in result.stderr
