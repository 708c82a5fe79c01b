"""A device's limits, and how many blocks they leave room for."""

import functools

import gpukern as gk
from gpukern.pycuda._context import Context, Device

_SPLAY_BLOCK, _SPLAY_WAVES = 128, 4


@functools.cache
def _resident_threads(device: gk.Device) -> int:
    limits = device.attributes
    return limits["multiprocessor_count"] * limits["max_threads_per_multiprocessor"]


def splay(n: int, dev: Device | None = None) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """A grid and a block for a kernel that strides over `n` elements."""
    most = _SPLAY_WAVES * _resident_threads(dev._device if dev else gk.current_device())
    return (-(-min(max(n, 1), most) // _SPLAY_BLOCK), 1), (_SPLAY_BLOCK, 1, 1)


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


class DeviceData:
    """The limits of a device, by default the current one."""

    smem_alloc_granularity = 128
    smem_granularity = 32
    register_allocation_unit = "warp"

    def __init__(self, dev: Device | None = None) -> None:
        limits = (dev or Context.get_device())._device.attributes
        self.max_threads = limits["max_threads_per_block"]
        self.warp_size = limits["warp_size"]
        self.warps_per_mp = limits["max_threads_per_multiprocessor"] // self.warp_size
        self.thread_blocks_per_mp = limits["max_blocks_per_multiprocessor"]
        self.registers = limits["max_registers_per_block"]
        self.shared_memory = limits["max_shared_memory_per_block"]
        self._shared_memory_per_mp = limits["max_shared_memory_per_multiprocessor"]

    def coalesce(self, thread_count: int) -> int:
        """Round up to whole half-warps."""
        return _round_up(thread_count, self.warp_size // 2)

    def align_bytes(self, word_size: int = 4) -> int:
        """The alignment at which a half-warp's loads of such words coalesce."""
        if word_size not in (4, 8, 16):
            raise ValueError(f"a word has 4, 8 or 16 bytes, not {word_size}")
        return min(self.warp_size // 2 * word_size, 128)

    def align_words(self, word_size: int) -> int:
        """As `align_bytes`, in words."""
        return self.align_bytes(word_size) // word_size

    def align(self, bytes: int, word_size: int = 4) -> int:
        """Round a size in bytes up to that alignment."""
        return _round_up(bytes, self.align_bytes(word_size))

    def align_dtype(self, elements: int, dtype_size: int) -> int:
        """Round a number of elements up to that alignment."""
        return _round_up(elements, self.align_words(dtype_size))


class OccupancyRecord:
    """An estimate of how many blocks a multiprocessor holds at once: `tb_per_mp`.

    `limited_by` is "device", "warps", "regs" or "smem". `occupancy` is the share of warps in use.
    """

    def __init__(
        self, devdata: DeviceData, threads: int, shared_mem: int = 0, registers: int = 0
    ) -> None:
        warps = -(-threads // devdata.warp_size)
        needs = {
            "threads": (threads, devdata.max_threads),
            "registers": (warps * devdata.warp_size * registers, devdata.registers),
            "bytes of shared memory": (shared_mem, devdata.shared_memory),
        }
        for what, (needed, most) in needs.items():
            if needed > most:
                raise ValueError(f"a block can have {most} {what}, not {needed}")
        if threads < 1:
            raise ValueError(f"a block needs a thread, and has {threads}")
        limits = [
            (devdata.thread_blocks_per_mp, "device"),
            (devdata.warps_per_mp // warps, "warps"),
        ]
        if registers:
            limits.append((devdata.registers // needs["registers"][0], "regs"))
        if shared_mem:
            taken = _round_up(shared_mem, devdata.smem_alloc_granularity)
            limits.append((devdata._shared_memory_per_mp // taken, "smem"))
        self.tb_per_mp_limits = limits
        self.tb_per_mp, self.limited_by = min(limits)
        self.warps_per_mp = self.tb_per_mp * warps
        self.occupancy = self.warps_per_mp / devdata.warps_per_mp
