"""Allocators and their statistics."""

from collections.abc import Callable
from dataclasses import dataclass

from ferrule import _native
from ferrule._constants import codes_by_name
from ferrule._device import Device, as_device
from ferrule._errors import ArgumentError
from ferrule._sizes import parse_size

_PURPOSES = codes_by_name("PURPOSE_")


@dataclass(frozen=True)
class MemoryUsage:
    in_use: int
    peak: int


@dataclass(frozen=True)
class MemoryStats:
    """An allocator's statistics. Sizes are in bytes."""

    in_use: int
    cached: int
    """Free, and kept for reuse. The limit covers it."""
    peak: int
    limit: int | None
    mapped: int
    """Mapped files. The system can drop their pages, so the limit omits them."""
    allocations: int
    """How many blocks were taken from the system, or from `allocate`."""
    by_purpose: dict[str, MemoryUsage]


def limit_in_bytes(limit: int | str | None) -> int:
    """The C API's form of a limit, in which 0 is none."""
    if limit is None:
        return 0
    count = parse_size(limit)
    if count == 0:
        raise ArgumentError("a memory limit must be at least one byte; pass None for no limit")
    return count


class Allocator:
    """A pool of one device's memory, with a hard limit. Sessions may share one.

    `limit` is in bytes, or a text such as "512MiB". With `allocate(size, alignment)`, which returns
    an address or None, and `free(address, size)`, the memory comes from the caller. They are called
    from any thread, and must not use Ferrule. It pickles as an empty pool with the same limit.
    """

    device: Device
    _is_custom = False

    def __init__(
        self,
        device: str | Device = "cpu",
        limit: int | str | None = None,
        *,
        allocate: Callable[[int, int], int | None] | None = None,
        free: Callable[[int, int], object] | None = None,
    ) -> None:
        self.device = as_device(device)
        if allocate is None and free is None:
            self._handle = _native.allocator_create(self.device._handle, limit_in_bytes(limit))
        elif callable(allocate) and callable(free) and self.device.name == "cpu":
            self._handle = _native.allocator_create_custom(allocate, free, limit_in_bytes(limit))
            self._is_custom = True
        else:
            raise ArgumentError("`allocate` and `free` are two functions, and are for the CPU")

    @classmethod
    def _of(cls, handle: _native.Allocator, device: Device) -> "Allocator":
        allocator = cls.__new__(cls)
        allocator._handle = handle
        allocator.device = device
        return allocator

    @property
    def limit(self) -> int | None:
        """Can be set at any time. If too much stays in use, that raises and changes nothing."""
        return _native.allocator_get_stats(self._handle).limit or None

    @limit.setter
    def limit(self, limit: int | str | None) -> None:
        _native.allocator_set_limit(self._handle, limit_in_bytes(limit))

    def stats(self) -> MemoryStats:
        stats = _native.allocator_get_stats(self._handle)
        return MemoryStats(
            in_use=stats.in_use,
            cached=stats.cached,
            peak=stats.peak,
            limit=stats.limit or None,
            mapped=stats.mapped,
            allocations=stats.allocations,
            by_purpose={
                name: MemoryUsage(*_native.allocator_get_usage(self._handle, code))
                for name, code in _PURPOSES.items()
            },
        )

    def trim(self) -> None:
        """Gives back all cached blocks, and all that its sessions can rebuild."""
        _native.allocator_trim(self._handle)

    def reset_peak(self) -> None:
        """Lowers every peak to what is in use now."""
        _native.allocator_reset_peak(self._handle)

    def __reduce__(self) -> tuple[type["Allocator"], tuple[Device, int | None]]:
        if self._is_custom:
            raise TypeError("cannot pickle an allocator whose memory comes from the caller")
        return Allocator, (self.device, self.limit)

    def __repr__(self) -> str:
        return f"ferrule.Allocator({self.device.name!r}, limit={self.limit})"


def allocator_handle(place: str | Device | Allocator) -> _native.Allocator:
    """The native allocator, which for a device is a new one without a limit."""
    return (place if isinstance(place, Allocator) else Allocator(place))._handle
