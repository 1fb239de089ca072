"""Numbers and names in messages."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 5) -> str:
    """A few names for a one-line message. `repr` keeps control characters out of a terminal."""
    names = list(names)
    shown = ", ".join(repr(name if len(name) <= 40 else name[:39] + "…") for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
