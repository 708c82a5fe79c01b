"""Times and sizes as short text."""


def _scaled(value: float, units: tuple[str, ...]) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:.3g} {units[-1]}" if value < 999.5 else f"{value:.0f} {units[-1]}"


def format_seconds(seconds: float) -> str:
    return _scaled(seconds * 1e9, ("ns", "us", "ms", "s"))


def format_bytes(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))
