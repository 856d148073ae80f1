// Finds the files in which a model keeps its weights.
import { describe, isObject } from "./checks.js";
import { ArgumentError, FileError, ModelError } from "./errors.js";
import { node } from "./host.js";
import type { ModelSource } from "./model-source.js";
import { isAddress, pathOf, readSource, urlOf, whileReading } from "./sources.js";
import type { ReadOptions, Source } from "./sources.js";

/** The folder of the files; or the files, by the names that the model has for them. */
export type ExternalData =
  | URL
  | string
  | Readonly<Record<string, Source>>
  | ((location: string) => Source | Promise<Source>);

export interface LoadOptions extends ReadOptions {
  /** By default, the folder of the model's URL or path. */
  externalData?: ExternalData | undefined;
}

export const LOAD_OPTIONS = ["externalData", "signal", "onProgress"];

export type FileReader = (location: string) => Promise<Uint8Array>;

/** As in the native library, a link may lead only to where the model is, or within a hub cache. */
async function refuseStrayLink(file: string, folder: string, model?: string): Promise<void> {
  if (!node) {
    return;
  }
  const paths = node.require("node:path");
  const real = (path: string) =>
    whileReading(path, node!.require("node:fs/promises").realpath(path));
  const [target, inside] = [await real(file), paths.join(await real(folder), paths.sep)];
  const [repository = "", snapshot] = inside.split(`${paths.sep}snapshots${paths.sep}`);
  const isBlob =
    snapshot !== undefined && paths.dirname(target) === paths.join(repository, "blobs");
  const isBesideModel =
    model !== undefined && paths.dirname(target) === paths.dirname(await real(model));
  if (!target.startsWith(inside) && !isBlob && !isBesideModel) {
    throw new ModelError(
      `the symbolic link "${file}" leads out of the model's folder, to "${target}"; if you trust ` +
        "it, copy the file into the folder, or give it as externalData",
    );
  }
}

/** The engine has already refused a location that is absolute or has "..". */
async function findInFolder(location: string, folder: URL, model?: URL): Promise<URL> {
  const file = new URL(location.split("/").map(encodeURIComponent).join("/"), folder);
  const path = pathOf(file);
  if (path !== undefined) {
    await refuseStrayLink(path, pathOf(folder) ?? "", model && pathOf(model));
  }
  return file;
}

async function find(location: string, model: ModelSource, given?: ExternalData): Promise<Source> {
  const modelUrl = isAddress(model) ? urlOf(model) : undefined;
  if (typeof given === "function") {
    return given(location);
  }
  if (isAddress(given)) {
    const folder = urlOf(given);
    folder.pathname = folder.pathname.replace(/\/?$/, "/");
    return findInFolder(location, folder, modelUrl);
  }
  if (isObject(given)) {
    const source = Object.hasOwn(given, location) ? given[location] : undefined;
    if (source === undefined) {
      throw new FileError(`the model needs "${location}", which externalData does not have`);
    }
    return source;
  }
  if (given !== undefined) {
    throw new ArgumentError(
      `externalData: expected a folder, files by name or a function, got ${describe(given)}`,
    );
  }
  if (!modelUrl?.pathname.startsWith("/")) {
    throw new ModelError(
      `the model needs the external data "${location}", but was not loaded from a folder; give ` +
        "that file, or its folder, as externalData",
    );
  }
  return findInFolder(location, new URL(".", modelUrl), modelUrl);
}

export function fileReader(model: ModelSource, options: LoadOptions): FileReader {
  return async (location) => readSource(await find(location, model, options.externalData), options);
}
