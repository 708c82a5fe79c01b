import itertools
from pathlib import Path

import numpy as np
import pytest
from support import output_of, random_array

import gpukern as gk
from gpukern.pycuda import driver

PLACES = ["device", "address", "pageable", "pinned", "managed"]
SOURCE, TARGET = random_array((4, 6, 11), np.uint8, 1), random_array((5, 5, 13), np.uint8, 2)


def attach(copy, end, place, values):
    """Returns a function that gives the memory's values."""
    setattr(copy, f"{end}_pitch", values.shape[-1])
    setattr(copy, f"{end}_height", values.shape[-2])
    if place in ("device", "address"):
        memory = driver.to_device(values)
        getattr(copy, f"set_{end}_device")(memory if place == "device" else int(memory))
        return lambda: driver.from_device_like(memory, values)
    make = {"pinned": driver.pagelocked_empty_like, "managed": driver.managed_empty_like}
    host = make.get(place, np.empty_like)(values)
    host[...] = values
    getattr(copy, f"set_{end}_{'unified' if place == 'managed' else 'host'}")(host)
    return lambda: host


def prepared(kind, source="device", target="device"):
    """A copy, a function that reads its target, and what that must give after it."""
    copy, expected = kind(), TARGET.copy()
    copy.keep = attach(copy, "src", source, SOURCE)
    read = attach(copy, "dst", target, TARGET)
    copy.width_in_bytes, copy.height = 7, 3
    copy.src_x_in_bytes, copy.src_y, copy.dst_x_in_bytes, copy.dst_y = 4, 3, 1, 2
    if kind is driver.Memcpy3D:
        copy.depth, copy.src_z, copy.dst_z = 2, 2, 1
        expected[1:3, 2:5, 1:8] = SOURCE[2:4, 3:6, 4:11]
    else:
        expected[0, 2:5, 1:8] = SOURCE[0, 3:6, 4:11]
    return copy, read, expected


def check_every_pair(kind, stream):
    for source, target in itertools.product(PLACES, PLACES):
        copy, read, expected = prepared(kind, source, target)
        copy(stream)
        if stream:
            stream.synchronize()
        np.testing.assert_array_equal(read(), expected, f"from {source} to {target}")


@pytest.mark.parametrize("kind", [driver.Memcpy2D, driver.Memcpy3D])
@pytest.mark.parametrize("on_stream", [False, True])
def test_between_all_kinds_of_memory(device, kind, on_stream):
    check_every_pair(kind, driver.Stream() if on_stream else None)


def test_what_the_driver_is_told(fake):
    code = f"""
    import sys
    sys.path += {[str(folder) for folder in Path(__file__).parents[:2]]}
    from test_box_copies import check_every_pair, driver, prepared
    check_every_pair(driver.Memcpy3D, None)
    check_every_pair(driver.Memcpy2D, driver.Stream())
    copy, read, _ = prepared(driver.Memcpy2D, "address")
    for copy.src_pitch, address in [(2**28, None), (11, 4096)]:
        if address:
            copy.set_src_device(address)
        try:
            copy()
        except driver.LogicError as error:
            print(error)
    """
    beyond, nowhere = output_of(code, **fake).splitlines()
    assert "cannot access" in beyond
    assert "no memory is there" in nowhere


def test_overlapping_boxes(device):
    copy, memory, expected = driver.Memcpy2D(), driver.to_device(SOURCE[0]), SOURCE[0].copy()
    copy.set_src_device(memory)
    copy.set_dst_device(memory)
    copy.src_pitch = copy.dst_pitch = 11
    copy.width_in_bytes, copy.height, copy.dst_x_in_bytes, copy.dst_y = 9, 5, 2, 1
    copy(aligned=True)
    expected[1:, 2:] = SOURCE[0, :5, :9]
    np.testing.assert_array_equal(driver.from_device_like(memory, expected), expected)


def test_a_host_array_may_have_gaps_between_its_rows(device):
    copy, rows, result = driver.Memcpy2D(), SOURCE[0, 1:, 2:5], np.zeros((5, 3), np.uint8)
    copy.set_src_host(rows)
    copy.set_dst_host(result)
    copy.src_pitch, copy.dst_pitch, copy.width_in_bytes, copy.height = 11, 3, 3, 5
    copy(True)
    np.testing.assert_array_equal(result, rows)


def test_in_a_graph(device):
    copy, read, expected = prepared(driver.Memcpy3D, "address")
    with gk.Graph() as graph:
        copy()
    np.testing.assert_array_equal(read(), TARGET)
    graph.launch()
    np.testing.assert_array_equal(read(), expected)


@pytest.mark.parametrize(
    ("place", "field", "value", "message"),
    [
        ("device", "src_pitch", 10, "src_pitch is 10"),
        ("device", "dst_pitch", 2**31, "dst_pitch is"),
        ("device", "src_height", 5, "src_height is 5"),
        ("device", "dst_y", -1, "negative"),
        ("device", "src_z", 3, "of an allocation of 264 bytes"),
        ("pageable", "src_z", 3, "of a host buffer of 264 bytes"),
    ],
)
def test_a_copy_that_does_not_fit_changes_nothing(device, place, field, value, message):
    copy, read, _ = prepared(driver.Memcpy3D, place)
    setattr(copy, field, value)
    with pytest.raises(driver.LogicError, match=message):
        copy()
    np.testing.assert_array_equal(read(), TARGET)


def test_wrong_ends(device):
    copy = driver.Memcpy2D()
    copy()  # It is empty.
    copy.width_in_bytes = copy.height = 1
    with pytest.raises(driver.LogicError, match="set_dst_host"):
        copy()
    copy.set_src_device(driver.mem_alloc(1))
    copy.set_dst_host(b"x")
    with pytest.raises(ValueError, match="read-only"):
        copy()
