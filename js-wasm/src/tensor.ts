import { checkedShape, codeOf, describe } from "./checks.js";
import { ArgumentError } from "./errors.js";
import { Dtype } from "./generated/native.js";

export type DType = Exclude<keyof typeof Dtype, "unknown">;

export type NumberArray =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

export type TensorData = NumberArray | string[];

/** Anything that a run takes or gives: a tensor, a sequence, a map or an empty optional. */
export type Value = Tensor | Value[] | Map<bigint | string, number | bigint | string> | null;

interface ArrayClass {
  readonly name: string;
  new (length: number): NumberArray;
  new (buffer: ArrayBufferLike, offset: number, length: number): NumberArray;
  readonly BYTES_PER_ELEMENT: number;
}

/** The types that JavaScript has arrays for. */
const EXACT_ARRAYS: Partial<Record<DType, ArrayClass>> = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

/** The others are held as their parts, or as their bits; by default in bytes. */
const OTHER_ARRAYS: Partial<Record<DType, ArrayClass>> = {
  complex64: Float32Array,
  complex128: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

const SAME_BITS: Partial<Record<string, DType>> = {
  Uint8ClampedArray: "uint8",
  Float16Array: "float16",
};

const TYPE_OF_ELEMENT: Partial<Record<string, DType>> = {
  string: "string",
  boolean: "bool",
  bigint: "int64",
};

export function arrayClassOf(dtype: DType): ArrayClass {
  return EXACT_ARRAYS[dtype] ?? OTHER_ARRAYS[dtype] ?? Uint8Array;
}

export function elementCount(shape: readonly number[]): number {
  return shape.includes(0) ? 0 : shape.reduce((product, size) => product * size, 1);
}

export function typeText({ dtype, shape }: { dtype: string; shape: readonly number[] }): string {
  return `${dtype}[${shape.join(",")}]`;
}

/** The length of the array that holds `count` elements. */
export function dataLength(dtype: DType, count: number): number {
  const bits = Number(/\d+/.exec(dtype)?.[0] ?? 8);
  return Math.ceil((count * bits) / 8 / arrayClassOf(dtype).BYTES_PER_ELEMENT);
}

function inferType(data: ArrayLike<unknown>): DType {
  if (Array.isArray(data)) {
    return TYPE_OF_ELEMENT[typeof data[0]] ?? "float32";
  }
  const kind = describe(data);
  const exact = (Object.keys(EXACT_ARRAYS) as DType[]).find((x) => arrayClassOf(x).name === kind);
  return exact ?? SAME_BITS[kind] ?? "float32";
}

/** Stores one element of a plain array, and tells whether its value has survived. */
function store(array: NumberArray, index: number, item: unknown, dtype: DType): boolean {
  if (typeof item !== "number" && typeof item !== "bigint" && typeof item !== "boolean") {
    return false;
  }
  const isReal = dtype.startsWith("float");
  if (!isReal && !Number.isInteger(Number(item))) {
    return false;
  }
  array[index] = !isReal && dtype.endsWith("64") ? BigInt(item) : Number(item);
  return (
    isReal || (BigInt(array[index]) === BigInt(item) && (dtype !== "bool" || Number(item) <= 1))
  );
}

function fromPlainArray(items: readonly unknown[], dtype: DType): TensorData {
  const misfit = (index: number) =>
    new ArgumentError(`element ${index}, ${describe(items[index])}, is no ${dtype}`);
  if (dtype === "string") {
    const wrong = items.findIndex((item) => typeof item !== "string");
    if (wrong >= 0) {
      throw misfit(wrong);
    }
    return items as string[];
  }
  if (!EXACT_ARRAYS[dtype]) {
    throw new ArgumentError(`${dtype} data must be a ${arrayClassOf(dtype).name}, got an Array`);
  }
  const array = new (arrayClassOf(dtype))(items.length);
  for (const [index, item] of items.entries()) {
    if (!store(array, index, item, dtype)) {
      throw misfit(index);
    }
  }
  return array;
}

function fromTypedArray(data: unknown, dtype: DType): NumberArray {
  const Class = arrayClassOf(dtype);
  const kind = describe(data);
  if (dtype !== "string" && kind === Class.name) {
    return data as NumberArray;
  }
  if (SAME_BITS[kind] === dtype) {
    const { buffer, byteOffset, length } = data as NumberArray;
    return new Class(buffer, byteOffset, length);
  }
  const expected = dtype === "string" ? "an Array" : `a ${Class.name}`;
  throw new ArgumentError(`${dtype} data must be ${expected}, got ${kind}`);
}

/**
 * Elements in row-major order. They are in JavaScript's own memory, so a tensor needs no disposing,
 * and stays valid whatever becomes of a session.
 */
export class Tensor {
  readonly data: TensorData;
  readonly shape: readonly number[];
  readonly dtype: DType;

  /**
   * @param data A typed array, which is shared; or an array of numbers, which is converted.
   * @param shape By default, one dimension.
   * @param dtype By default, that of the array; float32 for plain numbers.
   */
  constructor(
    data: ArrayLike<number | bigint | boolean | string>,
    shape?: readonly number[],
    dtype?: DType,
  ) {
    this.dtype = dtype ?? inferType(data);
    codeOf("dtype", Dtype, this.dtype);
    this.data = Array.isArray(data)
      ? fromPlainArray(data, this.dtype)
      : fromTypedArray(data, this.dtype);
    this.shape = Object.freeze(checkedShape("shape", shape ?? [this.data.length]));
    const length = dataLength(this.dtype, elementCount(this.shape));
    if (this.data.length !== length) {
      throw new ArgumentError(
        `${typeText(this)} takes an array of length ${length}, got ${this.data.length}`,
      );
    }
  }

  /** A tensor of zeros, or of empty strings. */
  static zeros(shape: readonly number[], dtype: DType = "float32"): Tensor {
    codeOf("dtype", Dtype, dtype);
    const length = dataLength(dtype, elementCount(checkedShape("shape", shape)));
    const data =
      dtype === "string" ? Array<string>(length).fill("") : new (arrayClassOf(dtype))(length);
    return new Tensor(data, shape, dtype);
  }
}
