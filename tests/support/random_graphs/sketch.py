"""A graph under construction, with the dice that shape it."""

from dataclasses import dataclass

import numpy as np

from tests.support.graphs import as_array, make_model, node

OPSET = 20


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple


class Sketch:
    """The first axis of every value between two motifs is the batch, whose size may be free."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)
        self.free_batch = self.chance(0.6)
        # A value that is also an output is the near miss that every fusion shares.
        self._exposure = self.pick(0, 0, 0.05, 0.2)
        self._nodes, self._constants, self._inputs, self._outputs = [], {}, {}, []
        self._earlier = []

    def chance(self, probability):
        return self.generator.random() < probability

    def pick(self, *choices):
        return choices[self.generator.integers(len(choices))]

    def usually(self, usual, *others):
        """Returns what a rewrite looks for, or now and then something close to it."""
        return usual if self.chance(0.75) else self.pick(*others)

    def input(self, shape):
        self._inputs["x"] = (np.float32, ["batch" if self.free_batch else shape[0], *shape[1:]])
        self._earlier.append(Value("x", tuple(shape)))
        return self._earlier[-1]

    def constant(self, value):
        name = f"c{len(self._constants)}"
        self._constants[name] = as_array(value)
        return Value(name, self._constants[name].shape)

    def weights(self, *shape, scale=1.0):
        return self.constant((scale * self.generator.standard_normal(shape)).astype(np.float32))

    def positives(self, *shape):
        return self.constant(self.generator.uniform(0.5, 2, shape).astype(np.float32))

    def add(self, op, *inputs, shape=None, **attributes):
        """Adds a node. Without `shape`, its output has that of its inputs broadcast together."""
        values = [
            each if isinstance(each, Value | None) else self.constant(each) for each in inputs
        ]
        if shape is None:
            shape = np.broadcast_shapes(*(value.shape for value in values if value))
        return self.add_several(op, values, [shape], **attributes)[0]

    def add_several(self, op, inputs, shapes, **attributes):
        prefix = f"v{len(self._nodes)}"
        outputs = [Value(f"{prefix}_{index}", tuple(shape)) for index, shape in enumerate(shapes)]
        names = [value.name if value else "" for value in inputs]
        self._nodes.append(node(op, names, [value.name for value in outputs], **attributes))
        self._outputs += [value.name for value in outputs if self.chance(self._exposure)]
        return outputs

    def either_order(self, op, a, b):
        return self.add(op, *self.pick((a, b), (b, a)))

    def remember(self, value):
        self._earlier.append(value)
        return value

    def partner(self, value):
        """Returns a remembered value of the same shape, for a residual; else weights."""
        alike = [each for each in self._earlier if each.shape == value.shape]
        return self.pick(*alike) if alike else self.weights(1, *value.shape[1:])

    def transpose(self, value, order):
        shape = [value.shape[axis] for axis in order]
        return self.add("Transpose", value, shape=shape, perm=list(order))

    def reshape(self, value, shape):
        """Reshapes behind the batch axis, in one of the ways that exporters write."""
        if self.chance(0.5):
            target = [self.pick(0, -1), *shape[1:]]
        else:
            sizes = self.add("Shape", value, shape=[len(value.shape)])
            batch = self.add("Unsqueeze", self.add("Gather", sizes, 0, shape=[]), [0], shape=[1])
            rest = [*shape[1:-1], self.pick(-1, shape[-1])]
            target = self.add("Concat", batch, rest, shape=[len(shape)], axis=0)
        return self.add("Reshape", value, target, shape=shape)

    def finish(self, value):
        last = self.add("Identity", value)
        outputs = list(dict.fromkeys([last.name, *self._outputs]))
        return make_model(self._nodes, self._inputs, outputs, self._constants, opset=OPSET)
