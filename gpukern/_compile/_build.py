"""Compiled code on a device, and what a kernel remembers of it."""

import contextlib
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from gpukern import _core
from gpukern._compile._results import Compiled, KernelInfo, Variable
from gpukern._core import Device, DeviceArray, Image
from gpukern._errors import Error


class Build(NamedTuple):
    device: Device
    compiled: Compiled
    image: Image
    # A template instance uses these variables of others', by symbol, in place of its own.
    borrowed: Mapping[str, DeviceArray] = MappingProxyType({})
    # Its copy of a constant, and the owner's, from which each launch refreshes it.
    constants: tuple[tuple[DeviceArray, DeviceArray], ...] = ()

    def raw_variable(self, symbol: str) -> DeviceArray:
        if symbol in self.borrowed:
            return self.borrowed[symbol]
        address, size = self.image.find_variable(symbol)
        return _core.borrow_memory(self.device, self.image, address, np.uint8, size, None, False)

    def parameter_slots(self, symbol: str) -> tuple[tuple[str, int], ...]:
        """The PTX type and the size of each of a kernel's parameters."""
        if entry := self.compiled.kernels[symbol].entry:
            return entry.parameters
        return tuple((f"b8[{size}]", size) for size in self.image.parameter_sizes(symbol))


class Traits(NamedTuple):
    """What a Kernel keeps, as `_traits`, for its attributes, for profiles and for tuning."""

    build: Build
    info: KernelInfo
    user_wrote: bool  # some of its code
    user_launches: bool  # and so chooses its grid and block

    @property
    def spill_store_bytes(self) -> int | None:
        return self.info.resources.spill_store_bytes if self.info.resources else None

    @property
    def spill_load_bytes(self) -> int | None:
        return self.info.resources.spill_load_bytes if self.info.resources else None

    def variables(self) -> list[Variable]:
        """The user's variables that the kernel uses. A cubin does not tell, so there it is all."""
        variables = self.build.compiled.variables
        symbols = self.info.entry.variables if self.info.entry else variables
        return [variables[symbol] for symbol in symbols if variables[symbol].is_the_users]

    def writable_memory(self) -> list[DeviceArray]:
        """The bytes of those of them that are not in constant memory."""
        arrays = []
        for variable in self.variables():
            if not variable.in_constant_memory:
                with contextlib.suppress(Error):  # A cubin lists its shared arrays too.
                    arrays.append(self.build.raw_variable(variable.symbol))
        return arrays
