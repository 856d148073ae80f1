import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { constant, floats, model, node } from "../support/onnx.js";
import { served, visit } from "./support.js";

const CAT = `${process.env.SHARED_MODELS}/images/chelsea.png`;
const SQUARE = '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="200"/>';

/** With UltraFace's outputs: a face, a second box on the same face, and a doubtful face. */
const STAND_IN = model(
  [node("Identity", "s", "scores"), node("Identity", "b", "boxes")],
  { input: floats([1, 3, 240, 320]) },
  { scores: floats(), boxes: floats() },
  [
    constant("s", [1, 3, 2], [0.1, 0.9, 0.2, 0.8, 0.5, 0.5]),
    constant("b", [1, 3, 4], [0.1, 0.2, 0.5, 0.7, 0.1, 0.2, 0.5, 0.6, 0.6, 0.6, 0.9, 0.9]),
  ],
);

function drop(page, name, type, content) {
  const dispatch = ([name, type, base64]) => {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name, { type }));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  };
  return page.evaluate(dispatch, [name, type, Buffer.from(content).toString("base64")]);
}

const labels = (page) => page.locator(".box").allTextContents();

test("the demo asks for a model that it lacks, draws what it finds, and shows figures", async (t) => {
  const page = await visit(t, `${await served(t, ".")}demo/`);
  await page.route("**/models/*", (route) => route.fulfill({ status: 404 }));
  await page.reload();
  await page.locator("#missing").waitFor();
  await drop(page, "faces.onnx", "", STAND_IN);
  await drop(page, "notes.txt", "text/plain", "words");
  await page.getByText('"notes.txt" is not a picture').waitFor();

  await drop(page, "square.svg", "image/svg+xml", SQUARE);
  await page.locator("#peak", { hasText: /\d MiB/ }).waitFor();
  assert.match(await page.textContent("#time"), /\d ms/);
  assert.deepEqual(await labels(page), ["face 90%"]);
  const [box, picture] = await Promise.all(
    [".box", "#picture"].map((it) => page.locator(it).boundingBox()),
  );
  const tenths = [box.x - picture.x, box.y - picture.y, box.width, box.height];
  assert.deepEqual(
    tenths.map((length) => Math.round((10 * length) / picture.width)),
    [1, 2, 4, 5],
  );

  await page.fill("#threshold", "0.4");
  assert.deepEqual(await labels(page), ["face 50%", "face 90%"]);
});

test(
  "the demo finds a cat",
  { skip: !existsSync(CAT) && "the shared models are absent" },
  async (t) => {
    const page = await visit(t, `${await served(t, ".")}demo/`);
    await page.getByText("Objects", { exact: true }).click();
    await drop(page, "cat.png", "image/png", readFileSync(CAT));
    await page.getByText("Found 1 object").waitFor();
    assert.match((await labels(page))[0], /^cat/);
  },
);
