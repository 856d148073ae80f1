import { refuseUnknownOptions } from "./checks.js";
import { loadEngine } from "./engine.js";
import { LOAD_OPTIONS, fileReader, type LoadOptions } from "./external-data.js";
import { LocalSession, openSession, type ModelMaker } from "./local-session.js";
import { readModel, type ModelSource } from "./model-source.js";
import { Model, loadModel } from "./model.js";
import { PLAIN_OPTIONS, type EngineOptions } from "./options.js";
import { WorkerSession, type WorkerSessionOptions } from "./worker-session.js";

export interface SessionOptions extends EngineOptions, LoadOptions {
  worker?: false | undefined;
}

const OPTIONS = [...PLAIN_OPTIONS, ...LOAD_OPTIONS, "allocators", "ops", "worker"];

async function modelMaker(source: ModelSource | Model, options: LoadOptions): Promise<ModelMaker> {
  if (source instanceof Model) {
    const engine = await loadEngine();
    return () => {
      engine.modelRetain(source.handle);
      return source.handle;
    };
  }
  const [engine, bytes] = await Promise.all([loadEngine(), readModel(source, options)]);
  return (settings) => loadModel(engine, settings, bytes, fileReader(source, options));
}

/** A model made ready to run. */
export class Session extends LocalSession {
  static create(source: ModelSource | Model, options?: SessionOptions): Promise<Session>;
  /** With `worker: true`, it loads and runs in a worker of its own, so the page never freezes. */
  static create(source: ModelSource, options: WorkerSessionOptions): Promise<WorkerSession>;
  static async create(
    source: ModelSource | Model,
    options: SessionOptions | WorkerSessionOptions = {},
  ): Promise<Session | WorkerSession> {
    refuseUnknownOptions(options, OPTIONS);
    if (options.worker) {
      return WorkerSession.start(source, options);
    }
    const makeModel = await modelMaker(source, options);
    return new Session(await openSession(await loadEngine(), makeModel, options));
  }
}
