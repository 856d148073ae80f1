package binding

import binding.Support.floats
import binding.Support.open
import binding.Support.turns
import dev.ferrule.InputException
import dev.ferrule.Tensor
import dev.ferrule.kotlin.executeSuspending
import dev.ferrule.kotlin.mebibytes
import dev.ferrule.kotlin.run
import dev.ferrule.kotlin.runSuspending
import dev.ferrule.kotlin.sessionOptions
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Assertions.assertArrayEquals
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Assertions.assertNull
import org.junit.jupiter.api.Assertions.assertThrows
import org.junit.jupiter.api.Test

class KotlinTest {
  @Test
  fun namedOptionsReachTheSession() {
    open("relu", sessionOptions(threads = 3, memoryLimit = 8.mebibytes)).use { session ->
      assertEquals(3, session.threads())
      assertEquals(8_388_608L, session.memory().getValue("cpu").limit())
      session.run("x" to floats(-1f, 2f)).use {
        assertArrayEquals(floatArrayOf(0f, 2f), it["y"].toFloatArray())
      }
    }
  }

  @Test
  fun suspendingRunGivesTheResultOrThrows() {
    open("slow").use { session ->
      runBlocking { session.runSuspending(turns(3)) }
          .use { assertArrayEquals(floatArrayOf(-1f), it["y"].toFloatArray()) }
      assertThrows(InputException::class.java) {
        runBlocking { session.runSuspending("x" to floats(1f)) }
      }
    }
  }

  @Test
  fun stateIsANamedArgument() {
    open("cache", sessionOptions(state = mapOf("after" to "before"))).use { session ->
      val x = "x" to Tensor.of(floatArrayOf(2f), 1, 1)
      session.createState().use { state ->
        session.run(x, state = state).close()
        val outputs = runBlocking { session.runSuspending(x, state = state) }
        assertArrayEquals(floatArrayOf(4f), outputs["y"].toFloatArray())
      }
    }
  }

  @Test
  fun cancellingTheCoroutineStopsTheRun() {
    open("slow").createRun().use { run ->
      runBlocking {
        run.bindInputs(turns(Long.MAX_VALUE))
        assertNull(withTimeoutOrNull(200) { run.executeSuspending() })
        val outputs = run.bindInputs(turns(2)).executeSuspending()
        assertArrayEquals(floatArrayOf(1f), outputs["y"].toFloatArray())
      }
    }
  }
}
