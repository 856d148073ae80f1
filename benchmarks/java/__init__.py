"""Times calls from Java, beside ONNX Runtime's Java binding and beside C."""
