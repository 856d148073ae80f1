"""Writes small ncnn models, and runs models in the ncnn package."""
