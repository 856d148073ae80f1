import assert from "node:assert/strict";
import { test } from "node:test";

import { CancelledError, OpRegistry, OperatorError, Tensor } from "ferrule";

import { assertValues, error, open, row } from "./support/helpers.js";
import { RELU, custom } from "./support/models.js";
import { STRING, composition, floats, model, node, tensorType } from "./support/onnx.js";

function openWith(t, operator, source = custom("Op")) {
  return open(t, source, {
    ops: new OpRegistry().add({ domain: "test", name: "Op", ...operator }),
  });
}

test("a callback gets attributes, and its shape rule follows each run's sizes", async (t) => {
  const attributes = {
    times: 2,
    mode: "é",
    large: 2n ** 60n,
    list: [1, 2],
    weights: Float32Array.of(0.5),
  };
  const operator = {
    shape: ([{ dtype, shape }], { times }) => ({ dtype, shape: [shape[0] * times] }),
    run([x], given) {
      assert.deepEqual(given, { ...attributes, weights: [0.5] });
      return new Tensor([...x.data, ...x.data]);
    },
  };
  const session = await openWith(t, operator, custom("Op", attributes));
  assertValues((await session.run(row(1))).y, [1, 1]);
  assertValues((await session.run(row(1, 2))).y, [1, 2, 1, 2]);
});

test("a dynamic operator sets its own shape, and strings pass through", async (t) => {
  const operator = {
    dynamic: true,
    shape: () => ({ dtype: "string", shape: [NaN] }),
    run: ([x]) => new Tensor(x.data[0].split(" ")),
  };
  const session = await openWith(t, operator, custom("Op", {}, tensorType(STRING, [1])));
  assertValues((await session.run(row("a 模型 c"))).y, ["a", "模型", "c"]);
});

test("what a callback throws is the cause, and the session goes on", async (t) => {
  const thrown = new RangeError("negative");
  const run = ([x]) => {
    if (x.data[0] < 0) {
      throw thrown;
    }
    return x;
  };
  const session = await openWith(t, { run });
  await assert.rejects(session.run(row(-1)), (failure) => {
    assert.equal(failure.cause, thrown);
    return error(OperatorError, /to_y.*negative/)(failure);
  });
  assertValues((await session.run(row(1))).y, [1]);
});

test("a result that breaks the shape rule is refused", async (t) => {
  for (const [run, pattern] of [
    [() => new Tensor([1, 2]), /float32\[2\], but the shape rule gave float32\[1\]/],
    [() => undefined, /gave undefined for output 0/],
    [async ([x]) => x, /gave Promise for output 0/],
  ]) {
    await assert.rejects((await openWith(t, { run })).run(row(1)), error(OperatorError, pattern));
  }
});

test("a callback may use other sessions, and dispose its own", async (t) => {
  const inner = await open(t, RELU);
  const run = ([x]) => {
    const y = Tensor.zeros(x.shape);
    inner.run({ x }, { into: { y } });
    session.dispose();
    return y;
  };
  const session = await openWith(t, { run });
  assertValues((await session.run(row(-1, 2))).y, [0, 2]);
});

test("a signal that a callback aborts stops the run", async (t) => {
  const controller = new AbortController();
  const run = ([x]) => {
    controller.abort();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
    return x;
  };
  const nodes = [node("test:Op", "x", "a"), node("test:Op", "a", "b"), node("test:Op", "b", "y")];
  const session = await openWith(t, { run }, model(nodes, { x: floats([1]) }, { y: floats() }));
  await assert.rejects(session.run(row(1), { signal: controller.signal }), CancelledError);
});

test("an operator can be a composition of others", async (t) => {
  const ops = new OpRegistry().addFunction(composition("Square", [node("Mul", "x x", "y")]));
  assertValues((await (await open(t, custom("Square"), { ops })).run(row(2, -3))).y, [4, 9]);
});
