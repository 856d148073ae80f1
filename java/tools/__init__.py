"""Builds and packs the Java, Kotlin and Android artifacts. java/java.mk calls this."""
