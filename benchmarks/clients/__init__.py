"""Libraries that were written for ONNX Runtime, run unchanged on it and on Ferrule."""
