"""Numbers of bytes, as people write them."""

import re

from ferrule._errors import ArgumentError

_SIZE = re.compile(r"\s*(?P<number>\d+(\.\d+)?)\s*((?P<prefix>[KMGT])(?P<binary>I)?)?B?\s*")
_PREFIXES = "KMGT"
_LARGEST = 2**63 - 1


def parse_size(size: int | str) -> int:
    """Returns the bytes in 1024, "512MiB" or "1.5GB". A prefix with `i` is a power of 1024."""
    count = _parse_text(size) if isinstance(size, str) else size
    if not 0 <= count <= _LARGEST:
        raise ArgumentError(f"a size must be between 0 and 2**63 - 1 bytes, got {size!r}")
    return int(count)


def _parse_text(text: str) -> int:
    match = _SIZE.fullmatch(text.upper())
    if match is None:
        raise ArgumentError(f'{text!r} is not a size; write bytes, or as in "512MiB" or "1.5GB"')
    power = _PREFIXES.index(match["prefix"]) + 1 if match["prefix"] else 0
    unit: int = (1024 if match["binary"] else 1000) ** power
    whole, _, decimals = match["number"].partition(".")
    scale: int = 10 ** len(decimals)
    return int(whole + decimals) * unit // scale


def format_size(count: int) -> str:
    for power in range(len(_PREFIXES), 0, -1):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f} {_PREFIXES[power - 1]}iB"
    return f"{count} B"
