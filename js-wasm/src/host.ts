// All that differs between Node and the web. Nothing imports Node's modules by name, so a bundler
// has nothing to resolve.
import type * as Threads from "node:worker_threads";

/** Undefined on the web, even where a bundler has made up a `process`. */
export const node: { require: typeof process.getBuiltinModule } | undefined =
  typeof process !== "undefined" && "getBuiltinModule" in process
    ? { require: process.getBuiltinModule.bind(process) }
    : undefined;

/** One end of the line between a worker and its parent. */
export interface Port {
  post(message: unknown, transfer?: ArrayBuffer[]): void;
  listen(receive: (message: never) => void): void;
}

export interface WorkerPort extends Port {
  onFailure(fail: (reason: string) => void): void;
  /** Sets whether the worker keeps Node's process alive. */
  hold(held: boolean): void;
  terminate(): void;
}

export function processorCount(): number {
  return node ? node.require("node:os").availableParallelism() : navigator.hardwareConcurrency || 1;
}

/** Why workers cannot share memory here, or null if they can. */
export function obstacleToThreads(): string | null {
  if (!node && !globalThis.crossOriginIsolated) {
    return (
      "the page is not cross-origin isolated, so workers cannot share memory; serve it with " +
      "Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp"
    );
  }
  return node || typeof Worker !== "undefined" ? null : "no worker can be started from here";
}

function nodePort(end: Threads.Worker | Threads.MessagePort): Port {
  return {
    post: (message, transfer) => end.postMessage(message, transfer),
    listen: (receive) => end.on("message", (message) => receive(message as never)),
  };
}

function webPort(end: Worker): Port {
  return {
    post: (message, transfer = []) => end.postMessage(message, transfer),
    listen: (receive) => end.addEventListener("message", (event) => receive(event.data as never)),
  };
}

/** Within a worker: the line to its parent. */
export function parentPort(): Port {
  const end = node?.require("node:worker_threads").parentPort;
  return end ? nodePort(end) : webPort(globalThis as unknown as Worker);
}

function startInNode({ Worker }: typeof Threads, file: string): WorkerPort {
  const here = import.meta.url;
  // The parent's own flags, such as --input-type, may not suit a worker.
  const worker = new Worker(new URL(file, here), { execArgv: [] });
  return {
    ...nodePort(worker),
    onFailure: (fail) => worker.on("error", (error) => fail(error.message)),
    hold: (held) => (held ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
}

/** A worker's script must be of the page's origin, but what that script imports need not be. */
function startAcrossOrigins(file: string): Worker {
  const here = import.meta.url;
  const code = `import ${JSON.stringify(new URL(file, here))};`;
  const script = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  const worker = new Worker(script, { type: "module" });
  URL.revokeObjectURL(script);
  return worker;
}

/**
 * Starts one of this package's files as a worker. `startOnWeb` must spell out the whole of
 * `new Worker(new URL(...))`, since that is how bundlers find the file.
 */
export function startWorker(file: string, startOnWeb: () => Worker): WorkerPort {
  if (node) {
    return startInNode(node.require("node:worker_threads"), file);
  }
  const isForeign = /^https?:/.test(import.meta.url) && !import.meta.url.startsWith(`${origin}/`);
  const worker = isForeign ? startAcrossOrigins(file) : startOnWeb();
  const notLoaded = "its script did not load; does the content security policy allow workers?";
  return {
    ...webPort(worker),
    onFailure: (fail) =>
      worker.addEventListener("error", (event) => fail(event.message || notLoaded)),
    hold: () => undefined,
    terminate: () => worker.terminate(),
  };
}
