import type { MemoryStats } from "./allocator.js";
import { Channel } from "./channel.js";
import { describe, refuseUnknownOptions } from "./checks.js";
import { ArgumentError, CancelledError, DeviceError } from "./errors.js";
import { cancellation, messageOf, throwIfAborted } from "./errors.js";
import { fileReader, type LoadOptions } from "./external-data.js";
import { obstacleToThreads, startWorker, type WorkerPort } from "./host.js";
import type { MemoryEstimate, Placement, SessionFacts } from "./local-session.js";
import { readModel, type ModelSource } from "./model-source.js";
import { Model } from "./model.js";
import { loadModule } from "./module.js";
import { PLAIN_OPTIONS, type PlainOptions, type Shapes } from "./options.js";
import { Resource } from "./ownership.js";
import type { Port } from "./ports.js";
import { RUN_OPTIONS, boundOutputs, selectedNames } from "./run.js";
import type { Feeds, NodeProfile, RunOptions } from "./run.js";
import type { ParentMethods, WorkerMethods } from "./session-worker.js";
import { isAddress, urlOf, viewOf } from "./sources.js";
import type { StateOptions } from "./state.js";
import type { NumberArray, Tensor, Value } from "./tensor.js";
import { asTensor, bytesOf } from "./values.js";
import { WorkerState, type Caller } from "./worker-state.js";

export interface WorkerSessionOptions extends PlainOptions, LoadOptions {
  worker: true;
  /**
   * A function cannot be sent to a worker. So this is the URL of a module, whose default export is
   * called there with an `OpRegistry` to fill.
   */
  ops?: URL | string | undefined;
}

type Line = Channel<WorkerMethods>;

/** Keeps the sessions whose calls are waiting from the garbage collector. */
const busy = new Map<object, WorkerSession>();

function startSessionWorker(): WorkerPort {
  try {
    return startWorker(
      "./session-worker.js",
      () => new Worker(new URL("./session-worker.js", import.meta.url), { type: "module" }),
    );
  } catch (cause) {
    throw new DeviceError(`cannot start a worker: ${messageOf(cause)}`, { cause });
  }
}

/** Starts a worker, and gives the line to it and the way to end it. */
function connect(served: ParentMethods): { line: Line; end: () => void } {
  const port = startSessionWorker();
  const line: Line = new Channel(port, served, { onWaiting: (waiting) => port.hold(waiting) });
  port.onFailure((reason) => line.close(new DeviceError(`the session's worker failed: ${reason}`)));
  const end = () => {
    line.close(new CancelledError("the session was disposed during the call"));
    port.terminate();
  };
  return { line, end };
}

function refuseWhatCannotBeSent(source: unknown, options: WorkerSessionOptions): void {
  if (source instanceof Model) {
    throw new ArgumentError("a Model cannot be sent to a worker; give its bytes, URL or path");
  }
  if ("allocators" in options && options.allocators !== undefined) {
    throw new ArgumentError("a worker has memory of its own; give memoryLimit, not allocators");
  }
  if (options.ops !== undefined && !isAddress(options.ops)) {
    throw new ArgumentError(
      `ops: ${describe(options.ops)} cannot be sent to a worker; give the URL of a module whose ` +
        "default export fills an OpRegistry",
    );
  }
}

/** Rejects as soon as the signal is aborted. */
function abortable<Result>(work: Promise<Result>, signal?: AbortSignal): Promise<Result> {
  if (!signal) {
    return work;
  }
  return new Promise((resolve, reject) => {
    const abort = () => reject(cancellation(signal));
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Gives `start` a flag in shared memory, if there is any, which the signal sets. */
async function stoppable<Result>(
  start: (stop?: Int32Array) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  if (!signal || obstacleToThreads()) {
    return start();
  }
  const stop = new Int32Array(new SharedArrayBuffer(4));
  const abort = () => Atomics.store(stop, 0, 1);
  signal.addEventListener("abort", abort);
  try {
    return await start(stop);
  } catch (error) {
    throw error instanceof CancelledError && signal.aborted ? cancellation(signal) : error;
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

/** A cloned tensor has lost its class. */
function revive(value: Value): Value {
  if (Array.isArray(value)) {
    return value.map(revive);
  }
  return value === null || value instanceof Map ? value : asTensor(value);
}

function copyInto(bound: Tensor, result: Tensor): Tensor {
  bytesOf(asTensor(bound).data as NumberArray).set(bytesOf(result.data as NumberArray));
  return bound;
}

/** A `Session` in a worker of its own. Every method gives a promise, and calls keep their order. */
export class WorkerSession extends Resource implements SessionFacts {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly threads: number;
  readonly threadsReason: string | null;
  readonly #line: Line;

  readonly #call: Caller = (method, ...parameters) =>
    this.#whileBusy(() => this.#line.call(method, parameters));

  private constructor(line: Line, end: () => void, facts: SessionFacts) {
    super("session", end);
    this.#line = line;
    this.inputs = facts.inputs;
    this.outputs = facts.outputs;
    this.threads = facts.threads;
    this.threadsReason = facts.threadsReason;
  }

  /** @internal */
  static async start(
    given: ModelSource | Model,
    options: WorkerSessionOptions,
  ): Promise<WorkerSession> {
    refuseWhatCannotBeSent(given, options);
    const source = given as ModelSource;
    const plain = Object.fromEntries(PLAIN_OPTIONS.map((name) => [name, options[name]]));
    const operators = options.ops === undefined ? undefined : urlOf(options.ops).href;
    const { line, end } = connect({ readFile: fileReader(source, options) });
    try {
      const [wasm, bytes] = await Promise.all([loadModule(), readModel(source, options)]);
      throwIfAborted(options.signal);
      const moved = viewOf(source) || "param" in bytes ? [] : [bytes.buffer as ArrayBuffer];
      const opening = line.call("open", [wasm, bytes, plain, operators], moved);
      return new WorkerSession(line, end, await abortable(opening, options.signal));
    } catch (error) {
      end();
      throw error;
    }
  }

  /** The feeds are copied at once, so they may be changed while it runs. */
  async run<Output extends Value = Tensor>(
    feeds: Feeds,
    options: RunOptions<WorkerState> = {},
  ): Promise<Record<string, Output>> {
    refuseUnknownOptions(options, RUN_OPTIONS);
    const { outputs, signal } = options;
    throwIfAborted(signal);
    const into = boundOutputs(options.into, selectedNames(outputs, this.outputs));
    const bound = Array.from(into, ([name, { dtype, shape }]) => ({ name, dtype, shape }));
    const state = this.#idOf(options.state);
    const running = stoppable(
      (stop) => this.#call("run", { feeds, outputs, bound, state, stop }),
      signal,
    );
    // Only the worker knows whether a state has advanced, so then it has the last word.
    const results = await (state === undefined ? abortable(running, signal) : running);
    const entries = Object.entries(results).map(([name, result]) => {
      const tensor = into.get(name);
      return [name, tensor ? copyInto(tensor, result as Tensor) : revive(result)];
    });
    return Object.fromEntries(entries) as Record<string, Output>;
  }

  async profile(
    feeds: Feeds,
    options: Pick<RunOptions<WorkerState>, "state"> = {},
  ): Promise<NodeProfile[]> {
    refuseUnknownOptions(options, ["state"]);
    return this.#call("profile", feeds, this.#idOf(options.state));
  }

  async createState(options: StateOptions = {}): Promise<WorkerState> {
    return WorkerState.of(this.#call, await this.#call("createState", options));
  }

  placement(): Promise<Placement[]> {
    return this.#call("placement");
  }

  memory(): Promise<{ cpu: MemoryStats }> {
    return this.#call("memory");
  }

  estimate(shapes: Shapes = {}): Promise<MemoryEstimate> {
    return this.#call("estimate", shapes);
  }

  trim(): Promise<void> {
    return this.#call("trim");
  }

  async #whileBusy<Result>(call: () => Promise<Result>): Promise<Result> {
    this.requireOpen();
    busy.set(call, this);
    try {
      return await call();
    } finally {
      busy.delete(call);
    }
  }

  #idOf(state: WorkerState | undefined): number | undefined {
    return state === undefined ? undefined : WorkerState.idOf(state, this.#call);
  }
}
