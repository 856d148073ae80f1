"""Makes pictures with diffusion models. It needs the extra `ferrule[imagine]`.

>>> pipeline = ferrule.imagine.Pipeline("sd15-onnx", memory_limit="2GiB")
>>> pipeline.generate("a cat on the moon", steps=20).save("cat.png")
"""

try:
    from ferrule.imagine._pipeline import Pipeline
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError(
        f"{_error}; making pictures needs: pip install 'ferrule[imagine]'", name=_error.name
    ) from _error

__all__ = ["Pipeline"]

Pipeline.__module__ = __name__
