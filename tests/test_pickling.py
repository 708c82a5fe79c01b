import copy
import dataclasses
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from ode.problems import BLOW_UP, FALL, PAIR, SMOOTH
from support import DTYPES, assert_same, output_of, random_array

import gpukern as gk
from gpukern import _pickling
from gpukern.ode._methods import find_method

STORED = Path(__file__).parent / "pickles"
VERSIONED = [f"format-{number}" for number in range(1, _pickling.FORMAT + 1)]
RECORD = np.dtype([("a", "i1"), ("b", "f8", 2)], align=True)


def reopened(thing, protocol=pickle.DEFAULT_PROTOCOL):
    return pickle.loads(pickle.dumps(thing, protocol))


def stored(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=1e-12, equal_nan=False)


def result_of(kernel, dtype=np.float32):
    x = gk.zeros(1, dtype)
    kernel(x)
    return x.item()


def check_fall(solution):
    """A fall from 4.9 m, which an event ends after a second."""
    t, steps = solution.t, solution.steps
    assert vars(solution).keys() == {field.name for field in dataclasses.fields(solution)}
    assert (len(t), solution.nfev, solution.status, solution.success) == (6, 32, 1, True)
    assert (solution.njev, solution.nlu, solution.message[:16]) == (0, 0, "A terminal event")
    assert_close(solution.y, [4.9 - 4.9 * t**2, -9.8 * t])
    assert_close(solution.t_events[0], [1])
    assert_close(solution.y_events[0], [[0, -9.8]])
    assert_close(solution.global_error, np.zeros((2, 6)))
    assert_close(steps.t, t[:-1])
    assert_close(steps.h[:-1], np.diff(steps.t))
    assert (steps.accepted.tolist(), (steps.error < 1).tolist()) == ([True] * 5, [True] * 5)


@pytest.mark.parametrize("name", ["unversioned", *VERSIONED])
def test_stored_solutions_and_methods_open_whole(device, name):
    things = stored(name)
    check_fall(things["solution"])
    check_fall(reopened(things["solution"]))
    assert things["steps"] is things["solution"].steps
    event, heun = things["event"], things["tableau"]
    assert (event.terminal, event.direction, "y[0]" in event.source) == (True, -1, True)
    assert things["each"].values == [1, 2]
    assert repr(heun) == "<Tableau Heun: order 2(1)>"
    same = gk.ode.Tableau([[], [1]], [0.5, 0.5], [1, 0], order=2, error_order=1)
    assert find_method(heun) == find_method(same)


@pytest.mark.parametrize("name", VERSIONED)
def test_stored_arrays_modules_and_ensembles_open_whole(device, name):
    things = stored(name)
    assert_same(things["array"], np.arange(6, dtype=np.complex64).reshape(2, 3).T)
    assert (result_of(things["module"]["shift"]), things["module"].label) == (20.5, "mine")
    assert result_of(things["ptx"]["seven"], np.int32) == 7
    if name != "format-1":
        assert result_of(things["cursor"]["next<int>"], np.int32) == 22
    there = things["device solution"]
    check_fall(there)
    assert there.y.device is there.sol(0.5).device is device
    assert isinstance(things["solution"].sol(0.5), np.ndarray)
    for solution in (things["solution"], there):
        assert_close(solution.sol(0.5), [3.675, -4.9])
        assert_close([solution.sol.t_min, solution.sol.t_max], [0, 1])
    ensemble = things["ensemble"]
    assert_close(ensemble.y[::2, :, 0], [[0, -9.8], [3.9, -2]])
    assert (ensemble.t.tolist(), ensemble.status.tolist()) == ([1], [0, -1, 0])
    assert (ensemble.success, ensemble.nfev[0], ensemble.nfev[1]) == (False, 32, 1)
    assert "not finite at the start, in component 1" in ensemble.explain(1)


@pytest.mark.parametrize("name", VERSIONED)
def test_stored_solutions_tell_what_ran_if_their_format_did(device, name):
    things = stored(name)
    for solution in (things["solution"], things["ensemble"], reopened(things["ensemble"])):
        if name in ("format-1", "format-2"):
            assert (solution.form, solution.source, solution.method) == (None, None, None)
        else:
            assert (solution.form, solution.method) == ("cuda", "RK45")
            assert "dy[1] = -g" in solution.source


@pytest.mark.parametrize("name", VERSIONED[:3])
def test_earlier_results_have_none_of_the_later_fields(device, name):
    things = stored(name)
    solution, ensemble = things["solution"], things["ensemble"]
    for field in ("observed", "sensitivities", "observed_sensitivities"):
        assert getattr(solution, field) is getattr(ensemble, field) is None
    assert ensemble.event_counts is ensemble.t_events is ensemble.y_events is None
    assert (solution.methods, ensemble.global_error, things["event"].action) == ((), None, None)


@pytest.mark.parametrize("name", VERSIONED[3:])
def test_stored_studies_open_whole(device, name):
    for things in (stored(name), reopened(stored(name))):
        bounces, grid, spans = things["bounces"], things["grid"], things["spans"]
        assert "y[1] /= -2" in things["landing"].action
        assert bounces.methods == ((0, "RK45"),)
        assert_close(bounces.sol([0.5, 1.5]), [[3.675, 1.225], [-4.9, 0]])
        assert grid.event_counts.tolist() == [[[2], [0]]]
        np.testing.assert_allclose(grid.t_events[0], [[[1, 2, np.nan], [np.nan] * 3]])
        assert_close(grid.y_events[0][0, 0, :2], [[0, -9.8], [0, -4.9]])
        assert_close(spans.y[:, 1], -9.8 * spans.t)
        assert_close(spans.global_error, np.zeros((2, 2, 1)))
        for varied in (things["varied"], things["varied ensemble"]):
            assert_close(varied.sensitivities.ravel(), [-0.5, -1])
            assert_close(
                [varied.observed.item(), varied.observed_sensitivities.item()], [48.02, 4.9]
            )


@pytest.mark.parametrize("dtype", [*DTYPES, RECORD], ids=str)
def test_arrays(device, dtype):
    host = np.ones((3, 4), dtype) if dtype is RECORD else random_array((3, 4), dtype)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert_same(reopened(gk.asarray(host), protocol), host)


def test_views_and_odd_shapes(device):
    host = random_array((3, 4), np.float64)
    x = gk.asarray(host)
    for index in (np.s_[::-1, 1::2], np.s_[1, 2, ...], np.s_[:0]):
        assert_same(reopened(x[index]), host[index])
    first, second = reopened([x, x])
    assert first is second
    assert first.ptr != x.ptr


def test_an_arrays_data_can_travel_out_of_band(device):
    buffers, x = [], gk.ones(10_000)
    content = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(content) < 1000
    assert_same(pickle.loads(content, buffers=buffers), np.ones(10_000))


def test_a_pickle_opens_in_a_process_without_its_device(device, tmp_path):
    module = gk.Module("__device__ int n; __global__ void k(int *x) { *x += n; }")
    module.variable("n").fill(3)
    with gk.Stream():
        (tmp_path / "p").write_bytes(pickle.dumps((gk.ones(1, np.int32), module)))
    code = f"""
        import pickle
        x, module = pickle.loads(open({str(tmp_path / "p")!r}, "rb").read())
        module["k"](x)
        print(x.device, x.item())"""
    assert output_of(code, "cpu", CUDA_VISIBLE_DEVICES="") == "cpu 4\n"


def test_host_solutions_and_modules_open_without_any_device(tmp_path):
    things = stored(VERSIONED[-1])
    content = pickle.dumps([things[name] for name in ("solution", "ensemble", "module")])
    assert b"gpukern.ode._" not in content
    (tmp_path / "p").write_bytes(content)
    code = f"""
        import pickle
        things = pickle.loads(open({str(tmp_path / "p")!r}, "rb").read())
        print(pickle.loads(pickle.dumps(things))[1].status)"""
    assert output_of(code, "cuda:999") == "[ 0 -1  0]\n"


def test_a_module_needs_none_of_its_files(device, tmp_path, monkeypatch):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    (project / "inc").mkdir(parents=True)
    (project / "inc" / "a.h").write_bytes(b'\xef\xbb\xbf#include "b.h"\r\n#define A (B + 1)\r\n')
    (project / "inc" / "b.h").write_text("#define B 20  // caf\u00e9")
    (project / "first.h").write_text("#define FIRST 100")
    (project / "k.cu").write_text("""#include <a.h>
        #if __has_include("absent.h")
        #error
        #endif
        template <class T> __global__ void k(T *x) {
            x[%(i)d] = A + FIRST;
        }""")
    monkeypatch.chdir(project)
    options = ["-Iinc", "--pre-include=first.h"]
    content = [pickle.dumps(gk.Module.load("k.cu", {"i": i}, options=options)) for i in (0, 1)]
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    shutil.rmtree(project)
    assert result_of(reopened(pickle.loads(content[0]))["k<float>"]) == 121
    if device.kind == "cpu":
        with pytest.raises(gk.KernelFault, match=r"line 6: x\[%\(i\)d\]"):
            result_of(pickle.loads(content[1])["k<float>"])


def test_a_header_that_a_macro_names(device, tmp_path):
    (tmp_path / "mine.h").write_text("#define VALUE 1")
    (tmp_path / "chooser.h").write_text("#include HEADER")
    source = "#include <chooser.h>\n__global__ void k(float *x) { *x = 2; }"

    def pickled(header):
        options = ["-DQUOTE(x)=#x", f"-DHEADER={header}"]
        return pickle.dumps(gk.Module(source, options=options, include_dirs=[tmp_path]))

    with pytest.raises(pickle.PicklingError, match="a macro computes"):
        pickled("QUOTE(mine.h)")
    contents = [pickled('"mine.h"'), pickled("QUOTE(math.h)")]
    (tmp_path / "mine.h").unlink()
    assert [result_of(pickle.loads(content)["k"]) for content in contents] == [2, 2]


def test_variables_keep_their_values_but_not_addresses(device):
    module = gk.Module("""
        namespace { __device__ float hidden[2] = {1, 2}; }
        __device__ const float fixed = 100;
        __device__ float *place = hidden + 1;
        __global__ void k(float *x) { *x = *place + fixed; hidden[1] += 1; }""")
    assert result_of(module["k"]) == 102
    unused = reopened(module)
    for other in (reopened(unused), copy.deepcopy(module)):
        assert [result_of(other["k"]), result_of(other["k"])] == [103, 104]
    assert_same(unused.variable("hidden"), np.float32([1, 3]))
    assert result_of(module["k"]) == 103


def test_a_cubin_opens_where_it_cannot_run(gpu, tmp_path):
    source = 'extern "C" __global__ void seven(int *x) { *x = 7; }'
    (tmp_path / "k.cubin").write_bytes(gk.Module(source)._home.compiled.cubin)
    content = pickle.dumps(gk.Module.load(tmp_path / "k.cubin"))
    x = gk.zeros(1, np.int32)
    pickle.loads(content)["seven"](x, grid=1, block=1)
    assert x.item() == 7
    with gk.Device("cpu"):
        module = pickle.loads(content)
        assert module.kernels == ("seven",)
        with pytest.raises(gk.DeviceError, match="needs a GPU"):
            module["seven"]


def test_an_ensemble_on_the_device(device):
    args = (gk.ode.Each([SMOOTH, BLOW_UP, FALL]), gk.ode.Each([0, 0, 1]))
    ensemble = gk.ode.solve_ensemble(PAIR, (0, 2), gk.ones(2), args=args)
    ensemble.note = "mine"
    other = reopened(reopened(ensemble))
    for name in ("y", "status", "nfev"):
        assert_same(getattr(other, name), getattr(ensemble, name).get())
    assert list(map(other.explain, range(3))) == list(map(ensemble.explain, range(3)))
    assert (other.success, other.note) == (False, "mine")


def test_a_newer_format_is_refused(device, monkeypatch):
    things = stored(VERSIONED[-1])
    things["interpolant"] = things["solution"].sol
    for name in ("array", "module", "solution", "steps", "interpolant", "ensemble", "tableau"):
        with monkeypatch.context() as patch:
            patch.setattr(_pickling, "FORMAT", 99)
            content = pickle.dumps(things[name])
        with pytest.raises(pickle.UnpicklingError, match=r"format 99.*upgrade gpukern"):
            pickle.loads(content)
