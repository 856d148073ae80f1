import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { build, createServer } from "vite";

import { ISOLATION } from "../../demo/server.js";
import { CASES } from "../support/helpers.js";
import { served, visit } from "./support.js";

const PLAIN = "tests/browser/pages/plain/";
const BUNDLED = "tests/browser/pages/bundled";
const PLACES = ["page", "session's worker", "own worker"];

const policy = (text) => ({ "Content-Security-Policy": `default-src 'self'; ${text}` });
const NO_EVAL = policy("script-src 'self' 'wasm-unsafe-eval'");

/** Runs pages/report.js in each place. `whyAlone` matches the reason for one thread, if any. */
async function assertWorks(page, whyAlone, places = PLACES) {
  const cases = CASES.map((name) => `/${name}`);
  for (const place of places) {
    const ask = (parameters) => globalThis.reportFrom(...parameters);
    const report = await page.evaluate(ask, [place, cases]);
    const { reason, ...facts } = report;
    const expected = {
      failedCases: [],
      threads: whyAlone ? 1 : 2,
      squared: [300],
      failure: "OutOfMemoryError",
      kept: [7, 7, 7],
      pixel: [10, 20, 30],
      gpu: "DeviceError",
    };
    assert.deepEqual(facts, expected, `in the ${place}: ${JSON.stringify(report)}`);
    assert.match(reason ?? "", whyAlone ?? /^$/);
  }
}

test("without any header, it runs on one thread and says why", async (t) => {
  await assertWorks(await visit(t, (await served(t, ".")) + PLAIN), /not cross-origin isolated/);
});

test("with COOP and COEP it has threads, under a policy that forbids eval", async (t) => {
  await assertWorks(await visit(t, (await served(t, ".", { ...ISOLATION, ...NO_EVAL })) + PLAIN));
});

test("a policy that forbids workers leaves one thread, and fails a session's worker", async (t) => {
  const headers = {
    ...ISOLATION,
    ...policy("script-src 'self' 'wasm-unsafe-eval'; worker-src 'none'"),
  };
  const page = await visit(t, (await served(t, ".", headers)) + PLAIN);
  await assertWorks(page, /worker did not start/, ["page"]);
  await assert.rejects(assertWorks(page, null, ["session's worker"]), /content security policy/);
});

test("a policy that forbids WebAssembly is named", async (t) => {
  const page = await visit(t, (await served(t, ".", policy(""))) + PLAIN);
  await assert.rejects(assertWorks(page), /'wasm-unsafe-eval' in a content security policy/);
});

test("the package may come from another origin, as from a CDN", async (t) => {
  const elsewhere = await served(t, "node_modules/ferrule", { "Access-Control-Allow-Origin": "*" });
  const page = await visit(t, (await served(t, ".", ISOLATION)) + PLAIN);
  await page.evaluate(async (url) => {
    const { offerReports } = await import("/tests/browser/pages/report.js");
    offerReports(await import(url));
  }, `${elsewhere}dist/index.js`);
  await assertWorks(page, null, ["page", "session's worker"]);
});

test("Vite builds it with no settings and no warning", async (t) => {
  const warnings = [];
  const keep = (message) => warnings.push(message);
  const customLogger = { info() {}, warn: keep, warnOnce: keep, error: keep };
  await build({ root: BUNDLED, customLogger, logLevel: "warn" });
  assert.deepEqual(warnings, []);

  const site = `${BUNDLED}/dist`;
  cpSync("cases", `${site}/cases`, { recursive: true });
  await assertWorks(await visit(t, await served(t, site, NO_EVAL)), /not cross-origin isolated/);
  await assertWorks(await visit(t, await served(t, site, ISOLATION)));
});

test("Vite's development server runs it", async (t) => {
  const server = { host: "127.0.0.1", headers: ISOLATION };
  const optimizeDeps = { entries: [`${BUNDLED}/index.html`] };
  const vite = await createServer({ server, optimizeDeps, logLevel: "error" });
  t.after(() => vite.close());
  await vite.listen();
  await assertWorks(await visit(t, `${vite.resolvedUrls.local[0]}${BUNDLED}/`));
});

test("a page goes on drawing while its session's worker runs", async (t) => {
  const page = await visit(t, (await served(t, ".")) + PLAIN);
  const outcome = await page.evaluate(async () => {
    const { Session, Tensor } = await import("/node_modules/ferrule/dist/index.js");
    const { power } = await import("/tests/support/models.js");
    const session = await Session.create(power(2000), { worker: true });
    const endless = session.run({ x: Tensor.zeros([1500, 1500]) });
    for (let frame = 0; frame < 10; frame++) {
      await new Promise(requestAnimationFrame);
    }
    session.dispose();
    return endless.catch(({ name }) => name);
  });
  assert.equal(outcome, "CancelledError");
});

test("the page of docs/web.md works", async (t) => {
  const [, html] = /^```html\n(.*?)^```/ms.exec(readFileSync("web.md", "utf8"));
  writeFileSync("cases/example.html", html);
  const page = await visit(t, `${await served(t, ".")}cases/example.html`);
  assert.equal(await page.textContent("output:not(:empty)"), "5 scores");
});
