"""Record a GPU's answers: python tests/conformance/record.py OUTPUT_FOLDER

Copy recording.json from that folder to this one. The raw-*.npz files beside it hold every result in
full, for explain.py.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from conformance import recording
from conformance.suites import SUITES

import gpukern as gk

RAW_FILES = 4
SECONDS_PER_ATTEMPT = 30
PARTS_PER_RETRY = 12

_cores = threading.Semaphore(os.cpu_count())


def _run_on_gpu(name, positions):
    suite = SUITES[name]
    with gk.Device("cuda"):
        return suite.run([suite.items[i] for i in positions])


def _attempt(name, positions):
    """In a process of its own, because a fault or an endless kernel ruins a GPU's context."""
    with _cores, multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(_run_on_gpu, (name, positions)).get(SECONDS_PER_ATTEMPT)


def _gather(name, positions, failures):
    """The answers of all the items that work, found by splitting a batch that fails."""
    try:
        return _attempt(name, positions)
    except Exception as error:
        if len(positions) == 1:
            failures.append(f"{name}: {SUITES[name].items[positions[0]].name}: {error!r}")
            return {}
    parts = np.array_split(positions, min(len(positions), PARTS_PER_RETRY))
    with ThreadPoolExecutor(len(parts)) as threads:
        found = threads.map(lambda part: _gather(name, part, failures), parts)
        return {key: answer for answers in found for key, answer in answers.items()}


def _origin():
    query = ["nvidia-smi", "--id=0", "--query-gpu=driver_version", "--format=csv,noheader"]
    with gk.Device("cuda") as gpu:
        ptx = gk.Module("__global__ void nothing() {}").ptx
    return {
        "card": gpu.name,
        "driver": subprocess.check_output(query, text=True).strip(),
        "nvrtc": next(line for line in ptx.splitlines() if "release" in line).split()[-1][1:],
    }


def _write_raw(path, suites):
    arrays = {
        f"{suite}: {name}": x.bits for suite, answers in suites for name, x in answers.items()
    }
    np.savez_compressed(path, **arrays)


def main():
    parser = argparse.ArgumentParser(description="Record a GPU's answers.")
    parser.add_argument("folder", type=Path)
    folder, origin, failures = parser.parse_args().folder, _origin(), []
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(SUITES)) as threads:
        found = threads.map(lambda x: _gather(x, range(len(SUITES[x].items)), failures), SUITES)
        suites = dict(zip(SUITES, found, strict=True))
        recording.write(folder / recording.PATH.name, origin, suites)
        shares = [list(suites.items())[i::RAW_FILES] for i in range(RAW_FILES)]
        list(threads.map(_write_raw, [folder / f"raw-{i}" for i in range(RAW_FILES)], shares))
    print(f"Recorded {sum(map(len, suites.values()))} answers of {origin}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
