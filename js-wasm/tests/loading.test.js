import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { CancelledError, FileError, Model, ModelError, Session, Tensor } from "ferrule";

import { serve } from "../demo/server.js";
import { assertValues, error, folderWith, open, row } from "./support/helpers.js";
import { RELU, WEIGHTS, custom, withExternalData } from "./support/models.js";
import { constant, floats, model, node } from "./support/onnx.js";

const EXTERNAL = withExternalData("a #1.bin", "more/b.bin");
const FILES = { "model.onnx": EXTERNAL, "a #1.bin": WEIGHTS, "more/b.bin": WEIGHTS };
const LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 16\n";

async function served(t, files) {
  const server = await serve(folderWith(t, files));
  t.after(server.close);
  return server.url;
}

async function assertAdds(t, source, options) {
  const session = await open(t, source, options);
  assertValues((await session.run(row(1, 2))).y, [111, 222]);
}

test("a model comes from bytes in any form, a path or a URL", async (t) => {
  const path = join(folderWith(t, { "relu.onnx": RELU }), "relu.onnx");
  const url = `${await served(t, { "relu.onnx": RELU })}relu.onnx`;
  const padded = new DataView(Uint8Array.of(0, ...RELU, 0).buffer, 1, RELU.length);
  const bytes = [RELU.buffer, Buffer.from(RELU), padded, new Blob([RELU]), await fetch(url)];
  for (const source of [...bytes, path, pathToFileURL(path), url, new URL(url)]) {
    assertValues((await (await open(t, source)).run(row(-1, 2))).y, [0, 2]);
  }
});

test("a download reports its progress, and can be aborted", async (t) => {
  const large = model([node("Relu", "w", "y")], {}, { y: floats() }, [
    constant("w", [50000], Array(50000).fill(1)),
  ]);
  const url = `${await served(t, { "large.onnx": large })}large.onnx`;
  const reports = [];
  await open(t, url, { onProgress: (progress) => reports.push(progress) });
  assert.ok(reports.length > 1);
  assert.deepEqual(reports.at(-1), { url, loaded: large.length, total: large.length });

  const controller = new AbortController();
  const aborted = { signal: controller.signal, onProgress: () => controller.abort("enough") };
  await assert.rejects(Session.create(url, aborted), error(CancelledError, /enough/));
});

test("a file that is not there is named", async (t) => {
  await assert.rejects(Session.create("absent.onnx"), error(FileError, /absent\.onnx/));
  const url = `${await served(t, { "model.onnx": EXTERNAL })}model.onnx`;
  await assert.rejects(Session.create(url), error(FileError, /a%20%231\.bin.*404/));
});

test("external data is found beside the model", async (t) => {
  for (const worker of [false, true]) {
    await assertAdds(t, join(folderWith(t, FILES), "model.onnx"), { worker, threads: 1 });
    await assertAdds(t, `${await served(t, FILES)}model.onnx?download`, { worker, threads: 1 });
  }
});

test("bytes need to be told where their external data is", async (t) => {
  for (const externalData of [folderWith(t, FILES), FILES, async (name) => FILES[name]]) {
    await assertAdds(t, EXTERNAL, { externalData });
  }
  await assert.rejects(Session.create(EXTERNAL), error(ModelError, /"a #1\.bin".*externalData/));
  const short = { externalData: () => WEIGHTS.subarray(0, 3) };
  await assert.rejects(Session.create(EXTERNAL, short), error(FileError, /b\.bin.*cut short/));
});

test("links into a hub cache are followed, and other ways out of the folder are not", async (t) => {
  const repository = folderWith(t, {
    "blobs/1": withExternalData("w"),
    "blobs/2": WEIGHTS,
    "snapshots/main/README": "",
  });
  symlinkSync("../../blobs/1", join(repository, "snapshots/main/model.onnx"));
  symlinkSync("../../blobs/2", join(repository, "snapshots/main/w"));
  await assertAdds(t, join(repository, "snapshots/main/model.onnx"));

  const folder = folderWith(t, { "model.onnx": withExternalData("w") });
  symlinkSync(join(repository, "blobs/2"), join(folder, "w"));
  await assert.rejects(
    Session.create(join(folder, "model.onnx")),
    error(ModelError, /symbolic link/),
  );
  const upwards = Session.create(withExternalData("../w"), { externalData: folder });
  await assert.rejects(upwards, error(ModelError, /refused/));
});

test("a Git LFS pointer is recognised", async () => {
  const pointer = new Blob([LFS_POINTER]);
  await assert.rejects(Session.create(pointer), error(ModelError, /git lfs pull/));
  const options = { externalData: { w: pointer } };
  await assert.rejects(
    Session.create(withExternalData("w"), options),
    error(ModelError, /git lfs pull/),
  );
});

test("an ncnn model comes from a .param with its .bin beside it, or from both", async (t) => {
  const text = "7767517\r\n2 2\r\nInput in 0 1 x 0=2\r\nInnerProduct dense 1 1 x y 0=1 1=1 2=2";
  // The first word says that the weights are float32. The last is the bias.
  const [param, bin] = [Buffer.from(text), Float32Array.of(0, 10, 100, 1)];
  const files = { "net.param": param, "net.bin": bin };
  const url = `${await served(t, files)}net.param?download`;
  for (const source of [join(folderWith(t, files), "net.param"), url, { param, bin }]) {
    for (const worker of [false, true]) {
      const session = await open(t, source, { worker, threads: 1 });
      assertValues((await session.run(row(2, 3))).y, [321]);
    }
  }
  const longer = { param, bin: Float32Array.of(...bin, 0) };
  await assert.rejects(Model.create(longer), error(ModelError, /another model's/));
  await assert.rejects(
    Model.create({ param, bin: new Uint8Array() }),
    error(ModelError, /cut short/),
  );
  await assert.rejects(Model.create(param), error(ModelError, /model\.bin/));
  const alone = join(folderWith(t, { "net.param": param }), "net.param");
  await assert.rejects(Model.create(alone), error(FileError, /net\.bin/));
});

test("a model can be inspected though it cannot run", async () => {
  const read = await Model.create(custom("Twice"));
  assert.deepEqual([read.producer, read.opsets.test, read.inputs[0].name], ["tests", 1, "x"]);
  assert.deepEqual(
    read.problems().map(({ kind, op }) => [kind, op]),
    [["unknown_operator", "Twice"]],
  );
  read.dispose();
});

test("a session outlives its model, and a fed initializer changes one run", async (t) => {
  const inputs = { x: floats([1]), w: floats([1]) };
  const read = await Model.create(
    model([node("Add", "x w", "y")], inputs, { y: floats() }, [constant("w", [1], [10])]),
  );
  const session = await open(t, read);
  assert.deepEqual(
    read.overridableInputs.map(({ name }) => name),
    ["w"],
  );
  read.dispose();
  assertValues((await session.run({ ...row(1), w: new Tensor([20]) })).y, [21]);
  assertValues((await session.run(row(1))).y, [11]);
});
