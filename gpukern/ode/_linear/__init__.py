"""The linear solvers, which are chosen by a system's size and pattern."""

from collections.abc import Callable

from gpukern.ode._linear import _band, _dense, _gmres, _unrolled
from gpukern.ode._linear._offer import Need, Offer

__all__ = ["Need", "Offer", "choose"]

# The first that makes an offer is taken.
_DIRECT: list[Callable[[Need], Offer | None]] = [
    _unrolled.offer,
    _dense.offer_thread,
    _band.offer,
    _dense.offer_block,
]


def choose(need: Need) -> Offer:
    for candidate in _DIRECT:
        if offer := candidate(need):
            return offer
    return _gmres.offer(need)
