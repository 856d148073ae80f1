// Writes small ONNX models. The field numbers are those of onnx.proto.

export const FLOAT = 1;
export const INT64 = 7;
export const STRING = 8;

function varint(value) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(value)); rest > 0n || !bytes.length; rest >>= 7n) {
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
  }
  return bytes;
}

function field(number, value) {
  if (typeof value === "number" || typeof value === "bigint") {
    return [...varint(number * 8), ...varint(value)];
  }
  const bytes = typeof value === "string" ? new TextEncoder().encode(value) : value;
  return [...varint(number * 8 + 2), ...varint(bytes.length), ...bytes];
}

/** From values by field number. An array repeats its field. */
function message(fields) {
  const encode = ([number, values = []]) => [values].flat().flatMap((x) => field(+number, x));
  return new Uint8Array(Object.entries(fields).flatMap(encode));
}

/** A dimension is a number or a name. */
export function tensorType(element, shape) {
  const dimensions = shape?.map((size) =>
    message(typeof size === "string" ? { 2: size } : { 1: size }),
  );
  return message({ 1: message({ 1: element, 2: dimensions && message({ 1: dimensions }) }) });
}

export const floats = (shape) => tensorType(FLOAT, shape);
export const sequenceType = (item) => message({ 4: message({ 1: item }) });
export const mapType = (key, value) => message({ 5: message({ 1: key, 2: value }) });
export const optionalType = (item) => message({ 9: message({ 1: item }) });

/** Numbers are integers, and a Float32Array is a list of floats. */
function attribute([name, value]) {
  if (value instanceof Float32Array) {
    return message({ 1: name, 7: new Uint8Array(value.buffer), 20: 6 });
  }
  const isText = typeof [value].flat()[0] === "string";
  const [number, type] = Array.isArray(value)
    ? isText
      ? [9, 8]
      : [8, 7]
    : isText
      ? [4, 3]
      : [3, 2];
  return message({ 1: name, [number]: value, 20: type });
}

/** `op` may start with a domain and a colon. Names stand between spaces. */
export function node(op, inputs, outputs, attributes = {}) {
  const [type, domain = ""] = op.split(":").reverse();
  const [from, to] = [inputs.split(" "), outputs.split(" ")];
  const encoded = Object.entries(attributes).map(attribute);
  return message({ 1: from, 2: to, 3: `to_${to[0]}`, 4: type, 5: encoded, 7: domain });
}

export function constant(name, shape, values) {
  return message({
    1: shape,
    2: FLOAT,
    8: name,
    9: new Uint8Array(Float32Array.from(values).buffer),
  });
}

export function externalConstant(name, shape, location, offset = 0) {
  const entries = [
    message({ 1: "location", 2: location }),
    message({ 1: "offset", 2: `${offset}` }),
  ];
  return message({ 1: shape, 2: FLOAT, 8: name, 13: entries, 14: 1 });
}

const OPSETS = Object.entries({ "": 21, "ai.onnx.ml": 3, test: 1 }).map(([domain, version]) =>
  message({ 1: domain, 2: version }),
);

/** `inputs` and `outputs` are types by name. */
export function model(nodes, inputs, outputs, constants = []) {
  const ports = (types) =>
    Object.entries(types).map(([name, type]) => message({ 1: name, 2: type }));
  const graph = message({
    1: nodes,
    2: "graph",
    5: constants,
    11: ports(inputs),
    12: ports(outputs),
  });
  return message({ 1: 10, 2: "tests", 7: graph, 8: OPSETS });
}

/** A FunctionProto from x to y, in the domain "test". */
export function composition(name, nodes) {
  return message({ 1: name, 4: "x", 5: "y", 7: nodes, 9: OPSETS, 10: "test" });
}
