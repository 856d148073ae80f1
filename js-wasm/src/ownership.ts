// Who releases a native handle, and when.
import { ArgumentError } from "./errors.js";

declare global {
  interface SymbolConstructor {
    readonly dispose: unique symbol;
  }
}

/** Where the host has no `using`, compilers that stand in for it look for this symbol. */
const dispose: symbol = Symbol.dispose ?? Symbol.for("Symbol.dispose");

const forgotten = new FinalizationRegistry<() => void>((release) => release());

/** Releases the handles of one piece of work, in the reverse of the order in which they came. */
export class Scope {
  private readonly releases: (() => void)[] = [];

  static run<Result>(body: (scope: Scope) => Result): Result {
    const scope = new Scope();
    try {
      return body(scope);
    } finally {
      scope.close();
    }
  }

  static async runAsync<Result>(body: (scope: Scope) => Promise<Result>): Promise<Result> {
    const scope = new Scope();
    try {
      return await body(scope);
    } finally {
      scope.close();
    }
  }

  keep<Handle>(handle: Handle, release: (handle: Handle) => void): Handle {
    this.releases.push(() => release(handle));
    return handle;
  }

  close(): void {
    for (const release of this.releases.splice(0).reverse()) {
      release();
    }
  }
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging
export interface Resource {
  [Symbol.dispose](): void;
}

/** Holds memory until it is disposed, or else until the garbage collector finds it. */
// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging
export abstract class Resource {
  #release: (() => void) | undefined;
  readonly #noun: string;

  /** `release` must not refer to the resource, which could then never be collected. */
  protected constructor(noun: string, release: () => void) {
    this.#noun = noun;
    this.#release = release;
    forgotten.register(this, release, this);
  }

  /** Frees it. A second call is harmless; any other use afterwards is an `ArgumentError`. */
  dispose(): void {
    const release = this.#release;
    this.#release = undefined;
    forgotten.unregister(this);
    release?.();
  }

  /** @internal */
  requireOpen(): void {
    if (!this.#release) {
      throw new ArgumentError(`the ${this.#noun} has been disposed`);
    }
  }

  static {
    Object.defineProperty(this.prototype, dispose, {
      value(this: Resource) {
        this.dispose();
      },
    });
  }
}
