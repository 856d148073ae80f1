package dev.ferrule.sample

import android.app.Activity
import android.graphics.BitmapFactory
import android.os.Bundle
import android.widget.TextView
import dev.ferrule.FerruleException
import dev.ferrule.PictureConversion
import dev.ferrule.Session
import dev.ferrule.android.Assets
import dev.ferrule.android.BitmapConverter
import dev.ferrule.android.MemoryTrimmer
import dev.ferrule.kotlin.mebibytes
import dev.ferrule.kotlin.runSuspending
import dev.ferrule.kotlin.sessionOptions
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext

/** Classifies the asset picture.jpg with the asset model.onnx, an ImageNet model. */
class MainActivity : Activity() {
  private val scope = MainScope()

  override fun onCreate(savedInstanceState: Bundle?) {
    super.onCreate(savedInstanceState)
    val view = TextView(this)
    setContentView(view)
    scope.launch {
      view.text =
          try {
            withContext(Dispatchers.Default) { classify() }
          } catch (failure: FerruleException) {
            failure.message
          }
    }
  }

  override fun onDestroy() {
    scope.cancel() // This stops a run in progress too.
    super.onDestroy()
  }

  private suspend fun classify(): String {
    val options = sessionOptions(device = "auto", memoryLimit = 128.mebibytes)
    Assets.openSession(assets, "model.onnx", options).use { session ->
      val scores = MemoryTrimmer.register(this, session).use { scoresOf(session) }
      return "Class ${scores.indices.maxBy { scores[it] }}, on ${session.memory().keys.last()}"
    }
  }

  private suspend fun scoresOf(session: Session): FloatArray {
    val bitmap = assets.open("picture.jpg").use(BitmapFactory::decodeStream)
    val imageNet =
        PictureConversion(224, 224).mean(123.7, 116.3, 103.5).scale(1 / 58.4, 1 / 57.1, 1 / 57.4)
    return BitmapConverter(imageNet)
        .use { it.convert(bitmap) }
        .use { session.runSuspending(session.inputs()[0].name() to it) }
        .use { it[0].toFloatArray() }
  }
}
