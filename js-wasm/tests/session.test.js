// What holds for a session, whether or not it is in a worker.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";

import * as ferrule from "ferrule";
import { ArgumentError, CancelledError, DeviceError, InputError, ModelError } from "ferrule";
import { OutOfMemoryError, Session, Tensor, UnsupportedError } from "ferrule";

import { CASES, assertValues, error, expansion, open, row } from "./support/helpers.js";
import { EXPAND, RELU, custom, power } from "./support/models.js";
import * as onnx from "./support/onnx.js";
import { wrongOutputs } from "./support/shared-cases.js";

const { floats, model, node } = onnx;

for (const worker of [false, true]) {
  describe(worker ? "in a worker" : "on the calling thread", () => {
    const options = { worker, threads: 1 };

    test("the shared cases give their answers", async () => {
      assert.ok(CASES.length > 0);
      for (const name of CASES) {
        const text = readFileSync(`${name}.txt`, "utf8");
        assert.deepEqual(await wrongOutputs(ferrule, `${name}.onnx`, text, options), [], name);
      }
    });

    test("a session describes itself", async (t) => {
      const session = await open(t, RELU, { ...options, deviceMap: { "op:Neg": "cpu" } });
      const input = {
        name: "x",
        kind: "tensor",
        dtype: "float32",
        shape: ["length"],
        optional: false,
      };
      assert.deepEqual(session.inputs, [input]);
      assert.deepEqual(
        session.outputs.map(({ name }) => name),
        ["y", "negated"],
      );
      const placed = (await session.placement()).map(({ op, device }) => `${op} ${device}`);
      assert.deepEqual(placed.sort(), ["Neg cpu", "Relu cpu"]);
      assert.deepEqual(
        (await session.profile(row(1))).map(({ calls }) => calls),
        [1, 1],
      );
      assert.ok((await session.estimate({ x: [1000] })).activations >= 8000);
    });

    test("overlapping runs both resolve, each with its own inputs", async (t) => {
      const session = await open(t, RELU, options);
      const feeds = row(-1, 2);
      const first = session.run(feeds);
      feeds.x.data.set([3, -4]);
      const [a, b] = await Promise.all([first, session.run(feeds)]);
      assert.ok(a.y instanceof Tensor);
      assertValues(a.y, [0, 2]);
      assertValues(b.y, [3, 0]);
    });

    test("inputs and outputs outlive the heap's growth, and the session", async (t) => {
      const session = await open(t, EXPAND, options);
      const feeds = expansion(3);
      const { y } = await session.run(feeds);
      const { heap } = (await session.memory()).cpu;
      await session.run(expansion(heap / 4));
      assert.ok((await session.memory()).cpu.heap > heap);
      session.dispose();
      assertValues(feeds.x, [7]);
      assertValues(y, [7, 7, 7]);
    });

    test("outputs can be selected and bound", async (t) => {
      const session = await open(t, RELU, options);
      assert.deepEqual(Object.keys(await session.run(row(1), { outputs: ["negated"] })), [
        "negated",
      ]);
      const backing = new Float32Array([9, 9, 9, 9]);
      const y = new Tensor(backing.subarray(1, 3));
      assert.equal((await session.run(row(-1, 2), { into: { y } })).y, y);
      assert.deepEqual(Array.from(backing), [9, 0, 2, 9]);
      await assert.rejects(
        session.run(row(1), { into: { y } }),
        error(InputError, /"y".*\[1\].*\[2\]/),
      );
      await assert.rejects(session.run(row(1), { into: { z: y } }), error(InputError, /"z"/));
    });

    test("bad feeds are named, and the session goes on", async (t) => {
      const session = await open(t, RELU, options);
      for (const [feeds, pattern] of [
        [{}, /"x" is missing/],
        [{ z: new Tensor([1]) }, /"z".*"x"/],
        [{ x: new Tensor([1n]) }, /"x".*float32.*int64\[1\]/],
        [{ x: new Tensor([1], [1, 1]) }, /"x".*\[1,1\]/],
        [{ x: new Float32Array(1) }, /"x": expected a Tensor, got Float32Array/],
        [{ x: undefined }, /"x": expected a Tensor, got undefined/],
        [{ x: { data: new Float32Array(1), shape: [5], dtype: "float32" } }, /length 5, got 1/],
      ]) {
        await assert.rejects(session.run(feeds), error(InputError, pattern));
      }
      await assert.rejects(session.run(), error(ArgumentError, /feeds/));
      assertValues((await session.run(row(-1, 2))).y, [0, 2]);
    });

    test("sequences, maps and optionals go in and come out", async (t) => {
      const types = {
        list: onnx.sequenceType(floats()),
        map: onnx.mapType(onnx.STRING, floats()),
        maybe: onnx.optionalType(floats()),
        scores: floats([1, 2]),
      };
      const nodes = [
        node("Identity", "list", "same"),
        node("ai.onnx.ml:DictVectorizer", "map", "vector", { string_vocabulary: ["a", "b"] }),
        node("Identity", "maybe", "nothing"),
        node("ai.onnx.ml:ZipMap", "scores", "maps", { classlabels_int64s: [4, 5] }),
      ];
      const outputs = { same: undefined, vector: undefined, nothing: undefined, maps: undefined };
      const session = await open(t, model(nodes, types, outputs), options);
      const list = [new Tensor([1]), new Tensor([2, 3])];
      const scores = new Tensor([0.25, 0.75], [1, 2]);
      const results = await session.run({ list, map: new Map([["b", 6]]), maybe: null, scores });
      assert.deepEqual(results.same, list);
      assertValues(results.vector, [0, 6]);
      assert.equal(results.nothing, null);
      assert.deepEqual(results.maps, [new Map().set(4n, 0.25).set(5n, 0.75)]);
    });

    test("the limit fails a run with its figures, and trim gives memory back", async (t) => {
      const session = await open(t, EXPAND, { ...options, memoryLimit: "4MiB" });
      await assert.rejects(session.run(expansion(2 ** 21)), (thrown) => {
        assert.equal(thrown.limit, 4 * 2 ** 20);
        assert.ok(thrown.needed >= 2 ** 23);
        return thrown instanceof OutOfMemoryError;
      });
      assert.equal((await session.run(expansion(2 ** 18))).y.data.at(-1), 7);
      await session.trim();
      const { inUse, cached, peak } = (await session.memory()).cpu;
      assert.ok(peak >= 2 ** 20 && inUse + cached < 2 ** 18);
    });

    test("a size beyond 32 bits is out of memory, and is never cut short", async (t) => {
      const session = await open(t, EXPAND, options);
      for (const shape of [
        [2 ** 29],
        [2 ** 30],
        [2 ** 30 + 1],
        [2 ** 32 + 1],
        [2 ** 16, 2 ** 16],
      ]) {
        await assert.rejects(session.run(expansion(...shape)), error(OutOfMemoryError, /memory/));
      }
      assert.deepEqual((await session.run(expansion(0, 2 ** 33))).y.shape, [0, 2 ** 33]);
    });

    test("two threads give the answer of one", async (t) => {
      const x = new Tensor(
        Float32Array.from({ length: 200 * 200 }, (_, at) => at % 3),
        [200, 200],
      );
      const [one, two] = await Promise.all(
        [1, 2].map((threads) => open(t, power(2), { worker, threads })),
      );
      assert.deepEqual([two.threads, two.threadsReason], [2, null]);
      assert.deepEqual(await two.run({ x }), await one.run({ x }));
    });

    test("what cannot be created says why", async () => {
      for (const [source, more, expected] of [
        [RELU.subarray(0, 30), {}, error(ModelError, /./)],
        [RELU, { device: "webgpu" }, error(DeviceError, /"webgpu".*no GPU.*"cpu"/)],
        [RELU, { deviceMap: { "*": "vulkan:0" } }, error(DeviceError, /no GPU/)],
        [RELU, { deviceMap: { "op:Conv": "cpu" } }, error(ArgumentError, /op:Conv/)],
        [RELU, { memoryLimit: "lots" }, error(ArgumentError, /"lots" is not a size/)],
        [RELU, { memoryLimit: 100 }, error(OutOfMemoryError, /limit/)],
        [RELU, { threads: 1.5 }, error(ArgumentError, /threads.*1\.5/)],
        [RELU, { thread: 2 }, error(ArgumentError, /no option "thread"/)],
        [42, {}, error(ArgumentError, /got 42/)],
        [
          custom("Twice"),
          {},
          (thrown) => thrown instanceof UnsupportedError && thrown.problems[0].op === "Twice",
        ],
      ]) {
        await assert.rejects(Session.create(source, { ...options, ...more }), expected);
      }
    });

    test("an aborted signal cancels a run", async (t) => {
      const session = await open(t, RELU, options);
      const signal = AbortSignal.abort("enough");
      await assert.rejects(session.run(row(1), { signal }), error(CancelledError, /enough/));
    });

    test("disposing twice is harmless, and use afterwards is an error", async () => {
      const session = await Session.create(RELU, options);
      session[Symbol.dispose]();
      session.dispose();
      await assert.rejects(session.run(row(1)), error(ArgumentError, /disposed/));
      await assert.rejects(async () => session.memory(), error(ArgumentError, /disposed/));
    });
  });
}
