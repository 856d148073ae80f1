import { refuseUnknownOptions, wholeNumber } from "./checks.js";
import type { Engine } from "./engine.js";
import type * as native from "./generated/native.js";
import { Resource, Scope } from "./ownership.js";
import type { Tensor } from "./tensor.js";
import { Converter, readElements } from "./values.js";

export interface StateOptions {
  /** Each size that the model leaves open, but for a cache's length; by default 1. */
  batch?: number | undefined;
  /** The positions that the caches have room for at once. They move when they outgrow it. */
  capacity?: number | undefined;
}

/** What one stream carries from run to run. A run that fails leaves it as it was. */
export class State extends Resource {
  /** The inputs that it feeds. */
  readonly names: readonly string[];
  readonly #engine: Engine;
  readonly #handle: native.State;

  private constructor(engine: Engine, handle: native.State, names: readonly string[]) {
    super("state", () => engine.stateRelease(handle));
    this.#engine = engine;
    this.#handle = handle;
    this.names = names;
  }

  /** @internal */
  static of(
    engine: Engine,
    session: native.Session,
    names: readonly string[],
    options: StateOptions,
  ): State {
    refuseUnknownOptions(options, ["batch", "capacity"]);
    const batch = BigInt(wholeNumber("batch", options.batch ?? 1, 1));
    const capacity = BigInt(wholeNumber("capacity", options.capacity ?? 0));
    return new State(engine, engine.stateCreate(session, batch, capacity), names);
  }

  /** @internal */
  get handle(): native.State {
    this.requireOpen();
    return this.#handle;
  }

  /** The positions in its caches, such as the tokens so far; 0 if nothing in it grows. */
  length(): number {
    return Number(this.#engine.stateGetLength(this.handle));
  }

  /** A copy of the value that will feed an input. */
  get(name: string): Tensor {
    return Scope.run((scope) => {
      const tensor = this.#engine.stateGetValue(this.handle, name);
      return readElements(new Converter(this.#engine, scope).elementsOf(tensor));
    });
  }

  set(name: string, value: Tensor): void {
    Scope.run((scope) => {
      const tensor = new Converter(this.#engine, scope).toTensor(value);
      this.#engine.stateSetValue(this.handle, name, tensor);
    });
  }

  /** Keeps the first `length` positions of its caches. */
  truncate(length: number): void {
    this.#engine.stateTruncate(this.handle, BigInt(wholeNumber("length", length)));
  }

  /** Makes it as it was when created. It keeps its memory. */
  reset(): void {
    this.#engine.stateReset(this.handle);
  }

  /** A state with the same values, which then goes its own way. */
  copy(): State {
    return new State(this.#engine, this.#engine.stateCopy(this.handle), this.names);
  }
}
