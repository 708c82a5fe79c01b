"""Whole programs, unchanged."""

from support import output_of, run_python

SCRIPT = """
import pickle, sys
import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda._driver import LogicError
from pycuda.compiler import SourceModule
import neighbour

if __name__ == "__main__":
    x = pickle.loads(pickle.dumps(gpuarray.to_gpu(np.float32([1.5]))))
    SourceModule(neighbour.SOURCE).get_function("show")(x, block=(1, 1, 1))
    cuda.Context.synchronize()
    print(sys.argv[1:], pycuda.autoinit.device == cuda.Context.get_device(), pycuda.tools.__name__)
    pycuda.autoinit.context.pop()
    sys.exit(3)
"""
PARENT = """
import multiprocessing, subprocess, sys
import pycuda.driver

def name():
    return pycuda.driver.__name__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(name), flush=True)
    subprocess.run([sys.executable, "-c", "from pycuda import driver; print(driver.__name__)"])
"""
NEIGHBOUR = r"""SOURCE = '''#include <stdio.h>
__global__ void show(float *x) { printf("%.1f%%\\n", *x); }'''"""


def test_a_script_runs_as_main(device, tmp_path):
    (tmp_path / "script.py").write_bytes(SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "neighbour.py").write_text(NEIGHBOUR)
    command = ["-m", "gpukern.pycuda", str(tmp_path / "script.py"), "-m", "--help"]
    result = run_python("", device, arguments=command)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout == "1.5%\n['-m', '--help'] True gpukern.pycuda.tools\n"


def test_child_processes_get_the_layer_too(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    result = run_python("", "cpu", arguments=["-m", "gpukern.pycuda", str(tmp_path / "parent.py")])
    assert (result.stderr, result.stdout) == ("", "gpukern.pycuda.driver\n" * 2)


def test_a_missing_script_is_named():
    result = run_python("", arguments=["-m", "gpukern.pycuda", "absent.py"])
    assert (result.returncode, "there is no file absent.py" in result.stderr) == (2, True)


def test_install_aliases_the_modules_and_the_native_api_imports_none():
    code = """
        import sys, types
        gk.ode, gk.sum(gk.ones(1))
        assert not [name for name in sys.modules if "pycuda" in name]
        import gpukern.pycuda.gpuarray
        sys.modules["pycuda"] = types.ModuleType("pycuda")
        try:
            gpukern.pycuda.install()
        except RuntimeError as error:
            print(error)
        del sys.modules["pycuda"]
        gpukern.pycuda.install()
        import pycuda.autoprimaryctx, pycuda.gpuarray
        assert pycuda.gpuarray is gpukern.pycuda.gpuarray
        assert pycuda.autoprimaryctx.context is pycuda.driver.Context.get_current()
        try:
            import pycuda.sparse
        except ImportError as error:
            print(error)
    """
    first, second = output_of(code, "cpu").splitlines()
    assert "already imported" in first
    assert "pycuda.sparse" in second
