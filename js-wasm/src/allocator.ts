import { parseLimit, refuseUnknownOptions, type Size } from "./checks.js";
import { openDevice, type Device } from "./devices.js";
import { loadEngine, type Engine } from "./engine.js";
import * as native from "./generated/native.js";
import { Resource, Scope } from "./ownership.js";

export type Purpose = keyof typeof native.MemoryPurpose;

/** Sizes are in bytes. */
export interface MemoryStats extends Omit<native.AllocatorStats, "limit" | "mapped"> {
  /** The most that `inUse` and `cached` may add up to, or null. */
  readonly limit: number | null;
  /** The parts of `inUse`. */
  readonly byPurpose: Readonly<Record<Purpose, number>>;
  /** The size of WebAssembly's memory, which all allocators share and which never shrinks. */
  readonly heap: number;
}

export function readStats(engine: Engine, allocator: native.Allocator): MemoryStats {
  const { inUse, cached, peak, limit, allocations } = engine.allocatorGetStats(allocator);
  const parts = Object.entries(native.MemoryPurpose).map(([name, code]) => [
    name,
    engine.allocatorGetUsage(allocator, code).inUse,
  ]);
  const byPurpose = Object.fromEntries(parts) as Record<Purpose, number>;
  const heap = engine.memory.buffer.byteLength;
  return { inUse, cached, peak, limit: limit || null, allocations, byPurpose, heap };
}

/** A pool of one device's memory, which sessions may share. */
export class Allocator extends Resource {
  readonly #engine: Engine;
  readonly #handle: native.Allocator;

  private constructor(engine: Engine, handle: native.Allocator) {
    super("allocator", () => engine.allocatorRelease(handle));
    this.#engine = engine;
    this.#handle = handle;
  }

  static async create(
    device: Device | string = "cpu",
    options: { limit?: Size | null | undefined } = {},
  ): Promise<Allocator> {
    refuseUnknownOptions(options, ["limit"]);
    const limit = parseLimit("limit", options.limit);
    const engine = await loadEngine();
    const create = (scope: Scope) =>
      engine.allocatorCreate(openDevice(engine, scope, device), limit);
    return new Allocator(engine, Scope.run(create));
  }

  /** @internal */
  get handle(): native.Allocator {
    this.requireOpen();
    return this.#handle;
  }

  /** Setting it evicts as needed. If too much stays in use, that throws and changes nothing. */
  get limit(): number | null {
    return this.stats().limit;
  }

  set limit(size: Size | null) {
    this.#engine.allocatorSetLimit(this.handle, parseLimit("limit", size));
  }

  stats(): MemoryStats {
    return readStats(this.#engine, this.handle);
  }

  /** Gives back all cached blocks, and all that its sessions can rebuild. */
  trim(): void {
    this.#engine.allocatorTrim(this.handle);
  }

  /** Lowers the peak to what is in use now. */
  resetPeak(): void {
    this.#engine.allocatorResetPeak(this.handle);
  }
}
