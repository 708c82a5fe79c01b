"""Which team solves a system, and where its vectors live. See kernels/ode/stores.cuh."""

import math
from typing import NamedTuple

from gpukern.ode._system import Equations, Form

WARP = 32
# At this size, a block has 128 registers a thread. This many bytes of them may hold vectors.
MAX_THREADS = 512
REGISTER_BYTES = 320
SHARED_BYTES = 40 * 1024
# One thread keeps a state of up to this size in registers, or spills some of it.
THREAD_STATE_BYTES = 256
# Beyond this size, a member of an ensemble gets a block if its right-hand side allows.
MAX_THREAD_COMPONENTS = 16
# Up to this size, a block beats the grid for one pass over memory.
MAX_STREAMING_BLOCK = 8192


class Strategy(NamedTuple):
    team: str  # Thread, Block or Grid
    store: str  # Resident, Streaming or Tiled
    threads: int
    slots: int = 0  # components in a thread's registers
    resident_blocks: int = 1  # on a multiprocessor, at least; this caps the registers
    blocks: int = 0  # of a grid

    @property
    def cpp_type(self) -> str:
        team = "ThreadTeam" if self.team == "Thread" else f"{self.team}Team<{self.threads}>"
        return f"{self.store}<{team}, {self.slots}>" if self.slots else f"{self.store}<{team}>"

    def grid(self, members: int) -> int:
        return self.blocks or math.ceil(members / (self.threads if self.team == "Thread" else 1))

    def vectors(self, problem: Equations) -> int:
        """How many the work array holds for each system."""
        if self.store == "Streaming":
            return 3 + int(problem.method._constants["SLOPES"])
        if self.store == "Tiled":
            return 3 if problem.events else 2
        return 4 if self.team == "Grid" else 2


def _whole_warps(threads: float) -> int:
    return WARP * math.ceil(threads / WARP)


def choose(problem: Equations, form: Form, ensemble: bool) -> Strategy:
    size, itemsize = problem.size, problem.dtype.itemsize
    slopes = problem.method._constants["SLOPES"]
    processors = problem.device.attributes["multiprocessor_count"]
    fitting = REGISTER_BYTES // (itemsize * (slopes + 2))
    most_slots = max(1, min(4, fitting, SHARED_BYTES // (2 * MAX_THREADS * itemsize)))

    def grid(store: str, threads: int, slots: int, resident: int, work: float) -> Strategy:
        return Strategy(
            "Grid", store, threads, slots, resident, min(processors * resident, math.ceil(work))
        )

    if form == Form.WHOLE or (ensemble and size <= MAX_THREAD_COMPONENTS):
        threads = 128 if ensemble else 1
        if size * itemsize <= THREAD_STATE_BYTES:
            return Strategy("Thread", "Resident", threads, size, 4 if size <= fitting else 1)
        return Strategy("Thread", "Streaming", threads)

    if form == Form.COMPONENT and size <= MAX_THREADS * most_slots:
        slots = math.ceil(size / MAX_THREADS)
        return Strategy("Block", "Resident", _whole_warps(size / slots), slots)
    if ensemble or (form == Form.PYTHON and size <= MAX_STREAMING_BLOCK):
        return Strategy("Block", "Streaming", min(MAX_THREADS, _whole_warps(size)))

    if problem.reach is not None:
        slots = min(most_slots, 2)  # More gain little, and take far longer to compile.
        # Small tiles overlap their loads and barriers best, unless the halo eats them.
        for threads, share in ((128, 7 / 8), (256, 7 / 8), (MAX_THREADS, 1 / 2)):
            interior = threads * slots - 2 * problem.reach * slopes
            if interior >= share * threads * slots:
                return grid("Tiled", threads, slots, MAX_THREADS // threads, size / interior)
    slots = math.ceil(size / (processors * MAX_THREADS))
    if form == Form.COMPONENT and slots <= most_slots:
        threads = max(128, _whole_warps(size / (processors * slots)))
        return grid("Resident", threads, slots, 1, size / (threads * slots))
    return grid("Streaming", 256, 0, 3, size / 256)
