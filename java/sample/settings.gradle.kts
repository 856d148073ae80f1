pluginManagement {
  repositories {
    google()
    mavenCentral()
  }
}

dependencyResolutionManagement {
  repositories {
    maven(url = uri("../../dist/maven")) // `make aar` writes it.
    google()
    mavenCentral()
  }
}

rootProject.name = "ferrule-sample"
