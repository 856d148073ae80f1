import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { ArgumentError, CancelledError, OpRegistry, Session, Tensor } from "ferrule";

import { assertValues, error, open, row } from "./support/helpers.js";
import { RELU, custom, power } from "./support/models.js";

const options = { worker: true, threads: 1 };
// Many minutes of work, so a test ends only if the run is really stopped.
const ENDLESS = power(2000);
const LARGE = { x: Tensor.zeros([1500, 1500]) };

test("the caller goes on during a run, and can stop it", async (t) => {
  const session = await open(t, ENDLESS, options);
  const controller = new AbortController();
  const running = session.run(LARGE, { signal: controller.signal });
  await setTimeout(200);
  controller.abort();
  await assert.rejects(running, CancelledError);
  assertValues((await session.run({ x: new Tensor([1], [1, 1]) })).y, [1]);
});

test("disposing cancels the runs that are waiting", async () => {
  const session = await Session.create(ENDLESS, options);
  const runs = [session.run(LARGE), session.run(LARGE)];
  session.dispose();
  await Promise.all(runs.map((run) => assert.rejects(run, error(CancelledError, /disposed/))));
});

test("the caller keeps the model's bytes", async (t) => {
  const bytes = RELU.slice();
  await open(t, bytes.buffer, options);
  assert.deepEqual(bytes, RELU);
});

test("custom operators come from a module", async (t) => {
  const ops = new URL("./support/twice.js", import.meta.url);
  const session = await open(t, custom("Twice"), { ...options, ops });
  assertValues((await session.run(row(1, 2))).y, [2, 4]);
  const refused = Session.create(RELU, { ...options, ops: new OpRegistry() });
  await assert.rejects(refused, error(ArgumentError, /URL of a module/));
});

test("a feed that cannot be cloned is an error of Ferrule's", async (t) => {
  const session = await open(t, RELU, options);
  await assert.rejects(session.run({ x: () => 1 }), error(ArgumentError, /cannot be sent/));
});
