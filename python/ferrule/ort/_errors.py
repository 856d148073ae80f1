"""ONNX Runtime's exceptions, as other names for Ferrule's."""

import ferrule

BY_NAME: dict[str, type[ferrule.Error]] = {
    "EPFail": ferrule.DeviceError,
    "EngineError": ferrule.DeviceError,
    "Fail": ferrule.Error,
    "InvalidArgument": ferrule.InputError,
    "InvalidGraph": ferrule.ModelError,
    "InvalidProtobuf": ferrule.ModelError,
    "NoModel": ferrule.ModelError,
    "NoSuchFile": ferrule.FileError,
    "NotImplemented": ferrule.UnsupportedError,
    "RuntimeException": ferrule.Error,
}


def refusal(what: str, advice: str) -> ferrule.UnsupportedError:
    """The error for an option that would change results, and that cannot be honoured."""
    return ferrule.UnsupportedError(f"ferrule.ort does not honour {what}; {advice}")
