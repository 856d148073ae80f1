// Calls between a worker and its parent, in both directions.
import { ArgumentError, ERROR_CLASSES, FerruleError, messageOf } from "./errors.js";
import type { Port } from "./host.js";

/** Cloning an error would drop its class and its fields. */
interface Failure {
  fields: { name: string; message: string };
  cause: unknown;
}

type Message =
  | { id: number; method: string; parameters: unknown[] }
  | { id: number; result: unknown }
  | { id: number; failure: Failure };

type Methods<Self> = { [Name in keyof Self]: (...parameters: never[]) => unknown };

function pack(error: unknown): Failure {
  const fields = { name: "FerruleError", message: messageOf(error) };
  if (!(error instanceof FerruleError)) {
    return { fields, cause: error instanceof Error ? error : undefined };
  }
  const cause = error.cause instanceof Error ? error.cause : undefined;
  return { fields: Object.assign(fields, error), cause };
}

function unpack({ fields, cause }: Failure): FerruleError {
  const classes: Partial<Record<string, typeof FerruleError>> = ERROR_CLASSES;
  const Class = classes[fields.name] ?? FerruleError;
  return Object.assign(new Class(fields.message, cause === undefined ? {} : { cause }), fields);
}

export interface ChannelHooks {
  /** The buffers of a result that are moved rather than copied. */
  movable?(result: unknown): ArrayBuffer[];
  /** Told whether any call is still waiting for its answer. */
  onWaiting?(waiting: boolean): void;
}

export class Channel<Other extends Methods<Other>> {
  private readonly waiting = new Map<
    number,
    { resolve(result: never): void; reject(error: Error): void }
  >();
  private lastId = 0;
  private closedBy: Error | undefined;

  /** @param served What the other end may call. */
  constructor(
    private readonly port: Port,
    private readonly served: object,
    private readonly hooks: ChannelHooks = {},
  ) {
    port.listen((message: Message) => this.receive(message));
  }

  call<Name extends keyof Other & string>(
    method: Name,
    parameters: Parameters<Other[Name]>,
    moved: ArrayBuffer[] = [],
  ): Promise<Awaited<ReturnType<Other[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.closedBy) {
        throw this.closedBy;
      }
      try {
        this.port.post({ id: ++this.lastId, method, parameters }, moved);
      } catch (cause) {
        throw new ArgumentError(`this cannot be sent to a worker: ${messageOf(cause)}`, { cause });
      }
      this.waiting.set(this.lastId, { resolve, reject });
      this.hooks.onWaiting?.(true);
    });
  }

  /** Rejects every call, waiting or to come, with `error`. */
  close(error: Error): void {
    this.closedBy ??= error;
    for (const call of this.waiting.values()) {
      call.reject(error);
    }
    this.waiting.clear();
  }

  private receive(message: Message): void {
    if ("method" in message) {
      void this.serve(message.id, message.method, message.parameters);
      return;
    }
    const call = this.waiting.get(message.id);
    this.waiting.delete(message.id);
    this.hooks.onWaiting?.(this.waiting.size > 0);
    if ("failure" in message) {
      call?.reject(unpack(message.failure));
    } else {
      call?.resolve(message.result as never);
    }
  }

  private async serve(id: number, method: string, parameters: unknown[]): Promise<void> {
    try {
      const methods = this.served as Record<string, (...parameters: unknown[]) => unknown>;
      const result = await methods[method]?.(...parameters);
      this.port.post({ id, result }, this.hooks.movable?.(result));
    } catch (error) {
      this.port.post({ id, failure: pack(error) });
    }
  }
}
