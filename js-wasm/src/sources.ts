// Reads bytes from wherever the application has them.
import { describe } from "./checks.js";
import { ArgumentError, FileError, messageOf, throwIfAborted } from "./errors.js";
import { node } from "./host.js";

/** Bytes, or where to find them. Text is a URL; in Node, one without a scheme is a path. */
export type Source = ArrayBufferLike | ArrayBufferView | Blob | Response | URL | string;

export interface Progress {
  /** The model's file, or one with its external data. */
  readonly url: string;
  readonly loaded: number;
  /** Null while the size is unknown. */
  readonly total: number | null;
}

export interface ReadOptions {
  /** Stops the loading, which then rejects with a `CancelledError`. */
  signal?: AbortSignal | undefined;
  /** Called as bytes arrive. In the last call for a file, `loaded` equals `total`. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

export function isAddress(source: unknown): source is URL | string {
  return typeof source === "string" || source instanceof URL;
}

export function urlOf(address: URL | string): URL {
  if (node && typeof address === "string" && !/^([a-z]+:\/\/|data:|blob:)/i.test(address)) {
    return node.require("node:url").pathToFileURL(address);
  }
  const base = node
    ? undefined
    : typeof document === "undefined"
      ? location.href
      : document.baseURI;
  try {
    return new URL(address, base);
  } catch (cause) {
    throw new ArgumentError(`"${address.toString()}" is not a valid URL`, { cause });
  }
}

/** The path of a file that Node can read, or else undefined. */
export function pathOf(url: URL): string | undefined {
  return url.protocol === "file:" ? node?.require("node:url").fileURLToPath(url) : undefined;
}

/** The bytes in a buffer or a view of one, without a copy. */
export function viewOf(source: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  const isBuffer = describe(source).endsWith("ArrayBuffer");
  return isBuffer ? new Uint8Array(source as ArrayBuffer) : undefined;
}

export function join(chunks: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

async function readResponse(response: Response, options: ReadOptions): Promise<Uint8Array> {
  const { url, headers } = response;
  if (!response.ok) {
    throw new Error(`the server answered ${response.status} ${response.statusText}`);
  }
  // A compressed body has the length of what was sent, not of what it stands for.
  const length = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
  const chunks: Uint8Array[] = [];
  let loaded = 0;
  const write = (chunk: Uint8Array) => {
    chunks.push(chunk);
    loaded += chunk.length;
    options.onProgress?.({ url, loaded, total: loaded <= length ? length : null });
  };
  await response.body?.pipeTo(new WritableStream({ write }), { signal: options.signal });
  if (loaded !== length) {
    options.onProgress?.({ url, loaded, total: loaded });
  }
  return join(chunks);
}

async function readUrl(url: URL, options: ReadOptions): Promise<Uint8Array> {
  const { signal } = options;
  const path = pathOf(url);
  if (!node || path === undefined) {
    return readResponse(await fetch(url, { signal: signal ?? null }), options);
  }
  const bytes = await node.require("node:fs/promises").readFile(path, { signal });
  options.onProgress?.({ url: url.href, loaded: bytes.length, total: bytes.length });
  return bytes;
}

/** Gives a failure to read the name of the file. */
export async function whileReading<Result>(
  name: string,
  reading: Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  try {
    return await reading;
  } catch (cause) {
    throwIfAborted(signal);
    throw new FileError(`cannot read "${name.slice(0, 300)}": ${messageOf(cause)}`, { cause });
  }
}

export async function readSource(source: Source, options: ReadOptions = {}): Promise<Uint8Array> {
  throwIfAborted(options.signal);
  if (isAddress(source)) {
    const url = urlOf(source);
    return whileReading(pathOf(url) ?? url.href, readUrl(url, options), options.signal);
  }
  const bytes = viewOf(source);
  if (bytes) {
    return bytes;
  }
  const response = source instanceof Blob ? new Response(source) : source;
  if (response instanceof Response) {
    return whileReading(
      response.url || describe(source),
      readResponse(response, options),
      options.signal,
    );
  }
  throw new ArgumentError(
    `expected bytes, a URL, a path, a Blob or a Response, got ${describe(source)}`,
  );
}
