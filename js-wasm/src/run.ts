// One run: from its feeds to its outputs. It is over before anything else on this thread goes on.
import { describe } from "./checks.js";
import type { Engine } from "./engine.js";
import { ArgumentError, InputError } from "./errors.js";
import type * as native from "./generated/native.js";
import { entriesOf } from "./options.js";
import type { Scope } from "./ownership.js";
import { list } from "./ports.js";
import { State } from "./state.js";
import type { Tensor, Value } from "./tensor.js";
import { Converter, asTensor, readElements } from "./values.js";

export type Feeds = Readonly<Record<string, Value>>;

export interface RunOptions<OfState = State> {
  /** Only these outputs are computed, and they come in this order. */
  outputs?: readonly string[] | undefined;
  /** Tensors that outputs are written into, in place of fresh ones. */
  into?: Readonly<Record<string, Tensor>> | undefined;
  /** Read and advanced by the run. A session with the option `state` needs one. */
  state?: OfState | undefined;
  /** Stops the run between two nodes. It then rejects with a `CancelledError`. */
  signal?: AbortSignal | undefined;
}

export const RUN_OPTIONS = ["outputs", "into", "state", "signal"];

/** What one node did in a run. */
export interface NodeProfile extends Omit<native.ProfileInfo, "calls" | "start" | "nanoseconds"> {
  readonly calls: number;
  readonly milliseconds: number;
}

/** What a run needs of its session. */
export interface Runnable {
  readonly engine: Engine;
  readonly session: native.Session;
  readonly model: native.Model;
  readonly inputs: readonly native.PortInfo[];
  readonly outputs: readonly native.PortInfo[];
  /** The outputs that no state keeps. */
  readonly results: readonly native.PortInfo[];
}

/** The tensors of `into`, checked. */
export function boundOutputs(
  into: RunOptions["into"],
  computed: readonly string[],
): Map<string, Tensor> {
  const bound = new Map(entriesOf("into", into ?? {}));
  for (const [name, tensor] of bound) {
    if (!computed.includes(name)) {
      throw new InputError(`into: "${name}" is not among the outputs, ${computed.join(", ")}`);
    }
    if (asTensor(tensor).dtype === "string") {
      throw new InputError(`into: "${name}" holds strings, which cannot be written in place`);
    }
  }
  return bound;
}

export function selectedNames(
  outputs: RunOptions["outputs"],
  all: readonly { name: string }[],
): string[] {
  if (outputs !== undefined && !Array.isArray(outputs)) {
    throw new ArgumentError(`outputs: expected an array of names, got ${describe(outputs)}`);
  }
  return Array.from<string>(outputs ?? all.map(({ name }) => name));
}

/** It ends with its scope. */
export class Run {
  readonly handle: native.Run;
  private readonly engine: Engine;
  private readonly converter: Converter;

  constructor(
    private readonly runnable: Runnable,
    scope: Scope,
  ) {
    const { engine, session } = runnable;
    this.engine = engine;
    this.handle = scope.keep(engine.runCreate(session), (run) => engine.runRelease(run));
    this.converter = new Converter(engine, scope);
  }

  bind(feeds: Feeds, state: unknown): void {
    if (state instanceof State) {
      this.engine.runBindState(this.handle, state.handle);
    } else if (state !== undefined) {
      throw new ArgumentError(`state: expected one of this session's, got ${describe(state)}`);
    }
    for (const [name, value] of entriesOf("feeds", feeds)) {
      const index = this.indexOfInput(name);
      this.engine.runBindInputValue(this.handle, index, this.convert(name, value, index));
    }
  }

  /** Executes, and gives the outputs that the options select. */
  execute(options: RunOptions, shouldStop?: () => boolean): Record<string, Value> {
    const { engine, handle, runnable } = this;
    const names = selectedNames(options.outputs, runnable.results);
    const bound = boundOutputs(options.into, names);
    if (options.outputs) {
      this.select(names);
    }
    for (const [name, { dtype, shape }] of bound) {
      engine.runBindOutput(
        handle,
        this.indexOfOutput(name),
        this.converter.blankTensor(dtype, shape),
      );
    }
    if (shouldStop) {
      engine.runExecuteWatched(handle, shouldStop);
    } else {
      engine.runExecute(handle);
    }
    return Object.fromEntries(names.map((name) => [name, this.output(name, bound.get(name))]));
  }

  profile(): NodeProfile[] {
    const { engine, handle } = this;
    engine.runSetProfiling(handle, true);
    engine.runExecute(handle);
    return list(engine.runGetProfileCount(handle), (index) => {
      const info = engine.runGetProfile(handle, index);
      const { node, op, device, kernel, operations, bytes } = info;
      const milliseconds = Number(info.nanoseconds) / 1e6;
      return {
        node,
        op,
        device,
        kernel,
        calls: Number(info.calls),
        milliseconds,
        operations,
        bytes,
      };
    });
  }

  private select(names: readonly string[]): void {
    for (const { name } of this.runnable.results) {
      this.engine.runSelectOutput(this.handle, this.indexOfOutput(name), false);
    }
    for (const name of names) {
      this.engine.runSelectOutput(this.handle, this.indexOfOutput(name), true);
    }
  }

  /** The engine is asked only for its error, which lists the names. */
  private indexOfInput(name: string): number {
    const index = this.runnable.inputs.findIndex((port) => port.name === name);
    return index >= 0 ? index : this.engine.modelFindInput(this.runnable.model, name);
  }

  private indexOfOutput(name: string): number {
    const index = this.runnable.outputs.findIndex((port) => port.name === name);
    return index >= 0 ? index : this.engine.modelFindOutput(this.runnable.model, name);
  }

  private convert(name: string, value: Value, index: number): native.Value {
    try {
      return this.converter.toValue(value, this.runnable.inputs[index] as native.PortInfo);
    } catch (error) {
      const isMisfit = error instanceof InputError || error instanceof ArgumentError;
      throw isMisfit ? new InputError(`input "${name}": ${error.message}`) : error;
    }
  }

  private output(name: string, bound: Tensor | undefined): Value {
    const index = this.indexOfOutput(name);
    if (!bound) {
      return this.converter.fromValue(this.engine.runGetOutputValue(this.handle, index));
    }
    return readElements(
      this.converter.elementsOf(this.engine.runGetOutput(this.handle, index)),
      bound,
    );
  }
}
