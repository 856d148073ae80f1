/** The nodes of one operator that cannot run for one cause. */
export interface Problem {
  readonly kind: "unknown_operator" | "unsupported" | "invalid";
  readonly op: string;
  readonly domain: string;
  readonly opset: number;
  readonly count: number;
  /** The name of the first such node, which `message` is about. */
  readonly node: string;
  readonly message: string;
  /** A known operator with a near spelling, or an empty string. */
  readonly suggestion: string;
}

/** The base of Ferrule's errors. After any of them, the session still works. */
export class FerruleError extends Error {
  override name = "FerruleError";
}

/** An option is wrong, or a call came at the wrong time, such as after `dispose()`. */
export class ArgumentError extends FerruleError {
  override name = "ArgumentError";
}

/** The model is damaged, or contradicts itself. */
export class ModelError extends FerruleError {
  override name = "ModelError";
  /** The nodes at fault, if the file itself could be read. */
  problems: readonly Problem[] = [];
}

/** A file could not be read or downloaded. */
export class FileError extends ModelError {
  override name = "FileError";
}

/** The model needs operators, types or settings that are not there. */
export class UnsupportedError extends FerruleError {
  override name = "UnsupportedError";
  /** Every problem, also those that the message had no room for. */
  problems: readonly Problem[] = [];
}

/** A name, type, shape or value does not fit the model. */
export class InputError extends FerruleError {
  override name = "InputError";
}

/** A limit or WebAssembly's address space refused memory. The figures are in bytes. */
export class OutOfMemoryError extends FerruleError {
  override name = "OutOfMemoryError";
  requested = 0;
  purpose = "";
  /** Null if it was not a limit that refused. */
  limit: number | null = null;
  /** The least limit known to be needed. */
  needed = 0;
}

/** A device is missing, or the host cannot run the module or a worker. */
export class DeviceError extends FerruleError {
  override name = "DeviceError";
}

/** A signal was aborted, and its reason is the `cause`; or the session was disposed meanwhile. */
export class CancelledError extends FerruleError {
  override name = "CancelledError";
}

/** A custom operator failed. What it threw is the `cause`. */
export class OperatorError extends FerruleError {
  override name = "OperatorError";
}

export const ERROR_CLASSES = {
  ArgumentError,
  ModelError,
  FileError,
  UnsupportedError,
  InputError,
  OutOfMemoryError,
  DeviceError,
  CancelledError,
  OperatorError,
};

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function cancellation(signal: AbortSignal): CancelledError {
  return new CancelledError(`cancelled: ${messageOf(signal.reason)}`, { cause: signal.reason });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) {
    throw cancellation(signal);
  }
}
