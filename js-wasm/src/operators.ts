// Custom operators. Callbacks get copies, so that what they keep outlives the run's memory.
import { decoder, encoder } from "./bridge.js";
import { codeOf, describe, refuseUnknownOptions, wholeNumber } from "./checks.js";
import type { Engine, OperatorSteps } from "./engine.js";
import { ArgumentError } from "./errors.js";
import * as native from "./generated/native.js";
import type { Scope } from "./ownership.js";
import { viewOf } from "./sources.js";
import { typeText, type DType, type Tensor } from "./tensor.js";
import { asTensor, bytesOf, dtypeName, readElements } from "./values.js";

const { AttributeType, Dtype } = native;
const LISTS: number[] = [AttributeType.ints, AttributeType.floats, AttributeType.strings];

/** While a model loads, a size that varies is NaN, and `shape` is null for an unknown rank. */
export interface TensorSpec {
  readonly dtype: DType;
  readonly shape: readonly number[] | null;
}

/** An integer is a bigint only where a number cannot hold it. */
export type Attribute = number | bigint | string | Tensor;
export type Attributes = Readonly<Record<string, Attribute | readonly Attribute[] | undefined>>;

/** An omitted input is null. Neither callback may be asynchronous. */
export interface Operator {
  /** By default, ONNX's own. */
  domain?: string;
  name: string;
  /** Whether the shapes of its outputs depend on data. `shape` may then leave them unknown. */
  dynamic?: boolean;
  /** Gives each output's type and shape. By default there is one, like the first input. */
  shape?(inputs: (TensorSpec | null)[], attributes: Attributes): TensorSpec | TensorSpec[];
  run(inputs: (Tensor | null)[], attributes: Attributes): Tensor | Tensor[];
}

/** Operators that are not built in, or that replace ones that are. Of two, the later counts. */
export class OpRegistry {
  /** @internal */
  readonly entries: (Operator | Uint8Array)[] = [];

  add(operator: Operator): this {
    refuseUnknownOptions(operator, ["domain", "name", "dynamic", "shape", "run"]);
    if (typeof operator.name !== "string" || typeof operator.run !== "function") {
      throw new ArgumentError("an operator needs a name, and a function `run`");
    }
    this.entries.push({ ...operator });
    return this;
  }

  /** Defines an operator as a composition of others, from a serialised ONNX FunctionProto. */
  addFunction(serialised: ArrayBufferLike | ArrayBufferView): this {
    const bytes = viewOf(serialised);
    if (!bytes) {
      throw new ArgumentError(`expected the bytes of a FunctionProto, got ${describe(serialised)}`);
    }
    this.entries.push(new Uint8Array(bytes));
    return this;
  }
}

/** One step of an operator on one node. */
class Call {
  private readonly info: native.OpCallInfo;

  constructor(
    private readonly engine: Engine,
    private readonly call: native.OpCall,
  ) {
    this.info = engine.opCallGetInfo(call);
  }

  attributes(): Attributes {
    const entries = Array.from({ length: this.info.attributeCount }, (_, index) => {
      const { name, type, count } = this.engine.opCallGetAttribute(this.call, index);
      const items = Array.from({ length: count }, (_, at) => this.attribute(name, type, at));
      return [name, LISTS.includes(type) ? Object.freeze(items) : items[0]] as const;
    });
    return Object.freeze(Object.fromEntries(entries));
  }

  shape(operator: Operator): void {
    const inputs = this.inputs(({ dtype, shape }) => ({
      dtype: dtypeName(dtype),
      shape: shape?.map((size) => (size < 0 ? NaN : size)) ?? null,
    }));
    const given = operator.shape ? operator.shape(inputs, this.attributes()) : inputs[0];
    for (const [index, spec] of [given].flat().entries()) {
      if (spec?.shape === undefined) {
        throw new TypeError(`the shape rule gave no { dtype, shape } for output ${index}`);
      }
      const sizes = spec.shape?.map((size) =>
        Number.isNaN(size) ? -1 : wholeNumber("a size", size),
      );
      this.engine.opCallSetOutput(
        this.call,
        index,
        codeOf("dtype", Dtype, spec.dtype),
        sizes ?? null,
      );
    }
  }

  run(operator: Operator, attributes: Attributes): void {
    const inputs = this.inputs((info, index) =>
      this.copyOf(info, (at) => this.engine.opCallGetInputString(this.call, index, at)),
    );
    const results = [operator.run(inputs, attributes)].flat();
    for (let index = 0; index < this.info.outputCount; index++) {
      if (this.engine.opCallGetOutput(this.call, index).dtype !== Dtype.unknown) {
        this.write(index, results[index], operator.dynamic ?? false);
      }
    }
  }

  private inputs<Input>(
    read: (info: native.OperandInfo, index: number) => Input,
  ): (Input | null)[] {
    return Array.from({ length: this.info.inputCount }, (_, index) => {
      const info = this.engine.opCallGetInput(this.call, index);
      return info.dtype === Dtype.unknown ? null : read(info, index);
    });
  }

  private copyOf(info: native.OperandInfo, string: (position: number) => Uint8Array): Tensor {
    return readElements({
      ...info,
      bytes: () => this.engine.bytesAt(info.data, info.size),
      string,
    });
  }

  private attribute(name: string, type: number, position: number): Attribute {
    const { engine, call } = this;
    switch (type) {
      case AttributeType.int:
      case AttributeType.ints: {
        const value = engine.opCallGetInteger(call, name, position, 0n);
        return Number.isSafeInteger(Number(value)) ? Number(value) : value;
      }
      case AttributeType.float:
      case AttributeType.floats:
        return engine.opCallGetFloat(call, name, position, 0);
      case AttributeType.string:
      case AttributeType.strings:
        return decoder.decode(engine.opCallGetString(call, name, position));
      case AttributeType.tensor:
        return this.copyOf(engine.opCallGetTensor(call, name), (at) =>
          engine.opCallGetString(call, name, at),
        );
      default:
        throw new TypeError(`attribute "${name}" is of a kind that a callback cannot take`);
    }
  }

  private write(index: number, result: Tensor | undefined, dynamic: boolean): void {
    const { engine, call } = this;
    if (!result?.shape) {
      throw new TypeError(
        `the callback gave ${describe(result)} for output ${index}, not a Tensor`,
      );
    }
    const tensor = asTensor(result);
    if (dynamic) {
      engine.opCallSetOutput(call, index, Dtype[tensor.dtype], tensor.shape);
    }
    const { dtype, shape, data, size } = engine.opCallGetOutput(call, index);
    const expected = typeText({ dtype: dtypeName(dtype), shape: shape ?? [] });
    if (typeText(tensor) !== expected) {
      throw new TypeError(
        `output ${index} is ${typeText(tensor)}, but the shape rule gave ${expected}`,
      );
    }
    if (Array.isArray(tensor.data)) {
      for (const [position, text] of tensor.data.entries()) {
        engine.opCallSetOutputString(call, index, position, encoder.encode(text));
      }
    } else {
      engine.bytesAt(data, size).set(bytesOf(tensor.data));
    }
  }
}

function stepsOf(engine: Engine, operator: Operator): OperatorSteps {
  return {
    shape: (call) => new Call(engine, call).shape(operator),
    create: (creation) => {
      const attributes = new Call(engine, creation).attributes();
      return (call) => new Call(engine, call).run(operator, attributes);
    },
  };
}

export function createRegistry(engine: Engine, scope: Scope, ops: unknown): native.Registry {
  if (!(ops instanceof OpRegistry)) {
    throw new ArgumentError(`ops: expected an OpRegistry, got ${describe(ops)}`);
  }
  const registry = scope.keep(engine.registryCreate(), (each) => engine.registryRelease(each));
  for (const entry of ops.entries) {
    if (entry instanceof Uint8Array) {
      engine.registryAddFunction(registry, entry);
    } else {
      const { domain = "", name, dynamic = false } = entry;
      engine.registryAddOperator(registry, { domain, name, dynamic }, stepsOf(engine, entry));
    }
  }
  return registry;
}
