// A session on the thread that made it. session.ts adds the way to create one.
import { readStats, type MemoryStats } from "./allocator.js";
import { refuseUnknownOptions } from "./checks.js";
import type { Engine } from "./engine.js";
import { ModelError, UnsupportedError, throwIfAborted } from "./errors.js";
import { findProblems } from "./model.js";
import type * as native from "./generated/native.js";
import { createOptions, createShapes, type EngineOptions, type Shapes } from "./options.js";
import { Resource, Scope } from "./ownership.js";
import { list, portOf, type Port } from "./ports.js";
import { RUN_OPTIONS, Run } from "./run.js";
import type { Feeds, NodeProfile, RunOptions, Runnable } from "./run.js";
import { State, type StateOptions } from "./state.js";
import type { Tensor, Value } from "./tensor.js";
import type { Lease } from "./threads.js";

export type Placement = native.PlacementInfo;
export type MemoryEstimate = Omit<native.EstimateInfo, "mapped">;

/** What never changes about a session. */
export interface SessionFacts {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** The threads that a run uses. */
  readonly threads: number;
  /** Why that is one although more were wanted, or null. */
  readonly threadsReason: string | null;
}

/** A native session, and the threads that it holds. */
export interface Opened {
  readonly engine: Engine;
  readonly session: native.Session;
  readonly lease: Lease;
}

/** Gives a new reference to a model, which it may load with these options. */
export type ModelMaker = (options: native.Options) => native.Model | Promise<native.Model>;

function createSession(
  engine: Engine,
  model: native.Model,
  options: native.Options,
): native.Session {
  try {
    return engine.sessionCreate(model, options);
  } catch (error) {
    if (error instanceof ModelError || error instanceof UnsupportedError) {
      error.problems = findProblems(engine, model, options);
    }
    throw error;
  }
}

export function openSession(
  engine: Engine,
  makeModel: ModelMaker,
  given: EngineOptions & { signal?: AbortSignal | undefined },
): Promise<Opened> {
  return Scope.runAsync(async (scope) => {
    const options = createOptions(engine, scope, given);
    const model = scope.keep(await makeModel(options), (each) => engine.modelRelease(each));
    const lease = await engine.threads.lease(given.threads);
    try {
      throwIfAborted(given.signal);
      engine.optionsSetThreads(options, lease.count);
      return { engine, session: createSession(engine, model, options), lease };
    } catch (error) {
      lease.end();
      throw error;
    }
  });
}

/** Runs `work` at once, and gives its outcome as a promise. */
function promised<Result>(work: () => Result): Promise<Result> {
  return new Promise((resolve) => resolve(work()));
}

export class LocalSession extends Resource implements SessionFacts {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly threads: number;
  readonly threadsReason: string | null;
  readonly #runnable: Runnable;
  readonly #stateNames: readonly string[];

  /** @internal */
  constructor({ engine, session, lease }: Opened) {
    const model = engine.sessionGetModel(session);
    super("session", () => {
      engine.sessionRelease(session);
      engine.modelRelease(model);
      lease.end();
    });
    const { inputCount, outputCount } = engine.modelGetInfo(model);
    const inputs = list(inputCount, (index) => engine.modelGetInput(model, index));
    const outputs = list(outputCount, (index) => engine.sessionGetOutput(session, index));
    const carries = list(engine.sessionGetCarryCount(session), (index) =>
      engine.sessionGetCarry(session, index),
    );
    const carried = inputs.filter((_, index) => carries.some(({ input }) => input === index));
    const results = outputs.filter((_, index) => !carries.some(({ output }) => output === index));
    this.#runnable = { engine, session, model, inputs, outputs, results };
    this.#stateNames = Object.freeze(carried.map(({ name }) => name));
    this.inputs = inputs
      .filter((input) => !input.hasDefault && !carried.includes(input))
      .map(portOf);
    this.outputs = results.map(portOf);
    this.threads = lease.count;
    this.threadsReason = lease.reason;
  }

  /** @internal */
  get runnable(): Runnable {
    this.requireOpen();
    return this.#runnable;
  }

  /**
   * Gives the outputs by name, in the model's order. The calling thread does the work.
   *
   * @typeParam Output `Value`, for a model that gives sequences, maps or optionals.
   */
  run<Output extends Value = Tensor>(
    feeds: Feeds,
    options: RunOptions = {},
  ): Promise<Record<string, Output>> {
    return promised(() => {
      refuseUnknownOptions(options, RUN_OPTIONS);
      const { signal } = options;
      throwIfAborted(signal);
      return this.runNow(feeds, options, signal && (() => signal.aborted)) as Record<
        string,
        Output
      >;
    });
  }

  /** @internal */
  runNow(feeds: Feeds, options: RunOptions, shouldStop?: () => boolean): Record<string, Value> {
    return this.#withRun(feeds, options.state, (run) => run.execute(options, shouldStop));
  }

  /** Runs once, and tells what each node did. */
  profile(feeds: Feeds, options: Pick<RunOptions, "state"> = {}): Promise<NodeProfile[]> {
    return promised(() => {
      refuseUnknownOptions(options, ["state"]);
      return this.#withRun(feeds, options.state, (run) => run.profile());
    });
  }

  /** A state whose caches are empty, and whose other values are zeros. */
  createState(options: StateOptions = {}): State {
    const { engine, session } = this.runnable;
    return State.of(engine, session, this.#stateNames, options);
  }

  /** Where and how each node runs. */
  placement(): Placement[] {
    const { engine, session } = this.runnable;
    const { nodeCount } = engine.sessionGetInfo(session);
    return list(nodeCount, (index) => engine.sessionGetPlacement(session, index));
  }

  /** The statistics of its allocators, by device. */
  memory(): { cpu: MemoryStats } {
    const { engine, session } = this.runnable;
    return Scope.run((scope) => {
      const allocator = engine.sessionGetAllocator(session, null);
      return {
        cpu: readStats(
          engine,
          scope.keep(allocator, () => engine.allocatorRelease(allocator)),
        ),
      };
    });
  }

  /** The bytes that a run would need. `shapes` names each input that has a dynamic dimension. */
  estimate(shapes: Shapes = {}): MemoryEstimate {
    const { engine, session } = this.runnable;
    return Scope.run((scope) =>
      engine.sessionEstimate(session, createShapes(engine, scope, shapes)),
    );
  }

  /** Gives back all that can be rebuilt. */
  trim(): void {
    const { engine, session } = this.runnable;
    engine.sessionTrim(session);
  }

  #withRun<Result>(feeds: Feeds, state: State | undefined, use: (run: Run) => Result): Result {
    return Scope.run((scope) => {
      const run = new Run(this.runnable, scope);
      run.bind(feeds, state);
      return use(run);
    });
  }
}
