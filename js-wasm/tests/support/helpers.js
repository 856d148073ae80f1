import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { Session, Tensor } from "ferrule";

export const CASES = readdirSync("cases")
  .filter((name) => name.endsWith(".txt"))
  .map((name) => `cases/${name.replace(".txt", "")}`);

/** A session that ends with the test. */
export async function open(test, source, options) {
  const session = await Session.create(source, options);
  test.after(() => session.dispose());
  return session;
}

export function row(...values) {
  return { x: new Tensor(values) };
}

export function expansion(...shape) {
  return { x: new Tensor([7]), shape: new Tensor(shape, undefined, "int64") };
}

export function assertValues(tensor, expected) {
  assert.deepEqual(Array.from(tensor.data), expected);
}

/** For assert.rejects and assert.throws. */
export function error(Class, pattern) {
  return (thrown) => {
    assert.ok(thrown instanceof Class, `expected ${Class.name}, got ${thrown}`);
    assert.match(thrown.message, pattern);
    return true;
  };
}

/** A folder with these files, which ends with the test. */
export function folderWith(test, files) {
  const folder = mkdtempSync(join(tmpdir(), "模型 é 😀 "));
  test.after(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Runs a module in a new process, which must end by itself, and gives what it printed. */
export function printedBy(code, ...flags) {
  const prelude = `
    import * as ferrule from "ferrule";
    import * as models from "./tests/support/models.js";
    const { Session, Tensor } = ferrule;`;
  const parameters = [...flags, "--input-type=module", "--eval", prelude + code];
  return execFileSync(process.execPath, parameters, { encoding: "utf8", timeout: 120_000 }).trim();
}
