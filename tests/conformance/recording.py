"""A GPU's answers, small enough to keep: a digest if exact, and otherwise the first values."""

import base64
import hashlib
import json
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_name("recording.json")
KEPT_CASES = 512


def _sample(answer):
    return answer._replace(bits=answer.bits[:KEPT_CASES])


def summarize(answer):
    if answer.tolerance is None:
        return hashlib.sha256(answer.bits.astype("<u8").tobytes()).hexdigest()[:12]
    return base64.b64encode(_sample(answer).bits.tobytes()).decode()


def write(path, origin, suites):
    """`suites` maps each suite's name to its answers."""
    summaries = {
        suite: {name: summarize(answer) for name, answer in answers.items()}
        for suite, answers in suites.items()
    }
    path.write_text(json.dumps({"origin": origin, "suites": summaries}, indent=0) + "\n")


def read():
    return json.loads(PATH.read_text())["suites"]


def difference(answer, summary):
    """As `Answer.difference`, against an entry of the recording."""
    if answer.tolerance is None:
        return None if summarize(answer) == summary else "the bits are not the recorded ones"
    expected = np.frombuffer(base64.b64decode(summary), answer.bits.dtype)
    return _sample(answer).difference(expected.reshape(-1, answer.bits.shape[1]))
