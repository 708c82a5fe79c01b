"""A kernel faults while others wait for a result: an error, and not a hang."""

import pytest
from stress.jobs import JOBS, script_output

LATE_CRASH = """__global__ void late_crash(int *x, long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
    *x = 1;
}"""
AFTERWARDS = """
    refused = 0
    for job in JOBS.values():
        try:
            job(1)
        except gk.KernelFault as fault:
            refused += "must restart" in str(fault)
    print(refused)
"""


def polled_reduction(nanoseconds):
    return f"""
    from stress.jobs import JOBS
    for job in JOBS.values():
        job(0)
    crash, x = gk.Module({LATE_CRASH!r})["late_crash"], gk.zeros(32768, np.float32)
    try:
        crash(None, {nanoseconds})
        print(gk.sum(x))
    except gk.KernelFault as fault:
        print("late_crash" in str(fault))
    """


@pytest.mark.parametrize("nanoseconds", [500_000, 50_000_000], ids=["polling", "waiting"])
def test_a_fault_ahead_of_a_polled_reduction(gpu, nanoseconds):
    output = script_output(polled_reduction(nanoseconds) + AFTERWARDS, gpu)
    assert output == f"True\n{len(JOBS)}\n"


def test_a_sticky_error_ends_a_polled_reduction_and_every_later_job(fake):
    environment = fake | {"GPUKERN_DEVICE": "cuda:1"}
    output = script_output(polled_reduction(0) + AFTERWARDS, **environment)
    assert output == f"True\n{len(JOBS)}\n"


def test_a_fault_in_a_reduction_itself_reaches_every_thread_that_it_harms(device):
    code = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    from stress.jobs import run_job
    gather = gk.Reduction("long long at, const float* p", map="p[at]", reduce="a + b", identity="0")
    values, places = gk.asarray(np.ones(4, np.float32)), np.zeros(4096, np.int64)
    print(gather(gk.asarray(places), values))
    places[-1], over, barrier = 2**44, threading.Event(), threading.Barrier(4)
    def bystander(seed):
        with gk.Stream():
            run_job("reduction", seed)
            barrier.wait()
            try:
                while not over.is_set():
                    run_job("reduction", seed)
                run_job("reduction", seed)
            except gk.KernelFault:
                return "lost"
        return "unharmed"
    with ThreadPoolExecutor(3) as pool:
        fates = pool.map(bystander, range(3))
        barrier.wait()
        try:
            gather(gk.asarray(places), values)
        except gk.KernelFault:
            print("fault")
        finally:
            over.set()
        print(*set(fates))
    """
    fate = "lost" if device.kind == "cuda" else "unharmed"
    assert script_output(code, device).split() == ["4096.0", "fault", fate]
