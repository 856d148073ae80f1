// Runs models for tests/cross, by the protocol of its serve_runs.c.
import { readSync } from "node:fs";

import { FerruleError, Session, Tensor } from "ferrule";

// ONNX's types, by code.
const DTYPES =
  `unknown float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32
  uint64 complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz`.split(
    /\s+/,
  );

function read(size) {
  const bytes = new Uint8Array(size);
  for (let done = 0; done < size;) {
    done += readSync(0, bytes.subarray(done)) || process.exit();
  }
  return bytes;
}

const integersIn = (bytes) => Array.from(new BigInt64Array(bytes.buffer), Number);
const receive = () => read(integersIn(read(8))[0]);
const integers = (values) => BigInt64Array.from(values, BigInt);

function send(arrays) {
  const blobs = arrays.flatMap((array) => [integers([array.byteLength]), array]);
  const bytes = Buffer.concat(blobs.map(({ buffer }) => new Uint8Array(buffer)));
  return new Promise((resolve) => process.stdout.write(bytes, resolve));
}

function receiveFeed() {
  const name = new TextDecoder().decode(receive());
  const [code] = integersIn(receive());
  const tensor = Tensor.zeros(integersIn(receive()), DTYPES[code]);
  new Uint8Array(tensor.data.buffer).set(receive());
  return [name, tensor];
}

async function serveOne() {
  const model = receive();
  const [[optimize], [length]] = [integersIn(receive()), integersIn(receive())];
  const feeds = Object.fromEntries(Array.from({ length }, receiveFeed));
  const session = await Session.create(model, { optimize: optimize !== 0, threads: 2 });
  const outputs = await session.run(feeds).finally(() => session.dispose());
  const tensors = session.outputs.map(({ name }) => outputs[name]);
  const parts = ({ dtype, shape, data }) => [
    integers([DTYPES.indexOf(dtype)]),
    integers(shape),
    data,
  ];
  await send([new Uint8Array(), ...tensors.flatMap(parts)]);
}

for (;;) {
  await serveOne().catch((error) => {
    if (!(error instanceof FerruleError)) {
      throw error;
    }
    return send([new TextEncoder().encode(error.message)]);
  });
}
