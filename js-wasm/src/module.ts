// Chooses, compiles and instantiates the WebAssembly module.
import { refuseUnknownOptions } from "./checks.js";
import { ArgumentError, DeviceError, OutOfMemoryError, messageOf } from "./errors.js";
import { obstacleToThreads } from "./host.js";
import { readSource, type Source } from "./sources.js";

// In pages of 64 KiB, as in CMakeLists.txt. A phone may refuse to reserve the most.
const INITIAL_PAGES = 64;
const MOST_PAGES = 65536;
const FEWEST_PAGES = 2048;

/** A module whose one function is an f32x4.relaxed_madd. */
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 13, 1, 11, 0, 32, 0, 32,
  0, 32, 0, 253, 133, 2, 11,
];

export interface Capabilities {
  /** Whether the host has relaxed SIMD, and so runs ferrule-relaxed.wasm. */
  readonly relaxedSimd: boolean;
  /** Whether a session may use more than one thread. */
  readonly threads: boolean;
  /** Why it may not, or null. */
  readonly threadsReason: string | null;
}

export interface Configuration {
  /** In place of the file that comes with the package. */
  wasm?: Source | WebAssembly.Module | undefined;
}

let configuration: Configuration = {};
let compiled: Promise<WebAssembly.Module> | undefined;

/** Tells what this host allows, without loading anything. */
export function capabilities(): Capabilities {
  const threadsReason = obstacleToThreads();
  const relaxedSimd = WebAssembly.validate(new Uint8Array(RELAXED_PROBE));
  return { relaxedSimd, threads: threadsReason === null, threadsReason };
}

/** Says where the module comes from. Call it before anything else. */
export function configure(settings: Configuration): void {
  refuseUnknownOptions(settings, ["wasm"]);
  if (compiled) {
    throw new ArgumentError("configure() must come before the first session, model or allocator");
  }
  configuration = { ...settings };
}

function packagedFile(): URL {
  return capabilities().relaxedSimd
    ? new URL("./ferrule-relaxed.wasm", import.meta.url)
    : new URL("./ferrule.wasm", import.meta.url);
}

async function compileSource(source: Source): Promise<WebAssembly.Module> {
  const bytes = await readSource(source);
  try {
    return await WebAssembly.compile(bytes as BufferSource);
  } catch (cause) {
    throw new DeviceError(
      "cannot compile the WebAssembly module, which needs SIMD, and 'wasm-unsafe-eval' in a " +
        `content security policy: ${messageOf(cause)}`,
      { cause },
    );
  }
}

async function compile(): Promise<WebAssembly.Module> {
  const wasm = configuration.wasm ?? packagedFile();
  const module = wasm instanceof WebAssembly.Module ? wasm : await compileSource(wasm);
  if (!WebAssembly.Module.exports(module).some(({ name }) => name === "fer_get_version")) {
    throw new ArgumentError("wasm: this module is not Ferrule's");
  }
  return module;
}

/** After a failure, the next call tries again. */
export function loadModule(): Promise<WebAssembly.Module> {
  compiled ??= compile().catch((error: unknown) => {
    compiled = undefined;
    throw error;
  });
  return compiled;
}

export function createMemory(maximum = MOST_PAGES): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared: true });
  } catch (cause) {
    if (maximum > FEWEST_PAGES) {
      return createMemory(maximum / 2);
    }
    throw new OutOfMemoryError(`cannot create the module's memory: ${messageOf(cause)}`, { cause });
  }
}
