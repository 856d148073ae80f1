// Reads a model's own files: one for ONNX, and two for ncnn.
import { isObject, refuseUnknownOptions } from "./checks.js";
import { isAddress, readSource, urlOf, type ReadOptions, type Source } from "./sources.js";

/** An ONNX file; the URL or path of an ncnn ".param", with its ".bin" beside it; or those two. */
export type ModelSource = Source | { readonly param: Source; readonly bin: Source };

export type ModelBytes = Uint8Array | { readonly param: Uint8Array; readonly bin: Uint8Array };

function filesOf(source: ModelSource): ModelSource {
  if (!isAddress(source) || !urlOf(source).pathname.endsWith(".param")) {
    return source;
  }
  const bin = urlOf(source);
  bin.pathname = bin.pathname.replace(/param$/, "bin");
  return { param: source, bin };
}

export async function readModel(source: ModelSource, options: ReadOptions): Promise<ModelBytes> {
  const files = filesOf(source);
  if (!isObject(files) || !("param" in files)) {
    return readSource(files, options);
  }
  refuseUnknownOptions(files, ["param", "bin"]);
  const param = await readSource(files.param, options);
  return { param, bin: await readSource(files.bin, options) };
}
