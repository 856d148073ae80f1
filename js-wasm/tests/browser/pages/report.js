// Puts Ferrule through its paces in a page or a worker, and tells what happened.
import { EXPAND, RELU, power } from "../../support/models.js";
import { wrongOutputs } from "../../support/shared-cases.js";

async function failedCases(ferrule, cases, options) {
  const failed = [];
  for (const url of cases) {
    const text = await (await fetch(`${url}.txt`)).text();
    const wrong = await wrongOutputs(ferrule, `${url}.onnx`, text, options);
    failed.push(...wrong.map((name) => `${url}: ${name}`));
  }
  return failed;
}

/** Squares a matrix of ones, which is large enough for every thread to take part. */
async function square({ Session, Tensor }, options) {
  const session = await Session.create(power(2), options);
  const x = new Tensor(new Float32Array(300 * 300).fill(1), [300, 300]);
  const results = await Promise.all([session.run({ x }), session.run({ x })]);
  session.dispose();
  const values = new Set(results.flatMap(({ y }) => [...y.data]));
  return { threads: session.threads, reason: session.threadsReason, squared: [...values] };
}

/** Keeps an output while the heap grows, and then runs out. */
async function exhaust({ Session, Tensor }, options) {
  const session = await Session.create(EXPAND, options);
  const expand = (size) => session.run({ x: new Tensor([7]), shape: new Tensor([BigInt(size)]) });
  const { y } = await expand(2);
  await expand((await session.memory()).cpu.heap / 4);
  const failure = await expand(2 ** 30).catch(({ name }) => name);
  const later = await expand(1);
  session.dispose();
  return { failure, kept: [...y.data, ...later.y.data] };
}

async function convertCanvas({ imageToTensor }) {
  const context = new OffscreenCanvas(4, 4).getContext("2d");
  context.fillStyle = "rgb(10 20 30)";
  context.fillRect(0, 0, 4, 4);
  const { data } = await imageToTensor(context.getImageData(0, 0, 4, 4), { width: 1, height: 1 });
  return [...data];
}

export async function report(ferrule, { cases, worker }) {
  const options = { worker, threads: 2 };
  return {
    failedCases: await failedCases(ferrule, cases, options),
    ...(await square(ferrule, options)),
    ...(await exhaust(ferrule, options)),
    pixel: await convertCanvas(ferrule),
    gpu: await ferrule.Session.create(RELU, { worker, device: "webgpu" }).catch(({ name }) => name),
  };
}

/** Makes `reportFrom(place, cases)` available to the test. */
export function offerReports(ferrule, startOwnWorker) {
  const fromOwnWorker = (settings) =>
    new Promise((resolve, reject) => {
      const worker = startOwnWorker();
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = ({ message }) => reject(new Error(message));
      worker.postMessage(settings);
    });
  globalThis.reportFrom = (place, cases) =>
    place === "own worker"
      ? fromOwnWorker({ cases, worker: false })
      : report(ferrule, { cases, worker: place === "session's worker" });
}

export function answerParent(ferrule) {
  onmessage = async ({ data }) => postMessage(await report(ferrule, data).catch(String));
}
