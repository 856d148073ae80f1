package dev.ferrule.kotlin

import dev.ferrule.Outputs
import dev.ferrule.Run
import dev.ferrule.Session
import dev.ferrule.State
import dev.ferrule.Value
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.withContext

/** Runs the model on this thread. The caller closes the outputs. */
public fun Session.run(vararg inputs: Pair<String, Value>, state: State? = null): Outputs =
    if (state == null) run(inputs.toMap()) else run(inputs.toMap(), state)

/** Runs the model without blocking this thread. See [executeSuspending]. */
public suspend fun Session.runSuspending(
    inputs: Map<String, Value>,
    state: State? = null,
): Outputs = createRun().use { it.bindState(state).bindInputs(inputs).executeSuspending() }

/** Runs the model without blocking this thread. See [executeSuspending]. */
public suspend fun Session.runSuspending(
    vararg inputs: Pair<String, Value>,
    state: State? = null,
): Outputs = runSuspending(inputs.toMap(), state)

/**
 * Runs without blocking this thread. Cancelling the coroutine stops the run before its next node,
 * and takes effect once it has stopped, so that bound buffers can be reused at once.
 */
public suspend fun Run.executeSuspending(): Outputs {
  currentCoroutineContext().ensureActive()
  val ended = CompletableDeferred<Result<Outputs>>()
  executeAsync().whenComplete { outputs, failure ->
    ended.complete(if (failure == null) Result.success(outputs) else Result.failure(failure))
  }
  val result =
      try {
        ended.await()
      } catch (cancellation: CancellationException) {
        cancel()
        withContext(NonCancellable) { ended.await().getOrNull()?.close() }
        throw cancellation
      }
  return result.getOrThrow()
}
