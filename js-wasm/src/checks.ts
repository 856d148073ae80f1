// Checks of arguments, for callers that have no type checker.
import { ArgumentError } from "./errors.js";

const SIZE = /^\s*(?<number>\d+(\.\d+)?)\s*((?<prefix>[KMGT])(?<binary>I)?)?B?\s*$/;

/** Bytes, or text such as "512MiB" or "1.5GB". */
export type Size = number | string;

/** A short description of any value, for a message. */
export function describe(value: unknown): string {
  if (typeof value === "string") {
    return JSON.stringify(value);
  }
  if (isObject(value) || typeof value === "function") {
    return Object.prototype.toString.call(value).slice(8, -1);
  }
  return String(value);
}

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

export function wholeNumber(
  what: string,
  value: unknown,
  least = 0,
  most = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < least || value > most) {
    const range = most < Number.MAX_SAFE_INTEGER ? `${least} to ${most}` : `${least} up`;
    throw new ArgumentError(
      `${what}: expected a whole number from ${range}, got ${describe(value)}`,
    );
  }
  return value;
}

export function checkedShape(what: string, shape: unknown): number[] {
  if (!Array.isArray(shape)) {
    throw new ArgumentError(`${what}: expected an array of sizes, got ${describe(shape)}`);
  }
  return Array.from(shape, (size, axis) => wholeNumber(`${what}[${axis}]`, size));
}

/** A limit in bytes, where 0 stands for none, as in the C API. */
export function parseLimit(what: string, size: Size | null | undefined): number {
  if (typeof size !== "string") {
    return size === null || size === undefined ? 0 : wholeNumber(what, size, 1);
  }
  const parts = SIZE.exec(size.toUpperCase())?.groups;
  if (!parts) {
    throw new ArgumentError(
      `${what}: "${size}" is not a size; write bytes, or as in "512MiB" or "1.5GB"`,
    );
  }
  const power = parts.prefix ? "KMGT".indexOf(parts.prefix) + 1 : 0;
  const unit = (parts.binary ? 1024 : 1000) ** power;
  return wholeNumber(what, Math.round(Number(parts.number) * unit), 1);
}

/** The code that one of the C API's enumerations has for a name. */
export function codeOf(what: string, codes: Record<string, number>, name: string): number {
  const code = Object.hasOwn(codes, name) ? codes[name] : undefined;
  if (code === undefined) {
    const names = Object.keys(codes).join(", ");
    throw new ArgumentError(`${what}: expected one of ${names}; got ${describe(name)}`);
  }
  return code;
}

export function nameOf<Name extends string>(codes: Record<Name, number>, code: number): Name {
  return (Object.keys(codes) as Name[]).find((name) => codes[name] === code) as Name;
}

/** A misspelt option must not be passed over in silence. */
export function refuseUnknownOptions(options: unknown, known: readonly string[]): void {
  if (!isObject(options) || Array.isArray(options)) {
    throw new ArgumentError(`expected an object of options, got ${describe(options)}`);
  }
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new ArgumentError(`there is no option "${unknown}"; there are ${known.join(", ")}`);
  }
}
