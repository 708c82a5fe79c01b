"""Long runs stay flat, and ten times the job costs no more than ten times as much."""

import json

import pytest
from stress.jobs import script_output
from support import EXHAUSTIVE

pytestmark = pytest.mark.unsanitizable


def measured(name, device=None, **environment):
    code = f"import json; from stress import growth; print(json.dumps(growth.{name}))"
    result = json.loads(script_output(code, device, timeout=1200, **environment))
    print(result)
    return result


def test_launches_arrays_and_jobs_leave_memory_and_reference_counts_flat(device):
    sizes = (1_000_000, 100_000, 100) if EXHAUSTIVE else (20_000, 5_000, 20)
    assert not measured(f"find_leaks{sizes}", device)


def test_they_leave_nothing_in_the_driver(fake):
    sizes = (1_000_000, 100_000, 300) if EXHAUSTIVE else (2_000, 2_000, 10)
    assert not measured(
        f"find_leaks({sizes[0]}, {sizes[1]}, {sizes[2]}, fake=True)",
        **fake | {"GPUKERN_DEVICE": "cuda:1"},
    )


@pytest.mark.slow
def test_time_and_memory_grow_no_faster_than_the_job(device):
    for name, (time, memory) in measured(f"ratios({10 if EXHAUSTIVE else 1})", device).items():
        # Caches add to the larger job's time. A quadratic cost would give 100.
        assert time < 35, name
        assert memory < 15, name


def test_imported_arrays_that_name_a_stream_do_not_slow_launches(fake):
    assert measured("slowdown_by_imports()", **fake | {"GPUKERN_DEVICE": "cuda:1"}) < 5


CHAIN_OF_LOANS = """
import weakref
from stress.jobs import Lender
x = gk.empty(4)
first = weakref.ref(x)
for _ in range(30_000):
    x = gk.from_dlpack(Lender(x))
del x
gk.synchronize()
print(first())
"""


def test_a_long_chain_of_loans_is_freed(device):
    assert script_output(CHAIN_OF_LOANS, device) == "None\n"


def test_a_long_chain_of_loans_is_freed_where_launches_are_queued(fake):
    assert script_output(CHAIN_OF_LOANS, **fake | {"GPUKERN_DEVICE": "cuda:1"}) == "None\n"
