"""Devices, contexts, streams and events."""

import operator
import threading
from typing import Any, ClassVar, Self

import gpukern as gk
from gpukern import _core
from gpukern.pycuda._constants import compute_mode, device_attribute, limit
from gpukern.pycuda._errors import SHARING, LogicError, placeholder, warn

MAX_PITCH = 2**31 - 1

# Where gpukern's name is not PyCUDA's in lower case.
_RENAMED = {
    "CLOCK_RATE": "clock_rate_khz",
    "MEMORY_CLOCK_RATE": "memory_clock_rate_khz",
    "GLOBAL_MEMORY_BUS_WIDTH": "memory_bus_bits",
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": "float32_to_float64_speed_ratio",
}
# These describe what the layer offers, on any device.
_FIXED = {
    "max_pitch": MAX_PITCH,
    "texture_alignment": 512,
    "can_map_host_memory": 1,
    "unified_addressing": 1,
    "tcc_driver": 0,
    "managed_memory": 1,
    "concurrent_managed_access": 1,
}
# The driver's defaults.
_LIMITS = {limit.STACK_SIZE: 1024, limit.PRINTF_FIFO_SIZE: 2**20, limit.MALLOC_HEAP_SIZE: 2**23}


def numbered_devices() -> list[gk.Device]:
    """The GPUs or, if the CPU device is in use, that alone."""
    current = gk.current_device()
    return [device for device in gk.devices() if device.kind == current.kind]


class Device:
    """A device, by its number or its PCI bus ID. Attributes read in lower case: `dev.warp_size`."""

    def __init__(self, number: int | str) -> None:
        devices = numbered_devices()
        if isinstance(number, str):
            wanted = number.upper()
            found = [x for x in devices if Device._of(x).pci_bus_id().endswith(wanted)]
        else:
            found = devices[number : number + 1] if operator.index(number) >= 0 else []
        if not found:
            present = ", ".join(f"{i} ({device})" for i, device in enumerate(devices))
            raise LogicError(f"there is no device {number!r}, only {present}")
        self._device = found[0]

    @classmethod
    def _of(cls, device: gk.Device) -> Self:
        self = cls.__new__(cls)
        self._device = device
        return self

    @staticmethod
    def count() -> int:
        """The number of GPUs, or 1 if the CPU device is in use."""
        return len(numbered_devices())

    def name(self) -> str:
        """The model's name."""
        return self._device.name

    def compute_capability(self) -> tuple[int, int]:
        """Its major and minor number."""
        return self._device.compute_capability

    def total_memory(self) -> int:
        """In bytes."""
        return self._device.memory_info().total

    def pci_bus_id(self) -> str:
        """As in 0000:3B:00.0."""
        return "{pci_domain_id:04X}:{pci_bus_id:02X}:{pci_device_id:02X}.0".format_map(
            self._device.attributes
        )

    def get_attributes(self) -> dict[device_attribute, int]:
        """The value of every `device_attribute`."""
        values = self._device.attributes | _FIXED
        major, minor = self.compute_capability()
        values["compute_capability_major"], values["compute_capability_minor"] = major, minor
        values["gpu_overlap"] = int(values["async_engine_count"] > 0)
        values["compute_mode"] = compute_mode(values["compute_mode"])
        return {x: values[_RENAMED.get(x.name, x.name.lower())] for x in device_attribute}

    def get_attribute(self, attr: int) -> int:
        """The value of one `device_attribute`."""
        return self.get_attributes()[device_attribute(attr)]

    def __getattr__(self, name: str) -> int:
        if name.upper() not in device_attribute.__members__:
            raise AttributeError(f"a Device has no attribute {name!r}")
        return self.get_attribute(device_attribute[name.upper()])

    def can_access_peer(self, dev: "Device") -> bool:
        """False, so that a program copies through the host."""
        return False

    def make_context(self, flags: int = 0) -> "Context":
        """A context, made current for this thread."""
        context = Context(self)
        context.push()
        return context

    def retain_primary_context(self) -> "Context":
        """The device's primary context. It is not made current."""
        return Context._primary.setdefault(self._device, Context(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._device == other._device

    def __hash__(self) -> int:
        return hash(self._device)

    def __repr__(self) -> str:
        return f"<Device {self._device}: {self.name()}>"


class _Stack(threading.local):
    def __init__(self) -> None:
        # Each context, and whether pushing it opened a `with` block of its device.
        self.entries: list[tuple[Context, bool]] = []


_stack = _Stack()


class Context:
    """Makes a device current. All contexts of a device share its primary context."""

    _primary: ClassVar[dict[gk.Device, "Context"]] = {}
    enable_peer_access = disable_peer_access = placeholder(SHARING, "peer access")

    def __init__(self, device: Device) -> None:
        self._device = device._device

    def push(self) -> None:
        """Make it current for this thread."""
        switches = self._device != gk.current_device()
        if switches:
            self._device.__enter__()
        _stack.entries.append((self, switches))

    @staticmethod
    def pop() -> None:
        """Make the previous context of this thread current."""
        if not _stack.entries:
            raise LogicError("there is no context to pop: this thread has pushed none")
        context, switched = _stack.entries[-1]
        if switched:
            context._device.__exit__(None, None, None)
        _stack.entries.pop()

    def detach(self) -> None:
        """Pop it if it is current. Its memory is freed once nothing refers to that."""
        if Context.get_current() is self:
            Context.pop()

    @staticmethod
    def attach(flags: int = 0) -> "Context":
        """The context that is in use already, made current once more."""
        return Context.get_device().make_context()

    @staticmethod
    def get_current() -> "Context | None":
        """The context that this thread pushed last, if any."""
        return _stack.entries[-1][0] if _stack.entries else None

    @staticmethod
    def get_device() -> Device:
        """The current device."""
        return Device._of(gk.current_device())

    @staticmethod
    def synchronize() -> None:
        """Wait for all work on the current device."""
        gk.synchronize()

    @staticmethod
    def get_limit(which: int) -> int:
        """The driver's default for a `limit`, in bytes."""
        return _LIMITS[limit(which)]

    @staticmethod
    def set_limit(which: int, value: int) -> None:
        """Limits stay at the driver's defaults, so this warns if more is asked for."""
        if value > (default := Context.get_limit(which)):
            warn(f"gpukern.pycuda cannot raise {limit(which)} to {value}; it stays at {default}")

    @staticmethod
    def set_cache_config(config: int) -> None:
        """A hint, which is not passed on."""

    @staticmethod
    def set_shared_config(config: int) -> None:
        """A hint, which is not passed on."""


class Stream(_core.Wrapper):
    """A queue of work that may overlap with other streams'."""

    # The devices on which there has been one.
    _devices: ClassVar[set[gk.Device]] = set()

    def __init__(self, flags: int = 0) -> None:
        self._stream = self._wrapped = gk.Stream()
        Stream._devices.add(self._stream.device)

    @property
    def handle(self) -> int:
        """The CUstream, for other libraries."""
        return self._stream.handle

    def synchronize(self) -> None:
        """Wait for all its work."""
        self._stream.synchronize()

    def is_done(self) -> bool:
        """Whether all its work has finished."""
        return self._stream.done

    def wait_for_event(self, event: "Event") -> None:
        """Make its later work follow the event."""
        if event._recorded:
            self._stream.wait(event._event)


def native_stream(stream: Any) -> gk.Stream | None:
    if stream is None or isinstance(stream, gk.Stream):
        return stream
    if isinstance(stream, Stream):
        return stream._stream
    raise TypeError(f"stream must be a Stream or None, not {type(stream).__name__}")


class Event:
    """A point in a stream, to wait for or to time."""

    ipc_handle = from_ipc_handle = placeholder(SHARING, "an event's IPC handle")

    def __init__(self, flags: int = 0) -> None:
        self._event = gk.Event()
        self._recorded = False

    def record(self, stream: Stream | None = None) -> Self:
        """Place it after the stream's work so far."""
        self._event.record(native_stream(stream))
        self._recorded = True
        return self

    def synchronize(self) -> Self:
        """Wait for the work before it."""
        if self._recorded:
            self._event.synchronize()
        return self

    def query(self) -> bool:
        """Whether the work before it has finished."""
        return not self._recorded or self._event.done

    def time_since(self, event: "Event") -> float:
        """Milliseconds from `event` to this one."""
        if not (self._recorded and event._recorded):
            raise LogicError("both events must be recorded before they are timed")
        return 1e3 * self._event.seconds_since(event._event)

    def time_till(self, event: "Event") -> float:
        """Milliseconds from this event to `event`."""
        return event.time_since(self)
