// Times Ferrule and onnxruntime-web on one model. It runs in Node and in a page alike.

const TURN_MILLISECONDS = 100;
/** Long enough for the other engine's threads to stop spinning. */
const PAUSE_MILLISECONDS = 40;
const WARM_UP_MILLISECONDS = 500;
const MOST_ERROR = 1e-3;

const wave = (index) => Math.sin(index * 0.37) * Math.cos(index * 0.011);

function pixels(...shape) {
  const length = shape.reduce((product, size) => product * size);
  return { dtype: "float32", shape, data: Float32Array.from({ length }, (_, at) => wave(at)) };
}

function tokens(token) {
  const data = BigInt64Array.from({ length: 128 }, (_, at) => BigInt(token(at)));
  return { dtype: "int64", shape: [1, data.length], data };
}

export const FEEDS = {
  mobilenetv2: () => ({ pixel_values: pixels(1, 3, 224, 224) }),
  resnet50: () => ({ pixel_values: pixels(1, 3, 224, 224) }),
  minilm: () => ({
    input_ids: tokens((at) => 1000 + at * 131),
    attention_mask: tokens(() => 1),
    token_type_ids: tokens(() => 0),
  }),
  ultraface: () => ({ input: pixels(1, 3, 240, 320) }),
};

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}

async function openFerrule({ Session, Tensor }, bytes, feeds, threads) {
  const session = await Session.create(bytes, { threads });
  if (session.threads !== threads) {
    throw new Error(session.threadsReason);
  }
  const tensors = mapValues(feeds, ({ data, shape }) => new Tensor(data, shape));
  return { run: () => session.run(tensors), close: () => session.dispose() };
}

async function openPeer({ env, InferenceSession, Tensor }, bytes, feeds, threads) {
  env.wasm.numThreads = threads;
  env.logLevel = "error";
  const options = { executionProviders: ["wasm"], logSeverityLevel: 3 };
  const session = await InferenceSession.create(bytes, options);
  const tensors = mapValues(feeds, ({ dtype, data, shape }) => new Tensor(dtype, data, shape));
  return { run: () => session.run(tensors), close: () => session.release() };
}

async function requireAgreement(ours, theirs) {
  const [actual, expected] = [await ours.run(), await theirs.run()];
  for (const [name, { data }] of Object.entries(expected)) {
    const largest = (size) => data.reduce((most, value, at) => Math.max(most, size(value, at)), 0);
    const error =
      largest((value, at) => Math.abs(value - actual[name].data[at])) / largest(Math.abs);
    if (!(error <= MOST_ERROR)) {
      throw new Error(`the engines differ on "${name}", by ${error} of its largest value`);
    }
  }
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** Runs at least once, and gives the median time. */
async function takeTurn(engine, milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  const times = [];
  const end = performance.now() + milliseconds;
  do {
    const start = performance.now();
    await engine.run();
    times.push(performance.now() - start);
  } while (performance.now() < end);
  return median(times);
}

/** Gives the median times in milliseconds, and the median over the rounds of their ratio. */
export async function contest(ferrule, peer, bytes, { model, threads, rounds }) {
  const feeds = FEEDS[model]();
  const ours = await openFerrule(ferrule, bytes, feeds, threads);
  const theirs = await openPeer(peer, bytes, feeds, threads);
  await requireAgreement(ours, theirs);
  await takeTurn(ours, WARM_UP_MILLISECONDS);
  await takeTurn(theirs, WARM_UP_MILLISECONDS);
  const pairs = [];
  while (pairs.length < rounds) {
    pairs.push([
      await takeTurn(ours, TURN_MILLISECONDS),
      await takeTurn(theirs, TURN_MILLISECONDS),
    ]);
  }
  await Promise.all([ours.close(), theirs.close()]);
  return {
    ours: median(pairs.map(([time]) => time)),
    theirs: median(pairs.map(([, time]) => time)),
    ratio: median(pairs.map(([ourTime, theirTime]) => theirTime / ourTime)),
  };
}
