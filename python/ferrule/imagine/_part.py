"""One model of a pipeline: when it is in memory, and how much it needs there."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from ferrule._allocator import Allocator
from ferrule._device import Device
from ferrule._dtypes import Array
from ferrule._errors import Error, OutOfMemoryError, UnsupportedError
from ferrule._model import Model
from ferrule._ports import Port
from ferrule._session import Session
from ferrule.imagine._folder import Folder

log = logging.getLogger("ferrule.imagine")

Shapes = dict[str, tuple[int, ...]]
Way = TypeVar("Way")

# Planning may take this much even under a lower limit, so that a refusal can say what is needed.
_PLANNING_ROOM = 256 * 2**20


@dataclass
class Setting:
    """What the models of a pipeline share."""

    device: Device
    limit: int | None
    options: dict[str, Any]
    """Of each session."""
    allocators: list[Allocator] = field(init=False)

    def __post_init__(self) -> None:
        self.allocators = self._new_allocators(self.limit)

    def _new_allocators(self, limit: int | None) -> list[Allocator]:
        """The host's comes first."""
        return [Allocator(device, limit) for device in dict.fromkeys([Device(), self.device])]

    def planning_allocators(self) -> list[Allocator]:
        if self.limit is None or self.limit >= _PLANNING_ROOM:
            return self.allocators
        return self._new_allocators(_PLANNING_ROOM)

    @property
    def budget(self) -> int:
        """Without a limit, an eighth of the device is left to the driver and to other programs."""
        return self.limit or self.device.memory * 7 // 8


@dataclass(frozen=True)
class Choice(Generic[Way]):
    way: Way
    need: int


def fixed_size(port: Port, axis: int) -> int | None:
    size = port.shape[axis] if port.shape and axis < len(port.shape) else None
    return size if isinstance(size, int) else None


class Part:
    def __init__(self, folder: Folder, name: str, setting: Setting, **options: Any) -> None:
        self.name = name
        self.config = folder.config(name)
        self.path = folder.model_file(name)
        self._setting = setting
        self._options = setting.options | options
        self._session: Session | None = None
        self._has_told_of_fallback = False
        with self._named_errors():
            model = Model(self.path, allocator=setting.planning_allocators()[0])
        self.inputs = {port.name: port for port in model.inputs}
        self.outputs = {port.name: port for port in model.outputs}

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            error.args = (f"{self.name}: {error}",)
            raise

    def _open(self, allocators: list[Allocator]) -> Session:
        if self._session is None:
            host, *gpus = allocators
            model = Model(self.path, allocator=host)
            self._session = Session(model, self._setting.device, allocators=gpus, **self._options)
            self._tell_of_fallback(self._session)
        return self._session

    def _tell_of_fallback(self, session: Session) -> None:
        moved = Counter(
            node.op for node in session.placement() if node.reason.startswith("fallback")
        )
        if moved and not self._has_told_of_fallback:
            counts = ", ".join(f"{count} {op}" for op, count in moved.most_common())
            log.warning(f"{self.name}: {self._setting.device} leaves {counts} to the CPU")
        self._has_told_of_fallback = True

    def release(self) -> None:
        if self._session is not None:
            self._session = None
            for allocator in self._setting.allocators:
                allocator.trim()

    def choose(self, ways: Mapping[Way, Shapes]) -> Choice[Way]:
        """Returns the first way to run that fits the budget, or else the one that needs least."""
        try:
            with self._named_errors():
                return self._choose(self._open(self._setting.planning_allocators()), ways)
        finally:
            if self._setting.limit is not None:
                self.release()

    def _choose(self, session: Session, ways: Mapping[Way, Shapes]) -> Choice[Way]:
        choices: list[Choice[Way]] = []
        refusals: list[Error] = []
        for way, shapes in ways.items():
            try:
                choices.append(Choice(way, session.estimate(shapes).total))
            except (UnsupportedError, OutOfMemoryError) as error:
                # A tensor can be too large for a GPU's bindings, however much memory is free.
                refusals.append(error.with_traceback(None))
                continue
            if choices[-1].need <= self._setting.budget:
                break
        if not choices:
            raise refusals[-1]
        return min(choices, key=lambda choice: choice.need)

    def run(self, feeds: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        """Gives each input the model's type, and returns the outputs as float32."""
        typed = {name: array.astype(self.inputs[name].dtype) for name, array in feeds.items()}
        with self._named_errors():
            results = self._open(self._setting.allocators).run(typed, outputs)
        return [np.array(results[name], np.float32) for name in outputs]

    def refuse_other_inputs(self, known: Sequence[str]) -> None:
        if others := [name for name in self.inputs if name not in known]:
            raise UnsupportedError(
                f"{self.path} also takes {', '.join(others)}, which a prompt does not supply"
            )
