"""The real models that the benchmark and the slow tests share."""
