import argparse
import importlib
import os
import tempfile

import gpukern as gk
from benchmarks import harness

SUITES = [
    "launch",
    "arithmetic",
    "reductions",
    "axes",
    "products",
    "draws",
    "fuse",
    "transfers",
    "startup",
    "ode",
    "models",
    "ensembles",
    "stiff",
    "pycuda_layer",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)}; all by default")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        # One-off kernels should not pile up in anyone's cache.
        for library in ("GPUKERN", "CUPY", "PYCUDA", "CUBIE"):
            os.environ[f"{library}_CACHE_DIR"] = folder
        peers = importlib.import_module("benchmarks.peers")
        print(f"{gk.current_device().name}; peers: {peers.versions()}\n\n{harness.HEADING}")
        for suite in chosen:
            for workload in importlib.import_module(f"benchmarks.{suite}").workloads():
                print(harness.report(workload, harness.measure(workload)), flush=True)


main()
