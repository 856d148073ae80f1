import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Allocator,
  ArgumentError,
  OpRegistry,
  OperatorError,
  OutOfMemoryError,
  Session,
  Tensor,
} from "ferrule";

import { assertValues, error, expansion, open, printedBy, row } from "./support/helpers.js";
import { EXPAND, RELU, custom, power } from "./support/models.js";
import { constant, floats, model, node } from "./support/onnx.js";

test("sessions share an allocator, which gets everything back", async () => {
  const allocator = await Allocator.create("cpu", { limit: "1.5MB" });
  const options = { allocators: [allocator], threads: 2 };
  const sessions = [await Session.create(RELU, options), await Session.create(EXPAND, options)];
  await sessions[1].run(expansion(100_000));
  await assert.rejects(sessions[1].run(expansion(1_000_000)), OutOfMemoryError);
  await assert.rejects(sessions[0].run(row(1n)));
  await assert.rejects(Session.create(custom("Unknown"), options));
  assert.deepEqual(sessions[0].memory().cpu, allocator.stats());

  assert.throws(() => (allocator.limit = 64), OutOfMemoryError);
  assert.equal(allocator.limit, 1_500_000);
  allocator.limit = null;
  assert.equal(allocator.stats().limit, null);

  sessions.forEach((session) => session.dispose());
  allocator.trim();
  allocator.resetPeak();
  const { inUse, cached, peak } = allocator.stats();
  assert.deepEqual([inUse, cached, peak], [0, 0, 0]);
  allocator.dispose();
  assert.throws(() => allocator.stats(), error(ArgumentError, /disposed/));
});

test("the heap levels off over many sessions, sizes and thread counts", async () => {
  const cycle = async (index) => {
    const session = await Session.create(power(3), { threads: 1 + (index % 3) });
    const side = 100 + (index % 50);
    await session.run({ x: Tensor.zeros([side, side]) });
    const { heap } = session.memory().cpu;
    session.dispose();
    return heap;
  };
  const heaps = [];
  while (heaps.length < 150) {
    heaps.push(await cycle(heaps.length));
  }
  assert.equal(heaps.at(-1), heaps[50]);
});

test("activations that are never live together may add up to more than 4 GB", async (t) => {
  const layers = Array.from({ length: 40 }, (_, at) => node("MatMul", `x${at} w`, `x${at + 1}`));
  const inputs = { x0: floats(["rows", 2]), w: floats([2, 2]) };
  const session = await open(t, model(layers, inputs, { x40: floats() }));
  assert.ok(session.estimate({ x0: [2 ** 24, 2] }).activations < 2 ** 29);
});

test("a model's weights count towards the limit, since nothing is mapped", async (t) => {
  const weights = constant("w", [50_000], Array(50_000).fill(1));
  const large = model([node("Add", "x w", "y")], { x: floats([1]) }, { y: floats() }, [weights]);
  await assert.rejects(Session.create(large, { memoryLimit: 150_000 }), OutOfMemoryError);
  assert.ok((await open(t, large)).memory().cpu.byPurpose.weights >= 200_000);
});

test("bounds are reserved at once", async () => {
  const options = { bounds: { x: [1_000_000] }, memoryLimit: "1MiB" };
  await assert.rejects(Session.create(RELU, options), OutOfMemoryError);
});

test("a session that was never disposed is collected", () => {
  const code = `
    const allocator = await ferrule.Allocator.create();
    await (async () => void (await Session.create(models.RELU, { allocators: [allocator] })))();
    while (allocator.stats().inUse > 0) {
      gc();
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    console.log("freed");`;
  assert.equal(printedBy(code, "--expose-gc"), "freed");
});

/** A session that holds `length` floats. Nothing writes them, so they take only address space. */
async function hog(length) {
  const ops = new OpRegistry().add({
    domain: "test",
    name: "Hog",
    shape: () => ({ dtype: "float32", shape: [length] }),
    run: () => undefined,
  });
  const nodes = [node("test:Hog", "x", "held"), node("ReduceSum", "held", "y")];
  const session = await Session.create(model(nodes, { x: floats([1]) }, { y: floats() }), {
    ops,
    threads: 1,
  });
  return { session, failure: await session.run(row(1)).catch((thrown) => thrown) };
}

test("the end of the address space is an error, and what lies above 2 GB works", async (t) => {
  const hogs = [];
  for (let length = 2 ** 28; length >= 2 ** 22 && hogs.length < 30;) {
    const { session, failure } = await hog(length);
    hogs.push(session);
    if (!(failure instanceof OperatorError)) {
      assert.ok(failure instanceof OutOfMemoryError && failure.limit === null, failure);
      length /= 2;
    }
  }
  assert.ok(hogs[0].memory().cpu.heap > 3.9 * 2 ** 30);
  const relu = await open(t, RELU, { threads: 1 });
  await assert.rejects(relu.run({ x: Tensor.zeros([2 ** 24]) }), OutOfMemoryError);
  await assert.rejects(Session.create(new Uint8Array(2 ** 26)), OutOfMemoryError);
  assertValues((await relu.run(row(-1, 2))).y, [0, 2]);

  hogs.splice(3).forEach((session) => session.dispose());
  const session = await open(
    t,
    model([node("Add", "x x", "y")], { x: floats() }, { y: floats() }),
    { threads: 2 },
  );
  const ones = new Tensor(new Float32Array(2 ** 23).fill(1));
  assert.ok((await session.run({ x: ones })).y.data.every((value) => value === 2));
  hogs.forEach((held) => held.dispose());
});
