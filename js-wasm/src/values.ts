// Copies tensors and other values into the engine and out of it.
import { decoder, encoder } from "./bridge.js";
import { describe, isObject, nameOf } from "./checks.js";
import type { Engine } from "./engine.js";
import { InputError, OutOfMemoryError, messageOf } from "./errors.js";
import * as native from "./generated/native.js";
import type { Scope } from "./ownership.js";
import { join, viewOf } from "./sources.js";
import { Tensor, elementCount, typeText } from "./tensor.js";
import type { DType, NumberArray, Value } from "./tensor.js";

const { Dtype, ValueKind } = native;

/** Where a native tensor's elements are. */
export interface Elements {
  readonly dtype: number;
  readonly shape: readonly number[] | null;
  bytes(): Uint8Array;
  string(index: number): Uint8Array;
}

export function dtypeName(code: number): DType {
  return nameOf(Dtype, code) as DType;
}

export function bytesOf(data: NumberArray): Uint8Array {
  return viewOf(data) ?? new Uint8Array();
}

/** Checks a tensor anew, since its array may have been resized or detached, or it may be a clone. */
export function asTensor(value: unknown): Tensor {
  if (!isObject(value) || !("data" in value && "shape" in value && "dtype" in value)) {
    throw new InputError(`expected a Tensor, got ${describe(value)}; use new Tensor(data, shape)`);
  }
  const { data, shape, dtype } = value as Tensor;
  try {
    return new Tensor(data, shape, dtype);
  } catch (error) {
    throw new InputError(messageOf(error));
  }
}

export function newTensor(shape: readonly number[], dtype: DType): Tensor {
  try {
    return Tensor.zeros(shape, dtype);
  } catch (cause) {
    const message = `out of memory: JavaScript has no room for ${typeText({ dtype, shape })}`;
    throw cause instanceof RangeError ? new OutOfMemoryError(message, { cause }) : cause;
  }
}

/** Copies the elements into a new tensor, or into one of their type and shape. */
export function readElements(elements: Elements, into?: Tensor): Tensor {
  const tensor = into ?? newTensor(elements.shape ?? [], dtypeName(elements.dtype));
  const { data } = tensor;
  if (Array.isArray(data)) {
    for (let index = 0; index < elementCount(tensor.shape); index++) {
      data[index] = decoder.decode(elements.string(index));
    }
  } else {
    bytesOf(data).set(elements.bytes());
  }
  return tensor;
}

/** Converts for one engine. The native objects that it makes or gets end with its scope. */
export class Converter {
  constructor(
    private readonly engine: Engine,
    private readonly scope: Scope,
  ) {}

  toTensor(value: unknown): native.Tensor {
    const { data, shape, dtype } = asTensor(value);
    if (Array.isArray(data)) {
      return this.keepTensor(this.createStrings(data, shape));
    }
    const tensor = this.blankTensor(dtype, shape);
    this.bytesIn(tensor, data.byteLength).set(bytesOf(data));
    return tensor;
  }

  blankTensor(dtype: DType, shape: readonly number[]): native.Tensor {
    return this.keepTensor(this.engine.tensorCreate(null, Dtype[dtype], shape));
  }

  /** The port says what an empty sequence or a map holds. */
  toValue(value: Value, port: native.PortInfo): native.Value {
    const { engine } = this;
    if (value === null) {
      return this.keepValue(engine.valueCreateNothing(null));
    }
    if (value instanceof Map && port.keyDtype !== Dtype.unknown) {
      const keys = new Tensor([...value.keys()], undefined, dtypeName(port.keyDtype));
      const values = new Tensor([...value.values()], undefined, dtypeName(port.dtype));
      return this.keepValue(
        engine.valueCreateMap(null, this.toTensor(keys), this.toTensor(values)),
      );
    }
    if (
      Array.isArray(value) &&
      (port.kind === ValueKind.sequence || port.kind === ValueKind.map_sequence)
    ) {
      const items = value.map((item) => this.toValue(item, port));
      return this.keepValue(engine.valueCreateSequence(null, port.kind, port.dtype, items));
    }
    return this.keepValue(engine.valueFromTensor(this.toTensor(value)));
  }

  /** Takes over the reference. */
  elementsOf(tensor: native.Tensor): Elements & { shape: readonly number[] } {
    const { dtype, shape, size } = this.engine.tensorGetInfo(this.keepTensor(tensor));
    return {
      dtype,
      shape,
      bytes: () => this.bytesIn(tensor, size),
      string: (index) => this.engine.tensorGetString(tensor, index),
    };
  }

  /** Takes over the reference. */
  fromValue(value: native.Value): Value {
    const { engine } = this;
    switch (engine.valueGetKind(this.keepValue(value))) {
      case ValueKind.nothing:
        return null;
      case ValueKind.tensor:
        return readElements(this.elementsOf(engine.valueGetTensor(value)));
      case ValueKind.map:
        return this.fromMap(value);
      default:
        return Array.from({ length: engine.valueGetItemCount(value) }, (_, index) =>
          this.fromValue(engine.valueGetItem(value, index)),
        );
    }
  }

  private fromMap(value: native.Value): Value {
    const map = this.engine.valueGetMap(value);
    const elements = [this.elementsOf(map.keys), this.elementsOf(map.values)];
    const [keys = [], values = []] = elements.map((each) => [...readElements(each).data]);
    const keyOf = (key: number | bigint | string) => (typeof key === "number" ? BigInt(key) : key);
    return new Map(keys.map((key, index) => [keyOf(key), values[index] ?? 0]));
  }

  private createStrings(strings: string[], shape: readonly number[]): native.Tensor {
    // Encoding them joined could pair the surrogates at the ends of two strings.
    const pieces = strings.map((text) => encoder.encode(text));
    let end = 0;
    const offsets = [0, ...pieces.map((piece) => (end += piece.length))];
    return this.engine.tensorCreateStrings(null, shape, offsets, join(pieces));
  }

  /** A host tensor's address holds for as long as it lives. */
  private bytesIn(tensor: native.Tensor, size: number): Uint8Array {
    const address = this.engine.tensorMap(tensor, false);
    this.engine.tensorUnmap(tensor);
    return this.engine.bytesAt(address, size);
  }

  private keepTensor(tensor: native.Tensor): native.Tensor {
    return this.scope.keep(tensor, () => this.engine.tensorRelease(tensor));
  }

  private keepValue(value: native.Value): native.Value {
    return this.scope.keep(value, () => this.engine.valueRelease(value));
  }
}
