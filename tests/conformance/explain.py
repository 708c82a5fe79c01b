"""Show the operands on which the CPU device departs from a GPU, without that GPU:

python tests/conformance/explain.py FOLDER_FROM_RECORD_PY [SUITE ...]
"""

import argparse
import sys
from collections import ChainMap
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from conformance.answers import differences
from conformance.suites import SUITES

import gpukern as gk


def explain(suite, raw):
    try:
        answers = SUITES[suite].answers()
    except gk.Error as error:
        return str(error)
    return differences(answers, lambda name, answer: answer.difference(raw[f"{suite}: {name}"]))


def main():
    parser = argparse.ArgumentParser(description="Compare the CPU device with a GPU's raw results.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    arguments = parser.parse_args()
    raw = ChainMap(*map(np.load, arguments.folder.glob("raw-*.npz")))
    gk.set_device("cpu")
    for suite in arguments.suites:
        print(f"== {suite}\n{explain(suite, raw) or 'agrees'}", flush=True)


if __name__ == "__main__":
    main()
