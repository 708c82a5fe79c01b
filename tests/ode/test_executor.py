import collections
import concurrent.futures
import multiprocessing
import os
import signal

import numpy as np
import pytest
from ode.problems import BLOW_UP, LORENZ, PAIR, SMOOTH, VAN_DER_POL

import gpukern as gk
from gpukern.ode import Each, _engine, _spread


@pytest.fixture
def threads(device):
    with concurrent.futures.ThreadPoolExecutor(2, initializer=device.__enter__) as pool:
        yield pool


def mixture(members, y0=(1, 1), **options):
    """Members that take different steps, some of which fail."""
    which = np.resize([VAN_DER_POL, SMOOTH, VAN_DER_POL, BLOW_UP, VAN_DER_POL], members)
    args = (Each(which), Each(np.linspace(0, 5, members)))
    return gk.ode.solve_ensemble(PAIR, (0, 2), y0, t_eval=[0.5, 2], args=args, **options)


def assert_same_bits(ours, expected):
    assert type(ours.y) is type(ours.status) is type(ours.nfev) is type(expected.y)
    for name in ("t", "y", "status", "nfev"):
        mine, theirs = np.asarray(getattr(ours, name)), np.asarray(getattr(expected, name))
        assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype)
        assert mine.tobytes() == theirs.tobytes()
    some = range(min(len(ours.y), 10))
    assert list(map(ours.explain, some)) == list(map(expected.explain, some))
    assert ours.success == expected.success


@pytest.mark.parametrize(("members", "batch_size"), [(301, None), (301, 77), (3, 1), (0, None)])
def test_any_batches_give_the_same_bits(threads, members, batch_size):
    options = {"y0": np.random.default_rng(0).uniform(0.6, 1, (members, 2)), "atol": [1e-7, 1e-8]}
    ours = mixture(members, **options, executor=threads, batch_size=batch_size)
    assert_same_bits(ours, mixture(members, **options))


def test_pauses_do_not_change_the_bits(threads, monkeypatch):
    """When a launch pauses depends on the clock, and on the size of its batch."""

    options = {"args": (Each(np.linspace(1, 28, 200)),), "rtol": 1e-5}
    expected = gk.ode.solve_ensemble(LORENZ, (0, 1), [1, 1, 1], **options)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    ours = gk.ode.solve_ensemble(LORENZ, (0, 1), [1, 1, 1], **options, executor=threads)
    assert_same_bits(ours, expected)


def test_device_data_comes_back_to_its_device(device, threads):
    y0 = gk.ones((7, 4))[:, ::2]
    args = (Each(gk.zeros(7, np.int32)), Each(gk.linspace(0, 1, 7)))
    ours = gk.ode.solve_ensemble(PAIR, (0, 1), y0, args=args, executor=threads)
    assert ours.y.device is device
    assert_same_bits(ours, gk.ode.solve_ensemble(PAIR, (0, 1), y0, args=args))


def test_a_called_function_gets_its_containers_as_they_were_given(threads):
    def rhs(t, y, named, listed, default):
        from_list = 2 if isinstance(listed, list) else 0
        return -(named.rates + from_list + default["rate"] + default["missing"]) * y

    named = collections.namedtuple("Named", "rates")(np.array([1.0, 2.0]))
    args = (named, [np.zeros(2)], collections.defaultdict(float, rate=np.array([0.5, 0.25])))
    options = {"args": args, "trace": False, "rtol": 1e-6, "executor": threads}
    ours = gk.ode.solve_ensemble(rhs, (0, 0.1), np.ones((1, 2)), **options)
    np.testing.assert_allclose(ours.y[0, :, 0], np.exp([-0.35, -0.425]), rtol=1e-5)


def test_headers_and_arrays_in_structs_reach_other_processes(device, tmp_path, monkeypatch):
    (tmp_path / "rates.h").write_text("struct Rates { const double *all; double scale; };")
    source = """#include "rates.h"
        __device__ double rhs(int i, double t, gk::State y, Rates r, const double *own) {
            return -r.scale * r.all[i] * own[i] * y[i];
        }"""
    own = np.random.default_rng(0).random((5, 2))
    rates = collections.namedtuple("Rates", "scale all")(2, gk.asarray([1.0, 0.5]))
    heun = gk.ode.Tableau([[], [1]], [0.5, 0.5], [1, 0], order=2, error_order=1)
    monkeypatch.setenv("GPUKERN_DEVICE", str(device))
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()  # It starts in a folder without the header.
        monkeypatch.chdir(tmp_path)
        options = {"args": (rates, Each(own)), "rtol": 1e-5, "executor": pool, "batch_size": 2}
        ours = gk.ode.solve_ensemble(source, (0, 1), [1, 1], heun, **options)
    np.testing.assert_allclose(ours.y[..., 0], np.exp(-own * [2, 1]), rtol=1e-4)


def test_a_workers_error_comes_back_and_the_rest_is_cancelled():
    futures = []

    class FailsOnce:
        def submit(self, *_):
            futures.append(concurrent.futures.Future())
            if len(futures) == 2:
                futures[-1].set_exception(gk.OutOfMemoryError("full"))
            return futures[-1]

    with pytest.raises(gk.OutOfMemoryError, match="full"):
        mixture(4, executor=FailsOnce(), batch_size=1)
    assert [future.cancelled() for future in futures] == [True, False, True, True]


def test_mistakes(threads):
    with pytest.raises(gk.CompileError, match="nonsense"):
        gk.ode.solve_ensemble("nonsense", (0, 1), np.ones((0, 2)), executor=threads)
    with pytest.raises(TypeError, match="Dask client or"):
        mixture(2, executor=4)
    with pytest.raises(ValueError, match="at least 1"):
        mixture(2, executor=threads, batch_size=0)
    with pytest.raises(TypeError, match="goes with executor"):
        mixture(2, batch_size=1)
    with pytest.raises(TypeError, match=r"gk\.Pointer"):
        gk.ode.solve_ensemble(PAIR, (0, 1), [[1, 1]], args=((gk.Pointer(8),),), executor=threads)
    with pytest.raises(TypeError, match="mask"):
        mixture(2, np.ma.array([1, 1], mask=[0, 1]), executor=threads)
    with pytest.warns(UserWarning, match="rtol is too small"):
        mixture(1, rtol=0, executor=threads)


@pytest.mark.parametrize(
    ("members", "size", "times", "expected"),
    [(10, 3, 1, 3), (10**6, 3, 1, 83_334), (10**4, 1000, 1, 500), (100, 1000, 10**4, 3)],
)
def test_batches_are_even_and_bounded(members, size, times, expected):
    assert _spread._batch_size(members, 4, np.empty(size), times) == expected


@pytest.mark.unsanitizable
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_dask_cluster_even_if_a_worker_is_killed(device, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    marker, expected = tmp_path / "killed", mixture(400)

    def die_in_a_later_batch():
        """Runs in each worker. One of them dies, with a batch solved and another begun."""
        from gpukern.ode import _spread

        solve, begun = _spread._Batch.solve, []

        def solve_or_die(batch):
            begun.append(batch)
            if len(begun) == 2:
                try:
                    marker.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            return solve(batch)

        _spread._Batch.solve = solve_or_die

    monkeypatch.setenv("GPUKERN_DEVICE", str(device))
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_same_bits(mixture(400, executor=client), expected)
        with pytest.raises(gk.CompileError, match="nonsense"):
            gk.ode.solve_ensemble("nonsense", (0, 1), np.ones((2, 2)), executor=client)
        assert client.submit(lambda x: gk.sum(x), gk.ones(5)).result() == 5
        client.run(die_in_a_later_batch)
        assert_same_bits(mixture(400, executor=client, batch_size=50), expected)
        assert marker.exists()
