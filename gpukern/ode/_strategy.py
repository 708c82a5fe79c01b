"""Which team solves a system, and where its vectors live. See the stores in kernels/ode."""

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
# Up to this size, one block is as fast as several, whatever the right-hand side.
MAX_LONE_BLOCK = 384
# On an H100, a step of a complex128 chain takes one block 2.2 us for 8 kB and 3.2 us for 16 kB, and
# slices under 3 us up to 160 kB.
MAX_UNSLICED_BYTES = 12 * 1024
MIN_GRID_THREADS = 128  # a warp for each of a multiprocessor's schedulers


class Strategy(NamedTuple):
    team: str  # Thread, Block or Grid
    store: str  # Resident, Streaming, Sliced or Tiled
    threads: int
    slots: int = 0  # components in a thread's registers
    resident_blocks: int = 1  # on a multiprocessor, at least; this caps the registers
    blocks: int = 0  # of a grid

    @property
    def cpp_type(self) -> str:
        team = "ThreadTeam" if self.team == "Thread" else f"BlockTeam<{self.threads}>"
        if self.team == "Grid":
            team = f"GridTeam<{self.threads}, {self.blocks}>"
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

    def scratch_bytes(self, problem: Equations) -> int:
        """For a grid's partial results, and the mail of a Sliced store."""
        places = 2 * _halo(problem) + 1 if self.store == "Sliced" else 0
        return 2 * self.blocks * (64 + places * 4 * problem.dtype.itemsize)


def _halo(problem: Equations) -> int:
    return (problem.reach or 0) * int(problem.method._constants["SLOPES"])


def _whole_warps(threads: float) -> int:
    return WARP * math.ceil(threads / WARP)


def _most_slots(problem: Equations) -> int:
    itemsize = problem.dtype.itemsize
    return max(1, min(4, _fitting(problem), SHARED_BYTES // (2 * MAX_THREADS * itemsize)))


def _fitting(problem: Equations) -> int:
    """The components that fit in a thread's registers."""
    return REGISTER_BYTES // (
        problem.dtype.itemsize * (int(problem.method._constants["SLOPES"]) + 2)
    )


def _processors(problem: Equations) -> int:
    return problem.device.attributes["multiprocessor_count"]


def _grid(
    problem: Equations, store: str, threads: int, slots: int, resident: int, work: float
) -> Strategy:
    blocks = min(_processors(problem) * resident, math.ceil(work))
    return Strategy("Grid", store, threads, slots, resident, blocks)


def choose_local(problem: Equations) -> Strategy | None:
    """For one system with a reach, unless its halos would cost more than they save."""
    size, halo, most_slots = problem.size, _halo(problem), _most_slots(problem)
    if problem.reach is None:
        return None
    width = max(MIN_GRID_THREADS, 4 * halo, math.ceil(size / _processors(problem)) + 2 * halo)
    slots = math.ceil(width / MAX_THREADS)
    threads = _whole_warps(width / slots)
    is_small = size * problem.dtype.itemsize <= MAX_UNSLICED_BYTES or threads * slots > size / 3
    if is_small and size <= MAX_THREADS * most_slots:
        return None
    if slots <= most_slots and threads * slots <= size:
        blocks = math.ceil(size / (threads * slots - 2 * halo))
        if size // blocks >= halo:
            return Strategy("Grid", "Sliced", threads, slots, 1, blocks)
    slots = min(most_slots, 2)  # More gain little, and take far longer to compile.
    # Small tiles overlap their loads and barriers best, unless the halo eats them.
    for threads, share in ((128, 7 / 8), (256, 7 / 8), (MAX_THREADS, 1 / 2)):
        interior = threads * slots - 2 * halo
        if interior >= share * threads * slots:
            return _grid(problem, "Tiled", threads, slots, MAX_THREADS // threads, size / interior)
    return None


def choose(problem: Equations, form: Form, ensemble: bool, heavy: bool = False) -> Strategy:
    """A `heavy` right-hand side is worth a barrier across the grid in each stage."""
    size, most_slots = problem.size, _most_slots(problem)
    if form == Form.WHOLE or (ensemble and size <= MAX_THREAD_COMPONENTS):
        threads = 128 if ensemble else 1
        if size * problem.dtype.itemsize <= THREAD_STATE_BYTES:
            return Strategy(
                "Thread", "Resident", threads, size, 4 if size <= _fitting(problem) else 1
            )
        return Strategy("Thread", "Streaming", threads)

    if form == Form.COMPONENT and size <= MAX_THREADS * most_slots and not heavy:
        slots = math.ceil(size / MAX_THREADS)
        return Strategy("Block", "Resident", _whole_warps(size / slots), slots)
    if ensemble or (form == Form.PYTHON and size <= MAX_STREAMING_BLOCK):
        return Strategy("Block", "Streaming", min(MAX_THREADS, _whole_warps(size)))

    slots = math.ceil(size / (_processors(problem) * MAX_THREADS))
    if form == Form.COMPONENT and slots <= most_slots:
        threads = max(MIN_GRID_THREADS, _whole_warps(size / (_processors(problem) * slots)))
        return _grid(problem, "Resident", threads, slots, 1, size / (threads * slots))
    return _grid(problem, "Streaming", 256, 0, 3, size / 256)
