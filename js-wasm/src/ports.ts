import { nameOf } from "./checks.js";
import * as native from "./generated/native.js";
import type { DType } from "./tensor.js";
import { dtypeName } from "./values.js";

/** An input or an output. */
export interface Port {
  readonly name: string;
  readonly kind: keyof typeof native.ValueKind;
  /** The type of the elements, or of a map's values; null where the model does not say. */
  readonly dtype: DType | null;
  /** A size that varies is its name, or null. The whole is null for an unknown rank. */
  readonly shape: readonly (number | string | null)[] | null;
  /** Whether it may be an empty optional. */
  readonly optional: boolean;
}

export function portOf(info: native.PortInfo): Port {
  return {
    name: info.name,
    kind: nameOf(native.ValueKind, info.kind),
    dtype: info.dtype === native.Dtype.unknown ? null : dtypeName(info.dtype),
    shape:
      info.shape?.map((size, axis) => (size >= 0 ? size : (info.dimensionNames[axis] ?? null))) ??
      null,
    optional: info.optional,
  };
}

/** Calls `get` for each index below `length`. */
export function list<Item>(length: number, get: (index: number) => Item): Item[] {
  return Array.from({ length }, (_, index) => get(index));
}
