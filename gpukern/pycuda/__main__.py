"""python -m gpukern.pycuda: run an unchanged PyCUDA program."""

import argparse
import os
import runpy
import sys

from gpukern.pycuda import _STAND_IN, install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m gpukern.pycuda",
        usage="%(prog)s [-h] (script | -m module) [argument ...]",
        description="Run a program with `import pycuda` resolving to gpukern.pycuda.",
    )
    parser.add_argument("-m", action="store_true", help="the program is a module, such as pytest")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    given = parser.parse_args()
    if not given.command:
        parser.error("name a script to run")
    program = given.command[0]
    if not given.m and not os.path.exists(program):
        parser.error(f"there is no file {program}")
    if not given.m and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    install()
    # For the Python programs that this one starts.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STAND_IN, os.getenv("PYTHONPATH")]))
    sys.argv = given.command
    if given.m:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
