// Moves values in and out of the module's memory, for the generated methods of native.ts.
import { describe } from "./checks.js";
import { ArgumentError, OutOfMemoryError } from "./errors.js";

/** The address of one kind of native object. */
export type Handle<Kind> = number & { readonly kind: Kind };

/** What the module's own C exports beside the C API. */
export interface HostExports {
  __stack_pointer: { value: number };
  allocate(size: number): number;
  free(memory: number): void;
  fer_error_raise(status: number, message: number): number;
  options_set_data_reader(options: number, context: number): number;
  registry_add_operator(
    registry: number,
    domain: number,
    name: number,
    dynamic: number,
    context: number,
  ): number;
  run_set_watch(run: number, context: number): number;
  worker_create(): number;
  worker_destroy(worker: number): void;
  worker_enlist(worker: number): void;
  worker_prepare(worker: number): void;
  worker_serve(worker: number): void;
}

/** Small arguments go on the stack, so that a full heap stops nobody from freeing memory. */
const LARGEST_ON_STACK = 4096;
const LARGEST_ALLOCATION = 2 ** 32 - 1;

export const encoder = new TextEncoder();
export const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export abstract class Bridge<Exports> {
  private view: DataView;
  private readonly onHeap: number[] = [];

  protected constructor(
    readonly exports: Exports & HostExports,
    readonly memory: WebAssembly.Memory,
  ) {
    this.view = new DataView(memory.buffer);
  }

  /** Throws this thread's last failure, unless `status` is 0. */
  protected abstract check(status: number): void;

  /** A window on the memory. It must not reach the application, which could outlive its object. */
  bytesAt(address: number, size: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, size);
  }

  protected textAt(address: number): string {
    let size = 0;
    while (this.viewOf(address + size).getUint8(address + size) !== 0) {
      size++;
    }
    return decoder.decode(this.readBytes(address, size));
  }

  /** Runs `call`, and then frees the arguments and results that it has reserved. */
  protected inFrame<Result>(call: () => Result): Result {
    const top = this.exports.__stack_pointer.value;
    const kept = this.onHeap.length;
    try {
      return call();
    } finally {
      this.exports.__stack_pointer.value = top;
      while (this.onHeap.length > kept) {
        this.exports.free(this.onHeap.pop() ?? 0);
      }
    }
  }

  protected reserve(size: number): number {
    if (size > LARGEST_ON_STACK) {
      return this.reserveOnHeap(size);
    }
    return (this.exports.__stack_pointer.value -= Math.ceil(size / 16) * 16);
  }

  protected reserveRecord(size: number): number {
    const address = this.reserve(size);
    this.viewOf(address).setBigUint64(address, BigInt(size), true);
    return address;
  }

  protected passBytes(bytes: Uint8Array): number {
    const address = this.reserve(bytes.length);
    this.bytesAt(address, bytes.length).set(bytes);
    return address;
  }

  protected passString(text: unknown): number {
    if (typeof text !== "string" || text.includes("\0")) {
      throw new ArgumentError(`expected a string without a NUL, got ${describe(text)}`);
    }
    return this.passBytes(encoder.encode(`${text}\0`));
  }

  protected passInt64Array(items: readonly number[] | null): number {
    return items ? this.passBytes(new Uint8Array(BigInt64Array.from(items, BigInt).buffer)) : 0;
  }

  protected passDoubleArray(items: readonly number[]): number {
    return this.passBytes(new Uint8Array(Float64Array.from(items).buffer));
  }

  protected passHandleArray(items: readonly number[]): number {
    return this.passBytes(new Uint8Array(Uint32Array.from(items).buffer));
  }

  protected writePointer(at: number, value: number): void {
    this.viewOf(at).setUint32(at, value, true);
  }

  protected readPointer(at: number): number {
    return this.viewOf(at).getUint32(at, true);
  }

  protected readInt32(at: number): number {
    return this.viewOf(at).getInt32(at, true);
  }

  protected readBool(at: number): boolean {
    return this.readInt32(at) !== 0;
  }

  protected readInt64(at: number): bigint {
    return this.viewOf(at).getBigInt64(at, true);
  }

  protected readUint64(at: number): number {
    return this.readPointer(at) + this.readPointer(at + 4) * 2 ** 32;
  }

  protected readDouble(at: number): number {
    return this.viewOf(at).getFloat64(at, true);
  }

  protected readString(at: number): string {
    const address = this.readPointer(at);
    return address === 0 ? "" : this.textAt(address);
  }

  protected readBytes(address: number, size: number): Uint8Array {
    return this.bytesAt(address, size).slice();
  }

  protected readInt64Array(address: number, length: number): number[] {
    return Array.from({ length }, (_, index) => Number(this.readInt64(address + 8 * index)));
  }

  protected readStringArray(address: number, length: number): (string | null)[] {
    return Array.from({ length }, (_, index) => this.readString(address + 4 * index) || null);
  }

  private reserveOnHeap(size: number): number {
    const address = size <= LARGEST_ALLOCATION ? this.exports.allocate(size) >>> 0 : 0;
    if (address === 0) {
      const message = `out of memory: WebAssembly's memory has no room for a copy of ${size} bytes`;
      throw Object.assign(new OutOfMemoryError(message), { requested: size, purpose: "staging" });
    }
    this.onHeap.push(address);
    return address;
  }

  /** A view of shared memory stays valid as that grows, but does not reach the new pages. */
  private viewOf(address: number): DataView {
    if (address >= this.view.byteLength) {
      this.view = new DataView(this.memory.buffer);
    }
    return this.view;
  }
}
