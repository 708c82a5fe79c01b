"""The comparisons notice what they should, live and through a recording."""

import numpy as np
import pytest
from conformance import recording
from conformance.answers import Answer
from conformance.tolerances import Tolerance

EPSILON, LARGEST = np.finfo(np.float32).eps, np.finfo(np.float32).max
GENEROUS = Tolerance(2**32, 1e38)


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance", "agree"),
    [
        (1 + EPSILON, 1, None, False),
        (-0.0, 0, None, False),
        (-np.nan, np.nan, None, True),
        (np.nan, np.inf, None, False),
        (1 + 2 * EPSILON, 1, Tolerance(2), True),
        (1 + 3 * EPSILON, 1, Tolerance(2), False),
        (-1, 1, Tolerance(2), False),
        (-0.0, 0, Tolerance(2), False),
        (-1e-7, 1e-7, Tolerance(0, 1e-6), True),
        (1e-5, 1e-7, Tolerance(0, 1e-6), False),
        (np.nan, 1, GENEROUS, False),
        (1, np.nan, GENEROUS, False),
        (np.inf, LARGEST, GENEROUS, False),
        (np.inf, np.inf, Tolerance(2), True),
    ],
)
def test_numbers_agree_only_within_their_tolerance(ours, theirs, tolerance, agree):
    ours, theirs = (Answer.of_array(np.float32([5, x]), tolerance) for x in (ours, theirs))
    assert (ours.difference(theirs.bits) is None) == agree
    assert (recording.difference(ours, recording.summarize(theirs)) is None) == agree


def test_a_missing_result_is_a_difference():
    assert Answer.of_array(np.int32([7])).difference(Answer.of_array(np.int32([7, 7])).bits)
