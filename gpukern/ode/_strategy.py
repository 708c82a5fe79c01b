"""Which team solves a system, and where its vectors live. See kernels/ode/stores."""

import enum
import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gpukern._trace import Teamwork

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
# The same with passes between: for an FFT of 128 kB, a block takes 3.6 times as long on an H200.
MAX_TEAMWORK_BLOCK_BYTES = 48 * 1024
# Up to this size, one block is as fast as several, whatever the right-hand side.
MAX_LONE_BLOCK = 384
# On an H100, a step of a complex128 chain takes one block 2.2 us for 8 kB and 3.2 us for 16 kB, and
# slices under 3 us up to 160 kB.
MAX_UNSLICED_BYTES = 12 * 1024
MIN_GRID_THREADS = 128  # a warp for each of a multiprocessor's schedulers
# A block gets through this many instructions in the time that a grid loses at one barrier.
WORK_OF_BARRIER = 200_000
WORK_OF_COMPONENT = 40  # for the method's sums in a stage


class Team(enum.Enum):
    THREAD = "ThreadTeam"
    BLOCK = "BlockTeam<{threads}>"
    GRID = "GridTeam<{threads}, {blocks}>"


class Store(enum.Enum):
    PRIVATE = "Private<{team}, {needs}, {slots}>"
    PARKED = "Parked<{team}, {needs}, {slots}>"
    RESIDENT = "Resident<{team}, {needs}, {slots}>"
    STREAMING = "Streaming<{team}, {needs}>"
    SLICED = "Sliced<{team}, {needs}, {slots}>"
    TILED = "Tiled<{team}, {needs}, {slots}>"


class Strategy(NamedTuple):
    team: Team
    store: Store
    threads: int
    slots: int = 0  # components in a thread's registers
    resident_blocks: int = 1  # on a multiprocessor; this caps the registers
    blocks: int = 0  # of a grid

    @property
    def cpp_team(self) -> str:
        return self.team.value.format(threads=self.threads, blocks=self.blocks)

    def cpp_type(self, needs: str) -> str:
        return self.store.value.format(team=self.cpp_team, needs=needs, slots=self.slots)

    def within(self, most_blocks: int) -> "Strategy":
        """The other stores of a grid need a block on each multiprocessor, which always fits."""
        is_flexible = self.store in (Store.STREAMING, Store.TILED)
        return self._replace(blocks=min(self.blocks, most_blocks)) if is_flexible else self

    def grid(self, members: int) -> int:
        if self.team == Team.GRID:
            return self.blocks
        return math.ceil(members / self.threads) if self.team == Team.THREAD else members


class Demand(NamedTuple):
    """All that the choice depends on."""

    size: int
    itemsize: int
    live_vectors: int  # of the method
    processors: int  # of the device
    halo: int | None = None  # the sites that a step spoils at each end of a part, if that is known
    needs_one_thread: bool = False
    is_on_host: bool = False  # the right-hand side
    is_heavy: bool = False  # and so worth a barrier across the grid in each stage
    is_ensemble: bool = False
    is_one_step: bool = False
    teamwork: "Teamwork | None" = None  # before each evaluation
    needs_warps: bool = False
    parks_vectors: bool = False  # The method can use the Parked store.

    @property
    def suits_thread(self) -> bool:
        """Whether one thread can evaluate the right-hand side."""
        return not (self.needs_warps or self.is_on_host)

    @property
    def fills_output(self) -> bool:
        """The slopes arrive all at once, so a team of several needs them in memory."""
        return self.needs_one_thread or self.is_on_host


def _whole_warps(threads: float) -> int:
    return WARP * math.ceil(threads / WARP)


def _fitting(demand: Demand) -> int:
    """The components that fit in a thread's registers."""
    return REGISTER_BYTES // (demand.itemsize * demand.live_vectors)


def _most_slots(demand: Demand) -> int:
    return max(1, min(4, _fitting(demand), SHARED_BYTES // (2 * MAX_THREADS * demand.itemsize)))


def _grid(
    demand: Demand, store: Store, threads: int, slots: int, resident: int, work: float
) -> Strategy:
    blocks = min(demand.processors * resident, math.ceil(work))
    return Strategy(Team.GRID, store, threads, slots, resident, blocks)


def _choose_local(demand: Demand, halo: int) -> Strategy | None:
    """For one system with a reach, unless its halos would cost more than they save."""
    size, most_slots = demand.size, _most_slots(demand)
    width = max(MIN_GRID_THREADS, 4 * halo, math.ceil(size / demand.processors) + 2 * halo)
    slots = math.ceil(width / MAX_THREADS)
    threads = _whole_warps(width / slots)
    is_small = size * demand.itemsize <= MAX_UNSLICED_BYTES or threads * slots > size / 3
    if (is_small or demand.is_one_step) and size <= MAX_THREADS * most_slots:
        return None
    if slots <= most_slots and threads * slots <= size and not demand.is_one_step:
        blocks = math.ceil(size / (threads * slots - 2 * halo))
        if size // blocks >= halo:
            return Strategy(Team.GRID, Store.SLICED, threads, slots, 1, blocks)
    slots = min(most_slots, 2)  # More gain little, and take far longer to compile.
    # Small tiles overlap their loads and barriers best, unless the halo eats them.
    for threads, share in ((128, 7 / 8), (256, 7 / 8), (MAX_THREADS, 1 / 2)):
        interior = threads * slots - 2 * halo
        if interior >= share * threads * slots:
            resident = MAX_THREADS // threads
            return _grid(demand, Store.TILED, threads, slots, resident, size / interior)
    return None


def for_thread(demand: Demand) -> Strategy:
    threads = 128 if demand.is_ensemble else 1
    if demand.size * demand.itemsize > THREAD_STATE_BYTES:
        return Strategy(Team.THREAD, Store.STREAMING, threads)
    resident = 4 if demand.size <= _fitting(demand) else 1
    return Strategy(Team.THREAD, Store.PRIVATE, threads, demand.size, resident)


def for_block(demand: Demand, threads: int) -> Strategy:
    """For a linear solver that needs a block of this size."""
    slots = math.ceil(demand.size / threads)
    if slots <= _most_slots(demand) and not demand.fills_output:
        return Strategy(Team.BLOCK, Store.RESIDENT, threads, slots)
    return Strategy(Team.BLOCK, Store.STREAMING, threads)


def block_threads(demand: Demand, wanted: int) -> int:
    """For a linear solver with work for so many. The right-hand side may have more."""
    widest = demand.teamwork.widest if demand.teamwork else 0
    return min(MAX_THREADS, _whole_warps(max(wanted, widest)))


def for_lone_block(demand: Demand, wanted: int) -> Strategy:
    """For one solve that mostly waits at barriers. Half the threads have twice the registers each,
    and the step control takes no more of those."""
    threads, half = block_threads(demand, wanted), MAX_THREADS // 2
    strategy = for_block(demand, threads)
    if threads <= half or strategy.store != Store.RESIDENT or demand.teamwork:
        return strategy
    return strategy._replace(threads=half, slots=math.ceil(demand.size / half))


def for_grid(demand: Demand, *, in_memory: bool = False) -> Strategy:
    """For a linear solver, which needs many registers and gains by few blocks at its barriers."""
    slots = math.ceil(demand.size / (demand.processors * MAX_THREADS))
    if slots <= _most_slots(demand) and not (in_memory or demand.fills_output):
        blocks = demand.size / (MAX_THREADS * slots)
        return _grid(demand, Store.RESIDENT, MAX_THREADS, slots, 1, blocks)
    return _grid(demand, Store.STREAMING, MAX_THREADS, 0, 1, demand.size / MAX_THREADS)


def _choose_for_teamwork(demand: Demand, teamwork: "Teamwork") -> Strategy:
    """Its passes may have work for more threads than there are components."""
    size, most_slots = demand.size, _most_slots(demand)
    widest = max(size, teamwork.widest)
    is_light = teamwork.work + WORK_OF_COMPONENT * size <= WORK_OF_BARRIER * teamwork.barriers
    if demand.is_ensemble or (is_light and size * demand.itemsize <= MAX_TEAMWORK_BLOCK_BYTES):
        threads = min(MAX_THREADS, _whole_warps(widest))
        if (slots := math.ceil(size / threads)) <= most_slots:
            return Strategy(Team.BLOCK, Store.RESIDENT, threads, slots)
        return Strategy(Team.BLOCK, Store.STREAMING, threads)
    share = widest / demand.processors
    threads = min(MAX_THREADS, max(MIN_GRID_THREADS, _whole_warps(share)))
    if (slots := math.ceil(size / (demand.processors * threads))) <= most_slots:
        threads = min(threads, max(MIN_GRID_THREADS, _whole_warps(share / slots)))
        return _grid(demand, Store.RESIDENT, threads, slots, 1, widest / (threads * slots))
    return _grid(demand, Store.STREAMING, 256, 0, 3, widest / 256)


def choose(demand: Demand) -> Strategy:
    size, most_slots = demand.size, _most_slots(demand)
    if demand.teamwork:
        return _choose_for_teamwork(demand, demand.teamwork)
    is_tiny = demand.is_ensemble and size <= MAX_THREAD_COMPONENTS and not demand.needs_warps
    if demand.needs_one_thread or is_tiny:
        return for_thread(demand)
    may_spread = not demand.is_ensemble and size > MAX_LONE_BLOCK
    if may_spread and demand.halo is not None and (local := _choose_local(demand, demand.halo)):
        return local

    fits_block = size <= MAX_THREADS * most_slots and not (may_spread and demand.is_heavy)
    if fits_block and not demand.is_on_host:
        slots = math.ceil(size / MAX_THREADS)
        return Strategy(Team.BLOCK, Store.RESIDENT, _whole_warps(size / slots), slots)
    if demand.is_ensemble or (demand.is_on_host and size <= MAX_STREAMING_BLOCK):
        return Strategy(Team.BLOCK, Store.STREAMING, min(MAX_THREADS, _whole_warps(size)))

    slots = math.ceil(size / (demand.processors * MAX_THREADS))
    if slots <= most_slots and not demand.is_on_host:
        threads = max(MIN_GRID_THREADS, _whole_warps(size / (demand.processors * slots)))
        return _grid(demand, Store.RESIDENT, threads, slots, 1, size / (threads * slots))
    return _grid(demand, Store.STREAMING, 256, 0, 3, size / 256)
