package dev.ferrule;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;

/**
 * Frees what was never closed, as java.lang.ref.Cleaner does, which Android has from API 33 only.
 * The entries form a ring, which keeps them reachable.
 */
final class SafetyNet extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  private static final SafetyNet RING = new SafetyNet(COLLECTED, () -> {});

  static {
    Thread thread = new Thread(SafetyNet::sweep, "ferrule-safety-net");
    thread.setDaemon(true);
    thread.start();
  }

  private final Runnable action;
  private SafetyNet previous = this;
  private SafetyNet next = this;

  private SafetyNet(Object watched, Runnable action) {
    super(watched, COLLECTED);
    this.action = action;
  }

  /** Runs {@code action}, which must not refer to {@code watched}, once that is unreachable. */
  static SafetyNet watch(Object watched, Runnable action) {
    SafetyNet entry = new SafetyNet(watched, action);
    synchronized (RING) {
      entry.previous = RING;
      entry.next = RING.next;
      RING.next.previous = entry;
      RING.next = entry;
    }
    return entry;
  }

  /** Runs the action now, unless it has run already. */
  void clean() {
    synchronized (RING) {
      if (next == this) {
        return;
      }
      previous.next = next;
      next.previous = previous;
      previous = this;
      next = this;
    }
    action.run();
  }

  private static void sweep() {
    while (true) {
      try {
        ((SafetyNet) COLLECTED.remove()).clean();
      } catch (InterruptedException ignored) {
        // This thread serves for as long as the process lives.
      }
    }
  }
}
