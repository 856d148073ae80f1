// The script of the worker behind a WorkerSession. It has one session, and an engine of its own.
import { Channel } from "./channel.js";
import { isObject } from "./checks.js";
import { loadEngine } from "./engine.js";
import { ArgumentError, CancelledError, messageOf } from "./errors.js";
import type { FileReader } from "./external-data.js";
import { parentPort } from "./host.js";
import { LocalSession, openSession, type SessionFacts } from "./local-session.js";
import type { ModelBytes } from "./model-source.js";
import { loadModel } from "./model.js";
import { configure } from "./module.js";
import { OpRegistry } from "./operators.js";
import type { PlainOptions, Shapes } from "./options.js";
import type { Feeds } from "./run.js";
import type { State, StateOptions } from "./state.js";
import { Tensor } from "./tensor.js";
import { newTensor } from "./values.js";

export interface ParentMethods {
  readFile: FileReader;
}

export type WorkerMethods = typeof methods;

export interface StateFacts {
  readonly id: number;
  readonly names: readonly string[];
}

export interface RunRequest {
  feeds: Feeds;
  outputs: readonly string[] | undefined;
  /** What the bound outputs must be. */
  bound: (Pick<Tensor, "dtype" | "shape"> & { name: string })[];
  state: number | undefined;
  /** The parent sets its one element to stop the run, if memory can be shared. */
  stop: Int32Array | undefined;
}

let session: LocalSession;
const states = new Map<number, State>();
let lastStateId = 0;

function keepState(state: State): StateFacts {
  states.set(++lastStateId, state);
  return { id: lastStateId, names: state.names };
}

/** The parent never uses an id after it has disposed its state. */
const stateOf = (id: number) => states.get(id) as State;

async function importOperators(url: string): Promise<OpRegistry> {
  const registry = new OpRegistry();
  try {
    const module = (await import(/* @vite-ignore */ /* webpackIgnore: true */ url)) as {
      default: (registry: OpRegistry) => unknown;
    };
    await module.default(registry);
  } catch (cause) {
    throw new ArgumentError(`ops: cannot register "${url}": ${messageOf(cause)}`, { cause });
  }
  return registry;
}

const methods = {
  async open(
    wasm: WebAssembly.Module,
    bytes: ModelBytes,
    options: PlainOptions,
    operators: string | undefined,
  ): Promise<SessionFacts> {
    configure({ wasm });
    const engine = await loadEngine();
    const ops = operators === undefined ? undefined : await importOperators(operators);
    const readFile = (location: string) => channel.call("readFile", [location]);
    session = new LocalSession(
      await openSession(engine, (settings) => loadModel(engine, settings, bytes, readFile), {
        ...options,
        ops,
      }),
    );
    const { inputs, outputs, threads, threadsReason } = session;
    return { inputs, outputs, threads, threadsReason };
  },

  run({ feeds, outputs, bound, state, stop }: RunRequest) {
    const shouldStop = stop && (() => Atomics.load(stop, 0) !== 0);
    if (shouldStop?.()) {
      throw new CancelledError("the run was cancelled");
    }
    const into = Object.fromEntries(
      bound.map(({ name, shape, dtype }) => [name, newTensor(shape, dtype)]),
    );
    return session.runNow(feeds, { outputs, into, state: states.get(state ?? 0) }, shouldStop);
  },

  profile: (feeds: Feeds, state?: number) =>
    session.profile(feeds, { state: states.get(state ?? 0) }),
  placement: () => session.placement(),
  memory: () => session.memory(),
  estimate: (shapes: Shapes) => session.estimate(shapes),
  trim: () => session.trim(),

  createState: (options: StateOptions) => keepState(session.createState(options)),
  copyState: (id: number) => keepState(stateOf(id).copy()),
  stateLength: (id: number) => stateOf(id).length(),
  getInState: (id: number, name: string) => stateOf(id).get(name),
  setInState: (id: number, name: string, value: Tensor) => stateOf(id).set(name, value),
  truncateState: (id: number, length: number) => stateOf(id).truncate(length),
  resetState: (id: number) => stateOf(id).reset(),
  disposeState(id: number) {
    stateOf(id).dispose();
    states.delete(id);
  },
};

/** Every tensor in a result is fresh. */
function movable(result: unknown): ArrayBuffer[] {
  return Object.values(isObject(result) ? result : {}).flatMap((value) =>
    value instanceof Tensor && !Array.isArray(value.data) ? [value.data.buffer as ArrayBuffer] : [],
  );
}

const channel = new Channel<ParentMethods>(parentPort(), methods, { movable });
