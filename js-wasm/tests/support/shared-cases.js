// Runs one of the cases that every binding shares. tests/bindings/make_cases.py describes them.

const PARSERS = { string: String, int64: BigInt };

function readTensors(Tensor, text, wantedRole) {
  const tensors = {};
  for (const line of text.trimEnd().split("\n")) {
    const [role, name, dtype, rank, ...rest] = line.split(" ");
    if (role === wantedRole) {
      const elements = rest.slice(+rank).map((word) => (PARSERS[dtype] ?? Number)(word));
      tensors[name] = new Tensor(elements, rest.slice(0, +rank).map(Number), dtype);
    }
  }
  return tensors;
}

function agree(actual, expected) {
  const tolerance = (value) => (expected.dtype === "float32" ? 1e-4 * (1 + Math.abs(value)) : null);
  const matches = (value, at) =>
    tolerance(value) === null
      ? actual.data[at] === value
      : Math.abs(actual.data[at] - value) <= tolerance(value);
  return (
    actual.dtype === expected.dtype &&
    actual.shape.join() === expected.shape.join() &&
    expected.data.every(matches)
  );
}

/** Gives the names of the outputs that are wrong. */
export async function wrongOutputs({ Session, Tensor }, source, text, options) {
  const session = await Session.create(source, options);
  const outputs = await session.run(readTensors(Tensor, text, "input"));
  session.dispose();
  const expected = readTensors(Tensor, text, "output");
  return Object.keys(outputs).filter((name) => !agree(outputs[name], expected[name]));
}
