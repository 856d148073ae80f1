// Runs the examples of docs/web.md. The comment after a console.log() is what it prints.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { SUMMING, custom } from "./support/models.js";

const FILES = {
  "classifier.onnx": readFileSync("cases/classifier.onnx"),
  "scaled.onnx": custom("Scale", { factor: 3 }),
  "running-sum.onnx": SUMMING,
};

mkdirSync("examples", { recursive: true });
for (const [name, bytes] of Object.entries(FILES)) {
  writeFileSync(`examples/${name}`, bytes);
}

const examples = [...readFileSync("web.md", "utf8").matchAll(/^```js\n(.*?)^```/gms)];
assert.ok(examples.length > 0);

for (const [index, [, code]] of examples.entries()) {
  test(`example ${index + 1} prints what it says`, () => {
    const parameters = ["--input-type=module", "--eval", code];
    const printed = execFileSync(process.execPath, parameters, {
      cwd: "examples",
      encoding: "utf8",
    });
    const promised = [...code.matchAll(/console\.log\(.*; \/\/ (.*\n)/g)].map(([, line]) => line);
    assert.equal(printed, promised.join(""));
  });
}
