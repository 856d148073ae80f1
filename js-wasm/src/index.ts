export { Allocator, type MemoryStats, type Purpose } from "./allocator.js";
export type { Size } from "./checks.js";
export { devices, type Device } from "./devices.js";
export {
  ArgumentError,
  CancelledError,
  DeviceError,
  FerruleError,
  FileError,
  InputError,
  ModelError,
  OperatorError,
  OutOfMemoryError,
  UnsupportedError,
  type Problem,
} from "./errors.js";
export type { ExternalData } from "./external-data.js";
export type { MemoryEstimate, Placement } from "./local-session.js";
export type { ModelSource } from "./model-source.js";
export { Model, type ModelOptions } from "./model.js";
export { capabilities, configure, type Capabilities, type Configuration } from "./module.js";
export {
  OpRegistry,
  type Attribute,
  type Attributes,
  type Operator,
  type TensorSpec,
} from "./operators.js";
export type { Precision, Shapes } from "./options.js";
export { imageToTensor, tensorToImage, type PictureOptions, type Pixels } from "./picture.js";
export type { Port } from "./ports.js";
export type { Feeds, NodeProfile, RunOptions } from "./run.js";
export { Session, type SessionOptions } from "./session.js";
export type { Progress, Source } from "./sources.js";
export { State, type StateOptions } from "./state.js";
export { Tensor, type DType, type NumberArray, type TensorData, type Value } from "./tensor.js";
export { WorkerSession, type WorkerSessionOptions } from "./worker-session.js";
export { WorkerState } from "./worker-state.js";
