import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { ArgumentError, configure, devices } from "ferrule";

import { error, printedBy } from "./support/helpers.js";

const { resolve } = createRequire(import.meta.url);

const RUN = `
  const session = await Session.create(models.RELU, options);
  console.log((await session.run({ x: new Tensor([-1, 2]) })).y.data.join());`;

for (const name of ["ferrule.wasm", "ferrule-relaxed.wasm"]) {
  test(`${name} is small`, (t) => {
    const bytes = readFileSync(resolve(`ferrule/${name}`));
    const zipped = gzipSync(bytes).length;
    t.diagnostic(`${bytes.length} bytes, ${zipped} gzipped`);
    assert.ok(bytes.length <= 2_500_000 && zipped <= 800_000);
  });
}

test("installing runs no script and brings no other package", () => {
  const manifest = JSON.parse(readFileSync(resolve("ferrule/package.json"), "utf8"));
  assert.deepEqual([manifest.scripts, manifest.dependencies], [undefined, undefined]);
});

test("the process ends by itself, though no session was disposed", () => {
  for (const options of ["{ threads: 2 }", "{ threads: 2, worker: true }"]) {
    assert.equal(printedBy(`const options = ${options}; ${RUN}`), "0,2");
  }
});

test("the module can be given as bytes or a URL, also after a failure", () => {
  const code = (wasm) => `
    import { readFileSync } from "node:fs";
    const options = {};
    const url = new URL(import.meta.resolve("ferrule/ferrule.wasm"));
    ferrule.configure({ wasm: new Uint8Array(8) });
    await ferrule.devices().catch(({ name }) => console.log(name));
    ferrule.configure({ wasm: ${wasm} });`;
  for (const wasm of ["url", "readFileSync(url)"]) {
    assert.equal(printedBy(code(wasm) + RUN), "DeviceError\n0,2");
  }
});

test("the CPU is the one device, and the module is chosen for good once it is loaded", async () => {
  assert.deepEqual(
    (await devices()).map(({ name }) => name),
    ["cpu"],
  );
  assert.throws(() => configure({}), error(ArgumentError, /before the first/));
});

test("an application in TypeScript, with `using`, passes the compiler and runs", () => {
  execFileSync("tsc", ["--project", "tests/types"], { stdio: "inherit" });
  assert.equal(printedBy('await import("./tests/types/application.js");'), "1,5 2,5 ArgumentError");
});
