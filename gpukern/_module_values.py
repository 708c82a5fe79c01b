"""The values of a module's variables as plain data, for pickles.

An address would mean nothing elsewhere. One within the module's variables is stored as a variable
and an offset, and any other gives way to what the source initialises there.
"""

import contextlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gpukern._compile import CType, Program, Variable, Variables, symbol_identity
from gpukern._core import Device, DeviceArray, is_device_address
from gpukern._errors import CompileError, Error
from gpukern._pickling import State

Offsets = NDArray[np.intp]
Address = tuple[int, str | None, int]  # where it is, and the symbol and offset that it points to


def _offsets(ctype: CType, kind: str) -> Offsets:
    """Where a value has pointers, or with "opaque", words that could be pointers."""
    if ctype.kind == kind:
        return np.arange(0, ctype.size - 7, 8)
    if ctype.kind == "array" and (inner := _offsets(ctype.inner, kind)).size:
        return np.add.outer(np.arange(ctype.length) * ctype.inner.size, inner).ravel()
    members = [member.offset + _offsets(member.ctype, kind) for member in ctype.members]
    return np.concatenate([np.empty(0, np.intp), *members])


def _words(data: NDArray[np.uint8], offsets: Offsets) -> NDArray[np.uint64]:
    """A packed struct may have one at any offset."""
    count = max(data.size - 7, 0)
    return np.ndarray(count, np.uint64, data, strides=(1,))[offsets]


def _are_addresses(words: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether each is mapped in this process, as a GPU's memory is too."""
    with open("/proc/self/maps", "rb") as maps:
        edges = [int(edge, 16) for line in maps for edge in line.split()[0].split(b"-")]
    mapped = np.searchsorted(np.array(edges, np.uint64), words, side="right") % 2 == 1
    # Linux maps memory in the upper half. Below it, the driver and sanitizers reserve ranges so
    # wide that a mere count could fall in one, and some builds of Python have their heap.
    middle = max(edge for edge in edges if edge < 1 << 63) // 2
    for index in np.flatnonzero(mapped & (words < middle)):
        mapped[index] = is_device_address(int(words[index]))
    return np.asarray(mapped)


def _address_offsets(variable: Variable, data: NDArray[np.uint8]) -> list[int]:
    """Its type shows the pointers. In a union, or where it has no type, only their values do."""
    if variable.ctype:
        certain, possible = (_offsets(variable.ctype, kind) for kind in ("pointer", "opaque"))
    else:
        certain = np.array(variable.address_offsets, np.intp)
        possible = np.arange(0, data.size - 7 if variable.alignment >= 8 else 0, 8)
    if possible.size:
        certain = np.union1d(certain, possible[_are_addresses(_words(data, possible))])
    return list(map(int, certain[_words(data, certain) != 0]))


def _locate(address: int, memories: dict[str, DeviceArray]) -> tuple[str | None, int]:
    for slack in (0, 1):  # A pointer to the end of one variable may be to the start of the next.
        for symbol, memory in memories.items():
            if 0 <= address - memory.ptr < memory.size + slack:
                return symbol, address - memory.ptr
    return None, 0


def _memories(variables: Variables) -> dict[str, DeviceArray]:
    memories = {}
    for owner in variables.owners.values():
        if owner.variable.is_the_users:
            with contextlib.suppress(Error):  # A cubin lists its shared arrays too.
                memories[owner.variable.symbol] = owner.memory()
    return memories


def save(variables: Variables) -> State:
    memories = _memories(variables)
    if memories:
        variables.module.device.synchronize()
    values: dict[str, bytes] = {}
    addresses: dict[str, list[Address]] = {}
    for symbol, memory in memories.items():
        variable = variables.owners[symbol_identity(symbol)].variable
        if not variable.may_change:
            continue
        data = np.asarray(memory)
        for offset in _address_offsets(variable, data):
            word = data[offset : offset + 8]
            target = _locate(int.from_bytes(word.tobytes(), "little"), memories)
            addresses.setdefault(symbol, []).append((offset, *target))
            word[:] = 0
        values[symbol] = data.tobytes()
    return {"variables": values, "addresses": addresses, "instances": list(variables.instances)}


def _with_addresses(
    value: bytes, addresses: Iterable[Address], memory: DeviceArray, starts: dict[str, int]
) -> bytes:
    data, initial = bytearray(value), np.asarray(memory).tobytes()
    for offset, target, within in addresses:
        word = initial[offset : offset + 8]
        if target and (start := starts.get(symbol_identity(target))):
            word = (start + within).to_bytes(8, "little")
        data[offset : offset + 8] = word
    return bytes(data)


def load(program: Program, device: Device, state: State) -> None:
    for name in state["instances"]:
        program.kernel(name, device)
    memories = {symbol_identity(x): y for x, y in _memories(program.variables(device)).items()}
    starts = {identity: memory.ptr for identity, memory in memories.items()}
    for symbol, value in state["variables"].items():
        if (memory := memories.get(symbol_identity(symbol))) is None:
            continue
        if memory.size != len(value):
            name = program.variables(device).owners[symbol_identity(symbol)].variable.name
            raise CompileError(
                f"{name} had {len(value)} bytes when the module was pickled, but has "
                f"{memory.size} when compiled for {device}"
            )
        if addresses := state["addresses"].get(symbol):
            value = _with_addresses(value, addresses, memory, starts)
        memory.set(np.frombuffer(value, np.uint8))
    if state["variables"]:
        device.synchronize()  # Its first launch may be on another stream.
