// Holds the contests that its argument lists, and prints the results as JSON.
import { readFileSync } from "node:fs";

import * as ferrule from "ferrule";
import * as peer from "onnxruntime-web";

import { contest } from "./contest.js";

const results = [];
for (const job of JSON.parse(process.argv[2])) {
  results.push(await contest(ferrule, peer, readFileSync(`models/${job.model}.onnx`), job));
}
console.log(JSON.stringify({ version: `Node ${process.versions.node}`, results }));
