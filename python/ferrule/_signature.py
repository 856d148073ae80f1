"""Names as the indexes that the C API uses."""

from collections.abc import Iterable
from typing import Any

from ferrule import _native
from ferrule._model import Model
from ferrule._values import to_value


class Signature:
    """A model's inputs and outputs by name and by index."""

    def __init__(self, model: Model, session: _native.Session) -> None:
        self._model = model._handle
        self._inputs = [*model.inputs, *model.overridable_inputs]
        self.input_indexes = {port.name: index for index, port in enumerate(self._inputs)}
        self.output_names = tuple(port.name for port in model.outputs)
        count = _native.session_get_carry_count(session)
        carries = [_native.session_get_carry(session, index) for index in range(count)]
        carried = {carry.output for carry in carries}
        self.state_names = tuple(self._inputs[carry.input].name for carry in carries)
        # The outputs that a run gives, since no state keeps them.
        self.results = tuple(i for i in range(len(self.output_names)) if i not in carried)

    def input_index(self, name: str) -> int:
        return _native.model_find_input(self._model, name)

    def output_index(self, name: str) -> int:
        return _native.model_find_output(self._model, name)

    def select(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.output_index, [names] if isinstance(names, str) else names))

    def to_value(self, index: int, given: Any) -> _native.Value:
        return to_value(self._inputs[index], given)
