import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

function factsOf(surface) {
  return surface
    .trim()
    .split("\n")
    .flatMap((line) => {
      const [, path, alternatives] = /^(.*?): (.*)$/.exec(line);
      return alternatives.split(" | ").map((alternative) => `${path}: ${alternative}`);
    });
}

function lostFacts(recorded, current) {
  const present = new Set(factsOf(current));
  return factsOf(recorded).filter((fact) => !present.has(fact));
}

test("a removal or a change counts as lost, and an addition does not", () => {
  const recorded = "a.b: number | undefined\na.c: string";
  assert.deepEqual(lostFacts(recorded, "a.b: null | number | undefined\na.c: string\na.d: 1"), []);
  assert.deepEqual(lostFacts(recorded, "a.b: number"), ["a.b: undefined", "a.c: string"]);
});

test("the package keeps every declaration of tests/compatibility/typescript.txt", () => {
  const current = execFileSync(process.execPath, ["tests/support/surface.js"], {
    encoding: "utf8",
  });
  assert.deepEqual(lostFacts(readFileSync("typescript.txt", "utf8"), current), []);
});
