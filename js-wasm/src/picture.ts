// Converts between ImageData and tensors. Each direction is a small model of the engine's.
import { codeOf, describe, isObject, refuseUnknownOptions, wholeNumber } from "./checks.js";
import { loadEngine, type Engine } from "./engine.js";
import { InputError } from "./errors.js";
import { LocalSession, openSession } from "./local-session.js";
import { Colours, Dtype, Layout, PixelFormat } from "./generated/native.js";
import { Tensor, typeText } from "./tensor.js";
import { asTensor } from "./values.js";

/** An `ImageData`, or anything else with rows of RGBA bytes. */
export interface Pixels {
  readonly data: Uint8ClampedArray | Uint8Array;
  readonly width: number;
  readonly height: number;
}

/** An element of the tensor is `(byte - mean) * scale`. */
export interface PictureOptions {
  /** Of the result, which is resized bilinearly. By default, as the source. */
  width?: number | undefined;
  height?: number | undefined;
  /** One number, or one for each channel of the tensor. */
  mean?: number | readonly number[] | undefined;
  scale?: number | readonly number[] | undefined;
  /** The tensor's channels; by default "rgb". */
  colours?: keyof typeof Colours | undefined;
  /** The tensor's axes, with a batch of 1; by default "nchw". */
  layout?: keyof typeof Layout | undefined;
}

const OPTIONS = ["width", "height", "mean", "scale", "colours", "layout"];

type Direction = (engine: Engine) => Engine["modelCreatePictureToTensor"];

const toTensor: Direction = (engine) => engine.modelCreatePictureToTensor.bind(engine);
const toPicture: Direction = (engine) => engine.modelCreateTensorToPicture.bind(engine);

async function convert(
  direction: Direction,
  source: Tensor,
  options: PictureOptions & { dtype: string },
): Promise<Tensor> {
  const engine = await loadEngine();
  const makeModel = () =>
    direction(engine)(
      PixelFormat.rgba8,
      codeOf("layout", Layout, options.layout ?? "nchw"),
      codeOf("colours", Colours, options.colours ?? "rgb"),
      codeOf("dtype", Dtype, options.dtype),
      BigInt(wholeNumber("height", options.height)),
      BigInt(wholeNumber("width", options.width)),
      [options.mean ?? []].flat(),
      [options.scale ?? []].flat(),
      null,
    );
  const session = new LocalSession(await openSession(engine, makeModel, { threads: 1 }));
  try {
    const feeds = Object.fromEntries(session.inputs.map(({ name }) => [name, source]));
    return Object.values(session.runNow(feeds, {}))[0] as Tensor;
  } finally {
    session.dispose();
  }
}

/** Resizes and normalises a picture into a model's input. Alpha is ignored. */
export async function imageToTensor(
  image: Pixels,
  options: PictureOptions & { dtype?: "float32" | "float16" | undefined } = {},
): Promise<Tensor> {
  refuseUnknownOptions(options, [...OPTIONS, "dtype"]);
  if (!isObject(image) || !ArrayBuffer.isView(image.data)) {
    throw new InputError(
      `expected an ImageData, got ${describe(image)}; draw it on a canvas first`,
    );
  }
  const { height = image.height, width = image.width, dtype = "float32" } = options;
  const picture = new Tensor(image.data, [image.height, image.width, 4], "uint8");
  return convert(toTensor, picture, { ...options, height, width, dtype });
}

/** Undoes `imageToTensor` with the same options. The result suits `new ImageData(data, width)`. */
export async function tensorToImage(
  tensor: Tensor,
  options: PictureOptions = {},
): Promise<Pixels & { data: Uint8ClampedArray<ArrayBuffer> }> {
  refuseUnknownOptions(options, OPTIONS);
  const { shape, dtype } = asTensor(tensor);
  if (shape.length !== 4) {
    throw new InputError(`expected a tensor of four dimensions, got ${typeText(tensor)}`);
  }
  const [ownHeight = 0, ownWidth = 0] = shape.slice(options.layout === "nhwc" ? 1 : 2);
  const { height = ownHeight, width = ownWidth } = options;
  const { data } = await convert(toPicture, tensor, {
    ...options,
    height,
    width,
    dtype,
  });
  return { data: new Uint8ClampedArray((data as Uint8Array<ArrayBuffer>).buffer), width, height };
}
