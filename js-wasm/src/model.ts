import type { Allocator } from "./allocator.js";
import { nameOf, refuseUnknownOptions } from "./checks.js";
import { loadEngine, type DataReader, type Engine } from "./engine.js";
import { throwIfAborted, type Problem } from "./errors.js";
import { LOAD_OPTIONS, fileReader, type FileReader, type LoadOptions } from "./external-data.js";
import { readModel, type ModelBytes, type ModelSource } from "./model-source.js";
import * as native from "./generated/native.js";
import type { OpRegistry } from "./operators.js";
import { createOptions } from "./options.js";
import { Resource, Scope } from "./ownership.js";
import { list, portOf, type Port } from "./ports.js";

export interface ModelOptions extends LoadOptions {
  allocator?: Allocator | undefined;
}

/** Serves the engine from `files`, and lists the files that it asked for in vain. */
function readerOf(files: Map<string, Uint8Array>, missing: Set<string>): DataReader {
  return (location, offset, buffer) => {
    const file = files.get(location);
    if (!file) {
      missing.add(location);
    } else if (String.fromCharCode(...file.subarray(0, 24)) === "version https://git-lfs.") {
      throw new Error("this is a Git LFS pointer; fetch the file with `git lfs pull`");
    } else if (offset + buffer.length <= file.length) {
      buffer.set(file.subarray(offset, offset + buffer.length));
    } else {
      throw new Error(
        `${buffer.length} bytes from offset ${offset} do not lie within the file's ` +
          `${file.length}; it is cut short, or another model's`,
      );
    }
  };
}

/**
 * The engine cannot wait for a download. So a first reading only finds the files of external data,
 * and its outcome is dropped.
 */
export async function loadModel(
  engine: Engine,
  options: native.Options,
  bytes: ModelBytes,
  readFile: FileReader,
): Promise<native.Model> {
  if ("param" in bytes) {
    return engine.modelLoadNcnn(bytes.param, bytes.bin, options);
  }
  const files = new Map<string, Uint8Array>();
  const missing = new Set<string>();
  engine.optionsSetDataReader(options, readerOf(files, missing));
  for (;;) {
    try {
      const model = engine.modelLoadBytes(bytes, options);
      if (missing.size === 0) {
        return model;
      }
      engine.modelRelease(model);
    } catch (error) {
      if (missing.size === 0) {
        throw error;
      }
    }
    for (const location of missing) {
      files.set(location, await readFile(location));
    }
    missing.clear();
  }
}

export function findProblems(
  engine: Engine,
  model: native.Model,
  options: native.Options,
): Problem[] {
  return Scope.run((scope) => {
    const report = scope.keep(engine.modelCheck(model, options), (each) =>
      engine.reportRelease(each),
    );
    return list(engine.reportGetProblemCount(report), (index) => {
      const problem = engine.reportGetProblem(report, index);
      return { ...problem, kind: nameOf(native.ProblemKind, problem.kind) };
    });
  });
}

/** A model as read, even one that cannot run. Its sessions share its weights. */
export class Model extends Resource {
  readonly inputs: readonly Port[];
  /** The inputs that have an initializer, and so need not be fed. */
  readonly overridableInputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Versions by domain. ONNX's own is "". */
  readonly opsets: Readonly<Record<string, number>>;
  readonly metadata: Readonly<Record<string, string>>;
  readonly producer: string;
  readonly #engine: Engine;
  readonly #handle: native.Model;

  private constructor(engine: Engine, model: native.Model) {
    super("model", () => engine.modelRelease(model));
    this.#engine = engine;
    this.#handle = model;
    const info = engine.modelGetInfo(model);
    const inputs = list(info.inputCount, (index) => engine.modelGetInput(model, index));
    const opsets = list(info.opsetCount, (index) => engine.modelGetOpset(model, index));
    const properties = list(info.propertyCount, (index) => engine.modelGetProperty(model, index));
    this.inputs = inputs.filter((input) => !input.hasDefault).map(portOf);
    this.overridableInputs = inputs.filter((input) => input.hasDefault).map(portOf);
    this.outputs = list(info.outputCount, (index) => portOf(engine.modelGetOutput(model, index)));
    this.opsets = Object.fromEntries(opsets.map(({ domain, version }) => [domain, version]));
    this.metadata = Object.fromEntries(properties.map(({ key, value }) => [key, value]));
    this.producer = info.producer;
  }

  static async create(source: ModelSource, options: ModelOptions = {}): Promise<Model> {
    refuseUnknownOptions(options, [...LOAD_OPTIONS, "allocator"]);
    const [engine, bytes] = await Promise.all([loadEngine(), readModel(source, options)]);
    throwIfAborted(options.signal);
    return Scope.runAsync(async (scope) => {
      const allocators = options.allocator ? [options.allocator] : [];
      const settings = createOptions(engine, scope, { allocators });
      return new Model(
        engine,
        await loadModel(engine, settings, bytes, fileReader(source, options)),
      );
    });
  }

  /** @internal */
  get handle(): native.Model {
    this.requireOpen();
    return this.#handle;
  }

  /** All that stops it from running, grouped by cause. */
  problems(ops?: OpRegistry): Problem[] {
    const engine = this.#engine;
    return Scope.run((scope) =>
      findProblems(engine, this.handle, createOptions(engine, scope, { ops })),
    );
  }
}
