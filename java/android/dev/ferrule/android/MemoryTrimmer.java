package dev.ferrule.android;

import android.content.ComponentCallbacks2;
import android.content.Context;
import android.content.res.Configuration;
import dev.ferrule.ArgumentException;
import dev.ferrule.Session;

/**
 * Trims sessions when memory runs low, or the app leaves the screen. They keep working, and rebuild
 * what they need on their next run.
 */
public final class MemoryTrimmer implements ComponentCallbacks2, AutoCloseable {
  private final Context context;
  private final Session[] sessions;

  private MemoryTrimmer(Context context, Session[] sessions) {
    this.context = context;
    this.sessions = sessions;
  }

  /** Registers a trimmer with {@code context}, until it is closed. */
  public static MemoryTrimmer register(Context context, Session... sessions) {
    MemoryTrimmer trimmer = new MemoryTrimmer(context, sessions.clone());
    context.registerComponentCallbacks(trimmer);
    return trimmer;
  }

  @Override
  public void onTrimMemory(int level) {
    if (level >= TRIM_MEMORY_RUNNING_LOW) {
      onLowMemory();
    }
  }

  @Override
  public void onLowMemory() {
    for (Session session : sessions) {
      try {
        session.trim();
      } catch (ArgumentException closed) {
        // It has given everything back already.
      }
    }
  }

  @Override
  public void onConfigurationChanged(Configuration configuration) {}

  /** Unregisters the trimmer. The sessions stay open. */
  @Override
  public void close() {
    context.unregisterComponentCallbacks(this);
  }
}
