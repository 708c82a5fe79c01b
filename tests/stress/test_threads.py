"""Threads that use everything at once."""

from stress.jobs import FRESH, script_output
from support import EXHAUSTIVE

EIGHT_THREADS = """
    import faulthandler, random, sys
    from concurrent.futures import ThreadPoolExecutor
    from stress.jobs import JOBS
    faulthandler.dump_traceback_later(100, exit=True)
    for job in JOBS.values() if not COLD else ():
        job(0)
    sys.setswitchinterval(1e-5)
    device, barrier, passed = gk.current_device(), threading.Barrier(8), []
    def work(thread):
        barrier.wait()
        for turn in range(TURNS):
            with gk.Stream():
                x = gk.empty(1, np.int64)
                if turn % 4 == 0:
                    gk.Module(source := fresh(), prelude=False)["k"](x)
                    assert str(x.item()) in source or not RUNS
                passed.append(x)
                del passed[:-8]  # So another thread frees it.
                for name in random.Random(thread + 8 * turn).sample(list(JOBS), len(JOBS)):
                    actual, expected = JOBS[name](thread + 8 * turn)
                    assert np.array_equal(actual, expected) or not RUNS, name
            if thread == turn % 8:
                device.trim_memory()
        return thread
    with ThreadPoolExecutor(8) as pool:
        print(sum(pool.map(work, range(8))))
"""
TURNS = 24 if EXHAUSTIVE else 1


def test_eight_threads_compile_launch_reduce_and_free_on_their_own_streams(device):
    code = f"\n    TURNS, COLD, RUNS = {TURNS}, {EXHAUSTIVE}, True" + FRESH + EIGHT_THREADS
    assert script_output(code, device) == "28\n"


def test_eight_threads_share_the_pool_and_the_driver(fake):
    code = f"\n    TURNS, COLD, RUNS = {TURNS}, False, False" + FRESH + EIGHT_THREADS
    settings = {"GPUKERN_DEVICE": "cuda:1", "FAKE_MEBIBYTES": "256"}
    assert script_output(code, **fake | settings) == "28\n"
