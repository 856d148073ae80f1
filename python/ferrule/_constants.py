"""The C API's enumerations, by the names that Python uses for them."""

from ferrule import _native


def names_by_code(prefix: str) -> dict[int, str]:
    """For "PRECISION_", gives {0: "fp32", 1: "fp16", ...}."""
    return {
        code: name.removeprefix(prefix).lower()
        for name, code in vars(_native).items()
        if name.startswith(prefix)
    }


def codes_by_name(prefix: str) -> dict[str, int]:
    return {name: code for code, name in names_by_code(prefix).items()}
