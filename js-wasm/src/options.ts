// Turns a session's options into native ones.
import { Allocator } from "./allocator.js";
import { checkedShape, codeOf, describe, isObject, parseLimit, type Size } from "./checks.js";
import { openDevice, type Device } from "./devices.js";
import type { Engine } from "./engine.js";
import { ArgumentError } from "./errors.js";
import * as native from "./generated/native.js";
import { createRegistry, type OpRegistry } from "./operators.js";
import type { Scope } from "./ownership.js";

export type Precision = keyof typeof native.PrecisionMode;

/** A shape for each of some inputs. */
export type Shapes = Readonly<Record<string, readonly number[]>>;

/** What can be sent to a worker. */
export interface PlainOptions {
  /** "cpu", the default, or "auto". */
  device?: Device | string | undefined;
  /** Devices by pattern, such as "/encoder/*" or "op:Softmax". The first match wins. */
  deviceMap?: Readonly<Record<string, Device | string>> | "auto" | undefined;
  /** False refuses to move a node to another device. */
  fallback?: boolean | undefined;
  precision?: Precision | undefined;
  /** By default, the host's processors, up to 8. */
  threads?: number | undefined;
  memoryLimit?: Size | null | undefined;
  /** The largest shape of each dynamic input. The memory for it is reserved at once. */
  bounds?: Shapes | undefined;
  /**
   * For each output that feeds the next run, the input that it feeds. An asterisk stands for the
   * same text in both names. Each run then takes a state from `createState()`.
   */
  state?: Readonly<Record<string, string>> | undefined;
  /** False runs the graph without rewrites. */
  optimize?: boolean | undefined;
}

export interface EngineOptions extends PlainOptions {
  /** At most one a device, in place of `memoryLimit`. Sessions may share them. */
  allocators?: readonly Allocator[] | undefined;
  ops?: OpRegistry | undefined;
}

export const PLAIN_OPTIONS = [
  "device",
  "deviceMap",
  "fallback",
  "precision",
  "threads",
  "memoryLimit",
  "bounds",
  "state",
  "optimize",
] as const satisfies (keyof PlainOptions)[];

export function entriesOf<Item>(
  what: string,
  record: Readonly<Record<string, Item>>,
): [string, Item][] {
  if (!isObject(record) || Symbol.iterator in record) {
    throw new ArgumentError(
      `${what}: expected an object with names as keys, got ${describe(record)}`,
    );
  }
  return Object.entries(record);
}

export function createShapes(engine: Engine, scope: Scope, given: Shapes): native.Shapes {
  const shapes = scope.keep(engine.shapesCreate(), (each) => engine.shapesRelease(each));
  for (const [name, shape] of entriesOf("shapes", given)) {
    engine.shapesSet(shapes, name, checkedShape(`the shape of "${name}"`, shape));
  }
  return shapes;
}

function setDevices(
  engine: Engine,
  scope: Scope,
  options: native.Options,
  given: PlainOptions,
): void {
  const { device = "cpu", deviceMap = {} } = given;
  engine.optionsSetDevice(options, openDevice(engine, scope, device));
  for (const [pattern, target] of deviceMap === "auto" ? [] : entriesOf("deviceMap", deviceMap)) {
    engine.optionsAddDeviceRule(options, pattern, openDevice(engine, scope, target));
  }
  engine.optionsSetFallback(options, given.fallback ?? true);
}

function setMemory(engine: Engine, options: native.Options, given: EngineOptions): void {
  for (const allocator of [given.allocators ?? []].flat()) {
    if (!(allocator instanceof Allocator)) {
      throw new ArgumentError(`allocators: expected an Allocator, got ${describe(allocator)}`);
    }
    engine.optionsAddAllocator(options, allocator.handle);
  }
  const limit = parseLimit("memoryLimit", given.memoryLimit);
  if (limit > 0) {
    engine.optionsSetMemoryLimit(options, limit);
  }
}

/** Sets all but the threads, which must be leased first. */
export function createOptions(engine: Engine, scope: Scope, given: EngineOptions): native.Options {
  const options = scope.keep(engine.optionsCreate(), (each) => engine.optionsRelease(each));
  setDevices(engine, scope, options, given);
  setMemory(engine, options, given);
  engine.optionsSetPrecision(
    options,
    codeOf("precision", native.PrecisionMode, given.precision ?? "fp32"),
  );
  engine.optionsSetOptimize(options, given.optimize ?? true);
  if (given.bounds !== undefined) {
    engine.optionsSetBounds(options, createShapes(engine, scope, given.bounds));
  }
  for (const [output, input] of entriesOf("state", given.state ?? {})) {
    engine.optionsAddState(options, output, input);
  }
  if (given.ops !== undefined) {
    engine.optionsSetRegistry(options, createRegistry(engine, scope, given.ops));
  }
  return options;
}
