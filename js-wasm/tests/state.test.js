import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { ArgumentError, InputError, Tensor } from "ferrule";

import { assertValues, error, open, row } from "./support/helpers.js";
import { SUMMING } from "./support/models.js";
import { floats, model, node } from "./support/onnx.js";

/** y is the sum of a cache, to which each x is appended. */
const CACHING = model(
  [node("Concat", "past.x x", "present.x", { axis: 0 }), node("ReduceSum", "present.x", "y")],
  { x: floats(["new", 1]), "past.x": floats(["past", 1]) },
  { y: floats(), "present.x": floats() },
);

for (const worker of [false, true]) {
  describe(worker ? "in a worker" : "on the calling thread", () => {
    const summing = (t) => open(t, SUMMING, { worker, threads: 1, state: { after: "before" } });

    test("the states of one session are independent, and own their ports", async (t) => {
      const session = await summing(t);
      const add = async (state, ...values) => (await session.run(row(...values), { state })).y;
      const [first, second] = [await session.createState(), await session.createState()];
      assert.deepEqual(
        [...session.inputs, ...session.outputs].map(({ name }) => name),
        ["x", "y"],
      );
      assert.deepEqual(first.names, ["before"]);
      assertValues(await add(first, 1, 2), [-1, -2]);
      assertValues(await add(second, 10, 20), [-10, -20]);
      const fork = await first.copy();
      await first.reset();
      assertValues(await add(first, 1, 1), [-1, -1]);
      assertValues(await add(fork, 5, 5), [-6, -7]);
      await fork.set("before", new Tensor([7, 8]));
      await session.profile(row(1, 1), { state: fork });
      assert.deepEqual(await fork.get("before"), new Tensor([8, 9]));
    });

    test("a cache grows past its capacity, and can be cut back", async (t) => {
      const session = await open(t, CACHING, {
        worker,
        threads: 1,
        state: { "present.*": "past.*" },
      });
      const state = await session.createState({ capacity: 2 });
      const append = async (value) =>
        (await session.run({ x: new Tensor([value], [1, 1]) }, { state })).y;
      for (const value of [1, 2, 3, 4]) {
        assertValues(await append(value), [(value * (value + 1)) / 2]);
      }
      assert.equal(await state.length(), 4);
      await state.truncate(1);
      assertValues(await append(10), [11]);
    });

    test("a run that fails leaves the state as it was", async (t) => {
      const session = await summing(t);
      const state = await session.createState();
      const foreign = await (await summing(t)).createState();
      await assert.rejects(session.run(row(1, 2, 3), { state }), InputError);
      await assert.rejects(
        session.run(row(1, 2), { state, into: { y: Tensor.zeros([3]) } }),
        InputError,
      );
      await assert.rejects(session.run(row(1, 2)), error(InputError, /needs a state/));
      await assert.rejects(
        session.run(row(1, 2), { state: foreign }),
        error(ArgumentError, /session/),
      );
      await assert.rejects(
        session.run(row(1, 2), { state: {} }),
        error(ArgumentError, /got Object/),
      );
      assertValues(await state.get("before"), [0, 0]);
      state.dispose();
      await assert.rejects(session.run(row(1, 2), { state }), error(ArgumentError, /disposed/));
    });

    test("an aborted run either gives its result or leaves the state as it was", async (t) => {
      const session = await summing(t);
      const state = await session.createState();
      const controller = new AbortController();
      const running = session.run(row(1, 1), { state, signal: controller.signal });
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
      controller.abort();
      const advance = await running.then(
        () => 1,
        () => 0,
      );
      assertValues(await state.get("before"), [advance, advance]);
    });
  });
}
