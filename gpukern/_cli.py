"""The `gpukern` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from gpukern import __version__, _demo, _devices, _libraries
from gpukern._compile import cache_folder, cache_limit, cache_problem
from gpukern._core import Device
from gpukern._errors import Error


def _show_driver() -> None:
    path, version = _libraries.driver_path(), _devices.driver().version
    if version:
        print(f"driver    CUDA {version // 1000}.{version % 1000 // 10}  {path}")
    else:
        print("driver    none; for a GPU, install NVIDIA's driver 525 or newer")


def _show_compiler() -> None:
    compiler = _libraries.compiler()
    print(f"NVRTC     {compiler.version[0]}.{compiler.version[1]}  {compiler.path}")
    if mismatch := _devices.compiler_mismatch():
        raise Error(mismatch)


def _show_headers() -> None:
    folders = _libraries.toolkit_headers().folders
    for name, folder in folders.items():
        print(f"headers   {name}  {folder}")
    for name in ("cudart", "cccl"):
        if name not in folders:
            print(f"headers   {name} is missing; to include its headers, {_libraries.INSTALL_HINT}")


def _show_cache() -> None:
    print(f"cache     {cache_folder()}  (up to {cache_limit() / 2**20:,.0f} MiB)")
    if problem := cache_problem():
        raise Error(f"the cache folder is not used, since {problem}")


def _show_device(device: Device) -> None:
    major, minor = device.compute_capability
    free, total = device.memory_info()
    print(f"\n{device}  {device.name}")
    print(f"  {'compute_capability':38}{major}.{minor}")
    print(f"  {'memory':38}{free / 2**30:.1f} of {total / 2**30:.1f} GiB free")
    for name, value in device.attributes.items():
        print(f"  {name:38}{value:,}")


def _show_devices() -> None:
    for device in _devices.devices():
        _show_device(device)


def _info() -> bool:
    """Shows all that it can; returns whether nothing was wrong."""
    print(f"gpukern   {__version__}")
    problems = set()
    for show in (_show_driver, _show_compiler, _show_headers, _show_cache, _show_devices):
        try:
            show()
        except (Error, ValueError) as error:
            if str(error) not in problems:
                print(f"problem   {error}")
            problems.add(str(error))
    return not problems


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gpukern", description="Run CUDA C from Python.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command")
    commands.add_parser("info", help="show the devices, driver, NVRTC and headers")
    commands.add_parser("demo", help="solve 1,000 complex ODEs, and check their errors")
    command = {"info": _info, "demo": _demo.run}[parser.parse_args(arguments).command]
    try:
        return 0 if command() else 1
    except Error as error:
        print(f"gpukern: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as in `gpukern info | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
