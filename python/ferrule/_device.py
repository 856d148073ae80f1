"""Devices."""

import itertools

from ferrule import _native
from ferrule._errors import DeviceError


class Device:
    """A processor, by a name such as "cpu" or "vulkan:1". "auto" is a real GPU, or else the CPU."""

    name: str
    description: str
    features: tuple[str, ...]
    memory: int
    """In bytes."""
    software: bool
    """Whether it is a GPU that the CPU emulates."""

    def __init__(self, name: str = "cpu") -> None:
        self._adopt(_native.device_open(name))

    def _adopt(self, handle: _native.Device) -> "Device":
        info = _native.device_get_info(handle)
        self._handle = handle
        self.name = info.name
        self.description = info.description
        self.features = tuple(info.features.split())
        self.memory = info.memory
        self.software = info.software
        return self

    @classmethod
    def _of(cls, handle: _native.Device) -> "Device":
        return cls.__new__(cls)._adopt(handle)

    def traffic(self) -> tuple[int, int]:
        """The bytes that Ferrule has copied to it from the host so far, and those copied back."""
        info = _native.device_get_info(self._handle)
        return info.bytes_uploaded, info.bytes_downloaded

    def measure_peak(self, threads: int) -> tuple[float, float]:
        """The CPU's most float32 operations in a second, and bytes read from main memory."""
        return _native.device_measure_peak(self._handle, threads)

    def __reduce__(self) -> tuple[type["Device"], tuple[str]]:
        if "adopted" in self.name:
            raise TypeError(f"cannot pickle {self.name}, whose handles belong to this process")
        return Device, (self.name,)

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


def survey() -> tuple[list[Device], dict[str, str]]:
    """Returns the devices, and for each kind that has none, the reason."""
    found: list[Device] = []
    absent: dict[str, str] = {}
    for kind in _native.device_get_kinds().split():
        for number in itertools.count():
            try:
                found.append(Device(f"{kind}:{number}"))
            except DeviceError as error:
                if number == 0:
                    absent[kind] = str(error)
                break
    return found, absent


def devices() -> list[Device]:
    """Lists the devices that can be used. The first is the CPU."""
    return survey()[0]
