"""What the compiled code of a right-hand side shows about it, whatever its arguments will be."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpukern.ode import _system
from gpukern.ode._system import Equations

_READ = re.compile(r"// gk_distance (\S+);")
_FLOAT_LOAD = re.compile(r"\bld\.(?!param|local)\S*\.f(?:32|64)")
_LABEL_OR_BRANCH = re.compile(r"^(?P<label>\$\w+):|\bbra(?:\.uni)?\s+(?P<target>\$\w+);", re.M)
# What could be seen outside a thread, or tell one thread from another.
_EFFECT = re.compile(
    r"\s(?:st\.(?!local|param)|(?:red|atom|bar|barrier|shfl|vote)\.)|\bvprintf\b"
    r"|%(?:n?tid|n?ctaid|laneid)\b"
)


class Survey(NamedTuple):
    # The farthest that it can read, if that is certain and evaluating it twice does no harm.
    reach: int | None
    sums_in_loop: bool  # or otherwise reads numbers in one, as for a row of a matrix


def _distances(ptx: str) -> list[int] | None:
    """None unless the compiler has worked out every one."""
    distances = []
    for operand in _READ.findall(ptx):
        writes = re.findall(rf"^\t(?:@\S+ )?(\S+)\s+{re.escape(operand)}, ([^;]*);", ptx, re.M)
        values = [value if opcode.startswith("mov.") else "" for opcode, value in writes]
        for value in values or [operand]:
            if not re.fullmatch(r"-?\d+", value):
                return None
            distances.append(int(value))
    return distances


def _loop_bodies(ptx: str) -> Iterator[str]:
    labels = {}
    for match in _LABEL_OR_BRANCH.finditer(ptx):
        if match["label"]:
            labels[match["label"]] = match.end()
        elif match["target"] in labels:
            yield ptx[labels[match["target"]] : match.start()]


def survey(problem: Equations, glue: Mapping[str, str], *, takes_state: bool) -> Survey:
    """For the form that computes one component; `glue` calls it."""
    unit = _system.unit(problem._replace(reach=None), "survey.cu", glue, ["-DGK_SURVEY"])
    compiled = unit.compile(problem.device.compute_capability, typed=False, cubin=False)
    ptx = compiled.ptx.decode(errors="replace")
    distances, reach = _distances(ptx), None
    if takes_state and distances is not None and not _EFFECT.search(ptx):
        reach = max((min(x % problem.size, -x % problem.size) for x in distances), default=0)
    loops = _loop_bodies(ptx)
    return Survey(reach, any(_READ.search(body) or _FLOAT_LOAD.search(body) for body in loops))
