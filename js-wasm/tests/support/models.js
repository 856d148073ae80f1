// The models that several tests use.
import { INT64, externalConstant, floats, model, node, tensorType } from "./onnx.js";

/** y = Relu(x) and negated = -x, for a row of any length. */
export const RELU = model(
  [node("Relu", "x", "y"), node("Neg", "x", "negated")],
  { x: floats(["length"]) },
  { y: floats(["length"]), negated: floats() },
);

/** y is x repeated to fill `shape`, so a small input asks for any amount of memory. */
export const EXPAND = model(
  [node("Expand", "x shape", "y")],
  { x: floats([1]), shape: tensorType(INT64, ["rank"]) },
  { y: floats() },
);

/** y = x to the power of `factors`, for a square matrix: as long a run as a test wants. */
export function power(factors) {
  const name = (index) => (index === 0 ? "x" : index === factors - 1 ? "y" : `power${index}`);
  const step = (_, index) => node("MatMul", `${name(index)} x`, name(index + 1));
  const nodes = Array.from({ length: factors - 1 }, step);
  return model(nodes, { x: floats(["side", "side"]) }, { y: floats() });
}

/** y = x + a + b, of two floats each. a starts the file `first`, and b follows at 8 in `second`. */
export function withExternalData(first, second = first) {
  const nodes = [node("Add", "x a", "sum"), node("Add", "sum b", "y")];
  const constants = [externalConstant("a", [2], first), externalConstant("b", [2], second, 8)];
  return model(nodes, { x: floats([2]) }, { y: floats() }, constants);
}

export const WEIGHTS = new Float32Array([10, 20, 100, 200]);

export function custom(op, attributes, type = floats(["length"])) {
  return model([node(`test:${op}`, "x", "y", attributes)], { x: type }, { y: undefined });
}

/** y is minus the sum of every x so far. */
export const SUMMING = model(
  [node("Add", "before x", "after"), node("Neg", "after", "y")],
  { x: floats(["length"]), before: floats([2]) },
  { y: floats(), after: floats() },
);
