"""Devices."""

from ferrule import _native


class Device:
    """A processor, by a name such as "cpu", or "auto" for the best one there is."""

    name: str
    description: str
    features: tuple[str, ...]
    memory: int
    """In bytes."""

    def __init__(self, name: str = "cpu") -> None:
        self._adopt(_native.device_open(name))

    def _adopt(self, handle: _native.Device) -> "Device":
        info = _native.device_get_info(handle)
        self._handle = handle
        self.name = info.name
        self.description = info.description
        self.features = tuple(info.features.split())
        self.memory = info.memory
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"ferrule.Device({self.name!r})"


def as_device(device: str | Device) -> Device:
    return device if isinstance(device, Device) else Device(device)


def devices() -> list[Device]:
    """Lists the devices that can be used. The first is the CPU."""
    handles = map(_native.device_open_at, range(_native.device_get_count()))
    return [Device.__new__(Device)._adopt(handle) for handle in handles]
