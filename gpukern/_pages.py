"""`_repr_html_` of Device and Kernel, which are written in C."""

from collections.abc import Mapping

from gpukern import _html
from gpukern._core import Device, Kernel
from gpukern._units import format_bytes


def _attributes(attributes: Mapping[str, float | None]) -> _html.Html:
    """Those that are known."""
    return _html.facts(
        {
            name.replace("_", " "): f"{value:.0%}" if name == "occupancy" else f"{value:,}"
            for name, value in attributes.items()
            if value is not None
        }
    )


def device_html(device: Device) -> str:
    free, total = device.memory_info()
    facts = {
        "compute capability": "{}.{}".format(*device.compute_capability),
        "multiprocessors": device.attributes["multiprocessor_count"],
        "memory": f"{format_bytes(free)} free of {format_bytes(total)}",
    }
    rest = _html.tag("details", _html.tag("summary", "attributes"), _attributes(device.attributes))
    return str(_html.page("Device", f"{device}: {device.name}", _html.facts(facts), rest))


def kernel_html(kernel: Kernel) -> str:
    signature = _html.tag("code", kernel.signature)
    return str(_html.page("Kernel", signature, _attributes(kernel.attributes)))
