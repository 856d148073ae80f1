import assert from "node:assert/strict";
import { test } from "node:test";

import { ArgumentError, InputError, Tensor, imageToTensor, tensorToImage } from "ferrule";

import { assertValues, error, open } from "./support/helpers.js";
import { RELU } from "./support/models.js";
import { FLOAT, floats, model, node, tensorType } from "./support/onnx.js";

const PICTURE = {
  width: 2,
  height: 1,
  data: Uint8ClampedArray.of(10, 20, 30, 255, 50, 60, 70, 255),
};

test("the type follows from the data, and a typed array is shared", () => {
  const data = new Int16Array(6);
  assert.equal(new Tensor(data, [2, 3]).data, data);
  const arrays = [data, [1], [1n], [true], ["a"], new Uint8ClampedArray(1), Buffer.alloc(1)];
  const types = ["int16", "float32", "int64", "bool", "string", "uint8", "uint8"];
  assert.deepEqual(
    arrays.map((array) => new Tensor(array).dtype),
    types,
  );
  assertValues(new Tensor([1, -2], [2], "int64"), [1n, -2n]);
});

test("data that does not fit is refused, never wrapped or cut", () => {
  for (const [parameters, pattern] of [
    [
      [
        [1, 2, 3],
        [2, 2],
      ],
      /float32\[2,2\] takes an array of length 4, got 3/,
    ],
    [[[1], [-1]], /shape\[0\].*-1/],
    [[[256], [1], "uint8"], /256, is no uint8/],
    [[[1.5], [1], "int64"], /1\.5, is no int64/],
    [[[[1, 2]], [2]], /Array, is no float32/],
    [[[1], [1], "float16"], /Uint16Array/],
    [[new Float64Array(1), [1], "float32"], /Float32Array, got Float64Array/],
    [[[1], [1], "float"], /dtype.*"float"/],
    [[null], /got null/],
  ]) {
    assert.throws(() => new Tensor(...parameters), error(ArgumentError, pattern));
  }
});

test("an input whose buffer was detached is refused", async (t) => {
  const x = new Tensor([1, 2]);
  structuredClone(x.data.buffer, { transfer: [x.data.buffer] });
  await assert.rejects((await open(t, RELU)).run({ x }), error(InputError, /"x".*got 0/));
});

test("narrow types are held as their bits", async (t) => {
  const [FLOAT16, INT4] = [10, 22];
  const nodes = [
    node("Cast", "x", "real", { to: FLOAT }),
    node("Cast", "real", "half", { to: FLOAT16 }),
  ];
  const session = await open(
    t,
    model(nodes, { x: tensorType(INT4, [3]) }, { real: floats(), half: undefined }),
  );
  const { real, half } = await session.run({
    x: new Tensor(Uint8Array.of(0xe1, 0x00), [3], "int4"),
  });
  assertValues(real, [1, -2, 0]);
  assertValues(half, [0x3c00, 0xc000, 0]);
});

test("a picture is normalised, reordered and resized", async () => {
  const planar = await imageToTensor(PICTURE, { mean: 10, scale: [1, 0.5, 2] });
  assert.deepEqual(planar, new Tensor([0, 40, 5, 25, 40, 120], [1, 3, 1, 2]));
  const mixed = await imageToTensor(PICTURE, { width: 1, colours: "bgr", layout: "nhwc" });
  assert.deepEqual(mixed, new Tensor([50, 40, 30], [1, 1, 1, 3]));
  await assert.rejects(imageToTensor({ ...PICTURE, height: 2 }), error(ArgumentError, /16, got 8/));
  await assert.rejects(imageToTensor("cat.png"), error(InputError, /ImageData/));
});

test("a tensor turns back into its picture", async () => {
  for (const options of [{ mean: 127, scale: 1 / 128 }, { layout: "nhwc" }]) {
    assert.deepEqual(await tensorToImage(await imageToTensor(PICTURE, options), options), PICTURE);
  }
});
