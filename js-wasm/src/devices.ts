import { describe, isObject } from "./checks.js";
import { loadEngine, type Engine } from "./engine.js";
import { ArgumentError, DeviceError } from "./errors.js";
import type * as native from "./generated/native.js";
import { Scope } from "./ownership.js";

export interface Device {
  /** What the option `device` takes, such as "cpu". */
  readonly name: string;
  readonly description: string;
  readonly features: readonly string[];
  /** The most memory that it can address, in bytes. */
  readonly memory: number;
}

export function openDevice(engine: Engine, scope: Scope, device: Device | string): native.Device {
  const name: unknown = isObject(device) ? device.name : device;
  if (typeof name !== "string") {
    throw new ArgumentError(`expected a device or its name, got ${describe(device)}`);
  }
  if (/^(gpu|webgpu|webgl|webnn|vulkan|opencl|cuda|metal)\b/i.test(name)) {
    throw new DeviceError(
      `there is no device "${name}": Ferrule's WebAssembly module has no GPU backend; use "cpu"`,
    );
  }
  return scope.keep(engine.deviceOpen(name), (handle) => engine.deviceRelease(handle));
}

/** The devices that sessions can use: the CPU alone. */
export async function devices(): Promise<Device[]> {
  const engine = await loadEngine();
  return Scope.run((scope) =>
    Array.from({ length: engine.deviceGetCount() }, (_, index) => {
      const device = scope.keep(engine.deviceOpenAt(index), (each) => engine.deviceRelease(each));
      const { name, description, features, memory } = engine.deviceGetInfo(device);
      return { name, description, features: features.split(" "), memory };
    }),
  );
}
