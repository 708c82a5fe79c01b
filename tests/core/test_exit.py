"""What queued kernels print, or do wrong, is not lost when the process ends."""

import pytest
from support import DELAY, output_of, run_python

FAKE_KERNELS = """
    module = gk.Module("__global__ void crash_late() {} __global__ void fine() {}")
    crash, fine = module["crash_late"], module["fine"]
"""


def test_queued_output_appears(device):
    source = DELAY + '__global__ void say(int n) { printf("said %d\\n", n); }'
    code = f"""
    module, x = gk.Module({source!r}), gk.zeros(1, np.int32)
    say = module["say"]
    with gk.Stream():
        module["delayed_store"](x, 1, 100_000_000)
        say(1)
    """
    assert output_of(code, device) == "said 1\n"


def test_an_unseen_fault_fails_the_process(device):
    result = run_python("gk.Module('__global__ void stop() { __trap(); }')['stop']()", device)
    assert result.returncode == 1
    assert "KernelFault" in result.stderr
    assert "stop" in result.stderr.partition("KernelFault")[2]


def test_a_fault_is_reported_at_exit_only_if_it_is_news(fake):
    unseen = run_python(FAKE_KERNELS + "    crash(); print('end')", **fake)
    assert (unseen.returncode, unseen.stdout) == (1, "end\n")
    assert "found at exit" in unseen.stderr
    assert "crash_late" in unseen.stderr
    code = """
    crash()
    try:
        gk.synchronize()
    except gk.KernelFault:
        print("seen")
    """
    assert output_of(FAKE_KERNELS + code, **fake) == "seen\n"


def test_a_launch_from_an_earlier_exit_handler_is_waited_for(fake):
    script = f"""if True:
    import atexit
    atexit.register(lambda: fine())
    import gpukern as gk
    {FAKE_KERNELS}
    """
    result = run_python("", arguments=["-c", script], **fake, FAKE_PRINTS="1")
    assert (result.stdout, result.stderr) == ("printed\n", "")


def test_a_forked_worker_waits_too(fake):
    code = """
    import multiprocessing
    def work():
        gk.Module("__global__ void crash_late() {}")["crash_late"]()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    """
    assert "found at exit" in run_python(code, **fake).stderr


@pytest.mark.parametrize("ending", ["raise KeyboardInterrupt", "give_up()"])
def test_exit_does_not_wait_after_ctrl_c(fake, ending):
    code = f"""
    import contextlib, ctypes, signal
    def give_up():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with contextlib.suppress(KeyboardInterrupt):
            gk.synchronize()
    fine()
    ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "fake_busy").value = 1
    print("ending", flush=True)
    {ending}
    """
    assert run_python(FAKE_KERNELS + code, **fake, timeout=30).stdout == "ending\n"
