// Prints Ferrule's speed beside onnxruntime-web's. `make bench-wasm` runs it.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { parseArgs } from "node:util";

import { ISOLATION, serve } from "../demo/server.js";
import { launchChromium } from "../tests/support/chromium.js";
import { FEEDS } from "./contest.js";

// onnxruntime-web takes its thread count once, so each count gets a realm of its own.

function inNode(program, jobs) {
  const parameters = ["benchmarks/in-node.js", JSON.stringify(jobs)];
  return JSON.parse(execFileSync(program, parameters, { stdio: ["ignore", "pipe", "inherit"] }));
}

async function inThisPage(job) {
  const ferrule = await import("/node_modules/ferrule/dist/index.js");
  const peer = await import("/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
  const { contest } = await import("/benchmarks/contest.js");
  const bytes = await (await fetch(`/models/${job.model}.onnx`)).bytes();
  return contest(ferrule, peer, bytes, job);
}

async function inChromium(jobs) {
  const server = await serve(".", { headers: ISOLATION });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await page.goto(`${server.url}benchmarks/`);
    const results = [];
    for (const job of jobs) {
      results.push(await page.evaluate(inThisPage, job));
    }
    return { version: `Chromium ${browser.version()}`, results };
  } finally {
    await browser.close();
    server.close();
  }
}

function printRow(cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

function cellOf({ ours, theirs, ratio }) {
  return `${ratio.toFixed(2)} (${ours.toPrecision(3)} / ${theirs.toPrecision(3)})`;
}

async function main() {
  const list = (names) => ({ type: "string", default: names.join(",") });
  const options = {
    hosts: list(["oldest-node", "node", "chromium"]),
    "oldest-node": { type: "string", default: "node" },
    threads: list([1, 2]),
    models: list(Object.keys(FEEDS).filter((name) => existsSync(`models/${name}.onnx`))),
    rounds: { type: "string", default: "9" },
  };
  const { values } = parseArgs({ options });
  const [models, rounds] = [values.models.split(","), Number(values.rounds)];
  const hosts = {
    "oldest-node": (jobs) => inNode(values["oldest-node"], jobs),
    node: (jobs) => inNode(process.execPath, jobs),
    chromium: inChromium,
  };
  printRow(["Host", "Threads", ...models, "Geometric mean"]);
  printRow(Array(models.length + 3).fill("---"));
  for (const host of values.hosts.split(",")) {
    for (const threads of values.threads.split(",").map(Number)) {
      const { version, results } = await hosts[host](
        models.map((model) => ({ model, threads, rounds })),
      );
      const mean =
        results.reduce((product, { ratio }) => product * ratio, 1) ** (1 / models.length);
      printRow([version, threads, ...results.map(cellOf), mean.toFixed(2)]);
    }
  }
}

await main();
