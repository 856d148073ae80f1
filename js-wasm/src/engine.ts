// The one instance of the module in this realm: its failures, and its calls back to JavaScript.
import type { HostExports } from "./bridge.js";
import * as errors from "./errors.js";
import { createMemory, loadModule } from "./module.js";
import * as native from "./generated/native.js";
import { Threads } from "./threads.js";

const { Status } = native;
const LONGEST_MESSAGE = 1000;

const ERRORS = new Map<number, typeof errors.FerruleError>([
  [Status.invalid_argument, errors.ArgumentError],
  [Status.invalid_model, errors.ModelError],
  [Status.unsupported, errors.UnsupportedError],
  [Status.invalid_input, errors.InputError],
  [Status.out_of_memory, errors.OutOfMemoryError],
  [Status.device_failed, errors.DeviceError],
  [Status.cancelled, errors.CancelledError],
  [Status.file_failed, errors.FileError],
  [Status.operator_failed, errors.OperatorError],
]);

/** Fills `buffer` from `offset` of a file of external data. */
export type DataReader = (location: string, offset: number, buffer: Uint8Array) => void;
export type OperatorStep = (call: native.OpCall) => void;

export interface OperatorSteps {
  shape: OperatorStep;
  /** Gives what runs one node. */
  create: (call: native.OpCall) => OperatorStep;
}

export class Engine extends native.Native {
  readonly threads: Threads;
  /** What the callbacks of native objects stand for, by their contexts. */
  private readonly contexts = new Map<number, unknown>();
  private lastContext = 0;
  /** What a callback threw during the current call. */
  private cause: unknown;

  private constructor(
    module: WebAssembly.Module,
    memory: WebAssembly.Memory,
    exports: native.Exports & HostExports,
  ) {
    super(exports, memory);
    this.threads = new Threads(module, memory, exports);
  }

  static async start(): Promise<Engine> {
    const module = await loadModule();
    const memory = createMemory();
    const host = Engine.imports(() => engine);
    const instance = await WebAssembly.instantiate(module, { env: { memory }, host });
    const exports = instance.exports as unknown as native.Exports & HostExports;
    const engine: Engine = new Engine(module, memory, exports);
    return engine;
  }

  /** What the module imports. Addresses arrive as signed numbers. */
  private static imports(engine: () => Engine): WebAssembly.ModuleImports {
    const find = (context: number) => engine().contexts.get(context);
    const step = (body: () => void) => engine().attempt(Status.operator_failed, body);
    return {
      now: () => performance.now(),
      release: (context: number) => engine().contexts.delete(context),
      watch: (context: number) => (find(context) as () => boolean)(),
      read: (context: number, location: number, offset: bigint, buffer: number, size: bigint) =>
        engine().attempt(Status.file_failed, () => {
          const target = engine().bytesAt(buffer >>> 0, Number(size));
          (find(context) as DataReader)(engine().textAt(location >>> 0), Number(offset), target);
        }),
      shape: (context: number, call: native.OpCall) =>
        step(() => (find(context) as OperatorSteps).shape(call)),
      create: (context: number, call: native.OpCall, outState: number) =>
        step(() => {
          const run = (find(context) as OperatorSteps).create(call);
          engine().writePointer(outState >>> 0, engine().newContext(run));
        }),
      run: (state: number, call: native.OpCall) => step(() => (find(state) as OperatorStep)(call)),
    };
  }

  optionsSetDataReader(options: native.Options, reader: DataReader): void {
    this.handOver(reader, (context) => this.exports.options_set_data_reader(options, context));
  }

  registryAddOperator(
    registry: native.Registry,
    operator: { domain: string; name: string; dynamic: boolean },
    steps: OperatorSteps,
  ): void {
    this.inFrame(() => {
      const [domain, name] = [this.passString(operator.domain), this.passString(operator.name)];
      this.handOver(steps, (context) =>
        this.exports.registry_add_operator(registry, domain, name, +operator.dynamic, context),
      );
    });
  }

  /** Executes a run, and asks between its nodes whether to stop. */
  runExecuteWatched(run: native.Run, shouldStop: () => boolean): void {
    const context = this.newContext(shouldStop);
    try {
      this.check(this.exports.run_set_watch(run, context));
      this.runExecute(run);
    } finally {
      this.contexts.delete(context);
    }
  }

  protected check(status: number): void {
    if (status === Status.ok) {
      return;
    }
    const { cause } = this;
    this.cause = undefined;
    const Failure = ERRORS.get(status) ?? errors.FerruleError;
    const error = new Failure(this.errorGetMessage(), cause === undefined ? {} : { cause });
    if (error instanceof errors.OutOfMemoryError) {
      const shortage = cause instanceof errors.OutOfMemoryError ? cause : this.errorGetShortage();
      const { requested, purpose, limit, needed } = shortage;
      Object.assign(error, { requested, purpose, limit: limit === 0 ? null : limit, needed });
    }
    throw error;
  }

  private newContext(value: unknown): number {
    do {
      this.lastContext = (this.lastContext % 2 ** 30) + 1;
    } while (this.contexts.has(this.lastContext));
    this.contexts.set(this.lastContext, value);
    return this.lastContext;
  }

  /** If `give` succeeds, the engine releases the context once it is done with it. */
  private handOver(value: unknown, give: (context: number) => number): void {
    const context = this.newContext(value);
    const status = give(context);
    if (status !== Status.ok) {
      this.contexts.delete(context);
    }
    this.check(status);
  }

  /** Runs a callback. An exception must not unwind the engine, so it becomes a status. */
  private attempt(failure: number, body: () => void): number {
    try {
      body();
      return Status.ok;
    } catch (error) {
      this.cause = error;
      const kept = [Status.out_of_memory, Status.invalid_input];
      const status = kept.find((each) => error instanceof (ERRORS.get(each) ?? Error)) ?? failure;
      const message = errors.messageOf(error).slice(0, LONGEST_MESSAGE).replaceAll("\0", "?");
      return this.inFrame(() => this.exports.fer_error_raise(status, this.passString(message)));
    }
  }
}

let started: Promise<Engine> | undefined;

/** After a failure, the next call tries again. */
export function loadEngine(): Promise<Engine> {
  started ??= Engine.start().catch((error: unknown) => {
    started = undefined;
    throw error;
  });
  return started;
}
