// Keeps enough workers for the sessions' threads. Sessions with the same number share theirs.
import type { HostExports } from "./bridge.js";
import { wholeNumber } from "./checks.js";
import { messageOf } from "./errors.js";
import { obstacleToThreads, processorCount, startWorker, type WorkerPort } from "./host.js";
import type { ThreadStart } from "./thread-worker.js";

const MOST_BY_DEFAULT = 8;
const MOST = 64;

/** The threads that a session may use until it ends the lease. */
export interface Lease {
  readonly count: number;
  /** Why that is fewer than it wanted, or null. */
  readonly reason: string | null;
  end(): void;
}

function startThread(): WorkerPort {
  return startWorker(
    "./thread-worker.js",
    () => new Worker(new URL("./thread-worker.js", import.meta.url), { type: "module" }),
  );
}

function alone(reason: string | null): Lease {
  return { count: 1, reason, end: () => undefined };
}

export class Threads {
  private readonly leases = new Set<Lease>();
  /** Each gives why its worker did not start, or null. */
  private workers: Promise<string | null>[] = [];
  /** A browser may end a worker that nothing refers to. */
  private readonly ports: WorkerPort[] = [];

  constructor(
    private readonly module: WebAssembly.Module,
    private readonly memory: WebAssembly.Memory,
    private readonly exports: HostExports,
  ) {}

  async lease(wanted = Math.min(processorCount(), MOST_BY_DEFAULT)): Promise<Lease> {
    const count = wholeNumber("threads", wanted, 1, MOST);
    const obstacle = count > 1 ? obstacleToThreads() : null;
    if (count === 1 || obstacle !== null) {
      return alone(obstacle);
    }
    const lease: Lease = { count, reason: null, end: () => void this.leases.delete(lease) };
    this.leases.add(lease);
    const failure = await this.startMissing();
    if (failure === undefined) {
      return lease;
    }
    lease.end();
    return alone(`a worker did not start: ${failure}`);
  }

  private async startMissing(): Promise<string | undefined> {
    const counts = new Set(Array.from(this.leases, (lease) => lease.count));
    const needed = Array.from(counts).reduce((sum, count) => sum + count - 1, 0);
    while (this.workers.length < needed) {
      this.workers.push(this.start());
    }
    const awaited = [...this.workers];
    const outcomes = await Promise.all(awaited);
    this.workers = this.workers.filter((worker) => !outcomes[awaited.indexOf(worker)]);
    return outcomes.find((outcome) => outcome !== null);
  }

  private async start(): Promise<string | null> {
    const worker = this.exports.worker_create();
    if (worker === 0) {
      return "there is no memory for its stack";
    }
    const failure = await this.launch({ module: this.module, memory: this.memory, worker }).catch(
      messageOf,
    );
    if (failure === null) {
      this.exports.worker_enlist(worker);
    } else {
      this.exports.worker_destroy(worker);
    }
    return failure;
  }

  private async launch(start: ThreadStart): Promise<string | null> {
    const port = startThread();
    const failure = await new Promise<string | null>((resolve) => {
      port.listen(resolve);
      port.onFailure(resolve);
      port.post(start);
    });
    if (failure === null) {
      port.hold(false);
      this.ports.push(port);
    } else {
      port.terminate();
    }
    return failure;
  }
}
