// The script of one of the engine's threads. Once it has answered, it never leaves WebAssembly.
import type { HostExports } from "./bridge.js";
import { parentPort } from "./host.js";

export interface ThreadStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  worker: number;
}

const port = parentPort();

/** Only the clock is imported for real: the application's callbacks run on its own thread. */
function importsOf({ module, memory }: ThreadStart): WebAssembly.Imports {
  const host: WebAssembly.ModuleImports = {};
  for (const { name } of WebAssembly.Module.imports(module)) {
    host[name] = () => {
      throw new Error(`a thread called "${name}"`);
    };
  }
  return { env: { memory }, host: { ...host, now: () => performance.now() } };
}

async function prepare(start: ThreadStart): Promise<HostExports> {
  const instance = await WebAssembly.instantiate(start.module, importsOf(start));
  const exports = instance.exports as unknown as HostExports;
  exports.__stack_pointer.value = start.worker;
  exports.worker_prepare(start.worker);
  return exports;
}

// The answer is why it failed, or null.
port.listen((start: ThreadStart) => {
  prepare(start).then(
    (exports) => {
      port.post(null);
      exports.worker_serve(start.worker);
    },
    (error: unknown) => port.post(String(error)),
  );
});
