"""Processes that share a cache, fork, are interrupted or killed, and exit early."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from stress.jobs import FRESH, JOBS, script_output
from support import DELAY, EXHAUSTIVE, output_of, run_python

from gpukern._compile import _cache

# It takes the compiler minutes, and little memory.
SLOW = """
constexpr int spin(int n) { for (int i = 0; i < 20000; ++i) n = n % 1001 * 3 + i; return n; }
template <int N> constexpr int value = spin(N);
__global__ void k(int *x) {"""
SLOW += "".join(f"x[{i}] = value<{i}>;" for i in range(20_000)) + "}"


def test_sixteen_processes_share_one_cold_cache(device, tmp_path):
    code = """
    def value(n):
        x = np.zeros(1, np.int32)
        gk.Module("__global__ void k(int *x) { *x = %d; }" % n, prelude=False)["k"](gk.Out(x))
        return int(x[0])
    """
    settings = {"GPUKERN_CACHE_DIR": str(tmp_path / "new" / "cache")}
    if EXHAUSTIVE:
        code += "print([value(n) for n in range(4)])"
        with ThreadPoolExecutor(16) as pool:
            outputs = list(pool.map(lambda _: output_of(code, device, **settings), range(16)))
        assert outputs == ["[0, 1, 2, 3]\n"] * 16
    else:  # Forking, before any device is open, saves starting Python each time.
        code += """
    import multiprocessing, gpukern._compile._dwarf
    gk._libraries.compiler()
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(16)
    def work(n):
        barrier.wait()
        assert value(n % 2) == n % 2
    children = [context.Process(target=work, args=(n,)) for n in range(16)]
    for child in children:
        child.start()
    print({child.join() or child.exitcode for child in children})
    """
        assert output_of(code, device, **settings) == "{0}\n"
    assert len(os.listdir(settings["GPUKERN_CACHE_DIR"])) == (4 if EXHAUSTIVE else 2)


def test_a_process_that_is_killed_in_a_cache_write_leaves_no_entry(tmp_path, monkeypatch):
    # The system kills it when the file reaches a size.
    code = """
    import resource, signal, sys
    sys.dont_write_bytecode = True
    if BYTES:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (BYTES, BYTES))
    x = np.zeros(1, np.int32)
    gk.Module("__global__ void k(int *x) { *x = 7; }", prelude=False)["k"](gk.Out(x))
    print(x)
    """
    monkeypatch.setenv("GPUKERN_CACHE_DIR", str(tmp_path))
    assert run_python(code.replace("BYTES", "1000"), "cpu").returncode == -signal.SIGXFSZ
    (draft,) = tmp_path.iterdir()
    assert draft.stat().st_size == 1000
    assert output_of(code.replace("BYTES", "0"), "cpu") == "[7]\n"
    monkeypatch.setenv("GPUKERN_CACHE_SIZE", "1000")
    _cache.store("next", b"")
    assert not draft.exists()


def test_writers_that_are_killed_at_random_never_show_readers_a_part(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUKERN_CACHE_DIR", str(tmp_path))
    code = f"""
    import os, signal, time
    from gpukern._compile import _cache
    contents, seen = [bytes([n]) * 500_000 for n in range(2)], set()
    _cache.store("key", contents[0])
    for turn in range({200 if EXHAUSTIVE else 10}):
        if not (writer := os.fork()):
            while True:
                _cache.store("key", contents[turn % 2])
        time.sleep(0.002 + turn % 10 * 0.001)
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)
        seen.add(_cache.load("key") in contents)
    print(seen)
    """
    assert output_of(code) == "{True}\n"


def test_a_child_forked_after_every_kind_of_use_works_or_is_told_to_spawn(device):
    code = """
    from stress.jobs import JOBS, run_job, run_jobs
    run_jobs()
    kept = gk.Stream(), gk.Event().record(), gk.pinned_empty(4), gk.empty(4).__dlpack__()
    with gk.Graph() as graph:
        gk.empty(4).fill(0)
    if os.fork() == 0:
        signal.alarm(60)
        told = 0
        for name in JOBS:
            try:
                run_job(name, 1)
            except gk.DeviceError as error:
                told += "spawn" in str(error)
        print(told)
    else:
        print(os.wait()[1])
        run_jobs(2)
    """
    told = len(JOBS) if device.kind == "cuda" else 0
    assert script_output(FRESH + code, device) == f"{told}\n0\n"


def test_a_child_forked_during_a_compile_can_compile():
    code = f"""
    gk.Module(fresh(), prelude=False)
    threading.Thread(target=compile_for_ever, daemon=True).start()
    statuses = set()
    for turn in range({30 if EXHAUSTIVE else 2}):
        time.sleep(0.01 * (turn % 8 + 1))
        if os.fork() == 0:
            signal.alarm(30)
            gk.Module(fresh(), prelude=False)
            os._exit(0)
        statuses.add(os.wait()[1])
    print(statuses)
    """
    assert output_of(FRESH + code, "cpu", GPUKERN_CACHE_SIZE="0") == "{0}\n"


@pytest.mark.parametrize("delay", [0.02 * n for n in range(8 if EXHAUSTIVE else 1)])
def test_exit_while_daemon_threads_compile_and_run_every_job(device, delay):
    code = f"""
    from stress.jobs import run_jobs
    run_jobs()
    def work():
        with gk.Stream():
            while True:
                run_jobs()
    for target in (work, work, compile_for_ever, compile_for_ever):
        threading.Thread(target=target, daemon=True).start()
    x, stream = gk.zeros(1, np.int32), gk.Stream()
    with gk.Graph() as graph:
        gk.Module({DELAY!r})["delayed_store"](x, 1, 50_000_000)
    time.sleep({delay})
    graph.launch(stream=stream)
    kept = x.get(stream=stream, wait=False), x.__dlpack__(), gk.profile().__enter__()
    print("end")
    """
    assert script_output(FRESH + code, device) == "end\n"


def test_ctrl_c_ends_the_first_compile_and_then_the_process(device, tmp_path):
    (tmp_path / "slow.cu").write_text(SLOW)
    code = """import signal, sys, gpukern as gk
# If another thread imports, CPython forgets that Ctrl-C ended the program.
import gpukern._compile._dwarf
signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
compile = gk._core.compile
def announce(*arguments):
    if b"-G" not in arguments[4] and b"spin" in arguments[0]:
        print("compiling", flush=True)
    return compile(*arguments)
gk._core.compile = announce
try:
    gk.Module.load(sys.argv[1])
except KeyboardInterrupt:
    print(gk.asarray([1, 2]).get(), flush=True)
    raise
"""
    command = [sys.executable, "-c", code, tmp_path / "slow.cu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"GPUKERN_DEVICE": str(device)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes) as child:
        try:
            assert child.stdout.readline() == "compiling\n"
            time.sleep(0.4)
            child.send_signal(signal.SIGINT)
            output, errors = child.communicate(timeout=20)
        finally:
            child.kill()
    assert (child.returncode, output) == (-signal.SIGINT, "[1 2]\n")
    assert errors.endswith("KeyboardInterrupt\n")


def test_a_retry_after_ctrl_c_waits_for_the_compile_that_was_left_behind():
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    source, compile, runs, go_on = fresh(), gk._core.compile, [], threading.Event()
    def held_back(*arguments):
        runs.append(arguments)
        go_on.wait()
        return compile(*arguments)
    gk._core.compile = held_back
    import gpukern._compile._dwarf
    for _ in range(3):
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        try:
            gk.Module(source, prelude=False)
        except KeyboardInterrupt:
            pass
    print(len(runs) == len(set(runs)) > 0)
    go_on.set()
    x = gk.empty(1, np.int64)
    gk.Module(source, prelude=False)["k"](x)
    print(str(x.item()) in source)
    """
    assert output_of(FRESH + code, "cpu", GPUKERN_CACHE_SIZE="0") == "True\nTrue\n"


def test_ctrl_c_still_ends_a_blocking_read_after_a_compile():
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gk.Module(fresh(), prelude=False)
    signal.alarm(30)
    threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    try:
        os.read(os.pipe()[0], 1)
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert output_of(FRESH + code, "cpu", GPUKERN_CACHE_SIZE="0") == "interrupted\n"


def test_every_job_works_again_after_ctrl_c_at_any_moment(device):
    code = f"""
    import contextvars, random, sys
    from stress.jobs import JOBS, run_job, run_jobs
    run_jobs()
    sys.unraisablehook = lambda failure: None  # The signal may land in a finaliser.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    chooser, interrupted = random.Random(0), 0
    def race(name, seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        run_job(name, 1)
        signal.setitimer(signal.ITIMER_REAL, 0)
    for name in JOBS:
        start = time.perf_counter()
        run_job(name)
        seconds = time.perf_counter() - start
        for _ in range({200 if EXHAUSTIVE else 8}):
            try:
                contextvars.copy_context().run(race, name, 1e-6 + chooser.random() * seconds)
            except KeyboardInterrupt:
                interrupted += 1
        run_job(name, 2)
    print(interrupted > len(JOBS))
    """
    assert script_output(FRESH + code, device) == "True\n"
