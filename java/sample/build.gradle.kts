plugins {
  id("com.android.application") version "8.13.0"
  id("org.jetbrains.kotlin.android") version "2.4.21"
}

android {
  namespace = "dev.ferrule.sample"
  compileSdk = 36

  defaultConfig {
    minSdk = 26
    targetSdk = 36
  }

  // Uncompressed, the model is mapped straight from the APK.
  androidResources { noCompress += "onnx" }
}

kotlin { jvmToolchain(17) }

dependencies {
  implementation("dev.ferrule:ferrule-android:0.1.0")
  // For named options and suspending runs.
  implementation("dev.ferrule:ferrule-kotlin:0.1.0")
  implementation("org.jetbrains.kotlinx:kotlinx-coroutines-android:1.10.2")
}
