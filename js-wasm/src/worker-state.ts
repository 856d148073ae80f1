import { describe } from "./checks.js";
import { ArgumentError } from "./errors.js";
import { Resource } from "./ownership.js";
import type { StateFacts, WorkerMethods } from "./session-worker.js";
import type { Tensor } from "./tensor.js";
import { asTensor } from "./values.js";

/** @internal Calls a method of one session's worker. */
export type Caller = <Name extends keyof WorkerMethods>(
  method: Name,
  ...parameters: Parameters<WorkerMethods[Name]>
) => Promise<Awaited<ReturnType<WorkerMethods[Name]>>>;

/** A `State` that lives in a session's worker, and ends with it. Every method gives a promise. */
export class WorkerState extends Resource {
  /** The inputs that it feeds. */
  readonly names: readonly string[];
  readonly #call: Caller;
  readonly #id: number;

  private constructor(call: Caller, { id, names }: StateFacts) {
    // The call fails only if the worker has ended, and has taken the state with it.
    super("state", () => void call("disposeState", id).catch(() => undefined));
    this.#call = call;
    this.#id = id;
    this.names = names;
  }

  /** @internal */
  static of(call: Caller, facts: StateFacts): WorkerState {
    return new WorkerState(call, facts);
  }

  /** @internal What the worker behind `call` knows a state by. */
  static idOf(state: unknown, call: Caller): number {
    if (!(state instanceof WorkerState) || state.#call !== call) {
      throw new ArgumentError(`state: expected one of this session's, got ${describe(state)}`);
    }
    return state.#openId;
  }

  get #openId(): number {
    this.requireOpen();
    return this.#id;
  }

  async length(): Promise<number> {
    return this.#call("stateLength", this.#openId);
  }

  async get(name: string): Promise<Tensor> {
    return asTensor(await this.#call("getInState", this.#openId, name));
  }

  async set(name: string, value: Tensor): Promise<void> {
    return this.#call("setInState", this.#openId, name, value);
  }

  async truncate(length: number): Promise<void> {
    return this.#call("truncateState", this.#openId, length);
  }

  async reset(): Promise<void> {
    return this.#call("resetState", this.#openId);
  }

  async copy(): Promise<WorkerState> {
    return new WorkerState(this.#call, await this.#call("copyState", this.#openId));
  }
}
