"""The benchmarks that can be small still run, and check their results."""

from pathlib import Path

import pytest
from support import output_of

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_launches_and_transfers_give_their_rows():
    code = f"""
    import sys
    sys.path.append({str(ROOT)!r})
    from benchmarks import harness, launch, transfers
    harness.ROUNDS, transfers.MEBIBYTES = 1, [1]
    for workload in (*launch.workloads(), *transfers.workloads()):
        print(harness.report(workload, harness.measure(workload)))
    """
    rows = output_of(code, "cpu").splitlines()
    kinds = [row.split()[1] for row in rows]
    assert kinds == ["launch:", "upload", "download", "download", "a"]
