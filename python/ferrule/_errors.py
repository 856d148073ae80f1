"""The exceptions, and which status each stands for."""

import builtins
import threading
import traceback
from collections import deque
from dataclasses import dataclass

from ferrule import _native


@dataclass(frozen=True)
class Problem:
    """The nodes of one operator that cannot run for one cause."""

    kind: str
    """"unknown_operator", "unsupported" (a type or setting that no kernel takes) or "invalid"."""
    op: str
    domain: str
    opset: int
    count: int
    node: str
    """The name of the first such node, which `message` is about."""
    message: str
    suggestion: str | None
    """A known operator with a near spelling."""


class Error(Exception):
    """The base of Ferrule's errors. After any of them, the session still works."""


class ArgumentError(Error, ValueError):
    """An option is wrong, or a call came at the wrong time, such as after `close()`."""


class ModelError(Error):
    """The model is damaged, or contradicts itself."""

    problems: tuple[Problem, ...] = ()
    """The nodes at fault, if the file itself could be read."""


class FileError(ModelError, OSError):
    """The model's file, or that of its external data, could not be opened or read."""


class UnsupportedError(Error):
    """The model needs operators, types or settings that are not there."""

    problems: tuple[Problem, ...] = ()
    """Every problem, also those that the message had no room for."""


class InputError(Error, ValueError):
    """A name, type, shape or value does not fit the model."""


class OutOfMemoryError(Error, MemoryError):
    """A limit or the system refused memory. The figures are in bytes."""

    requested: int = 0
    purpose: str = ""
    limit: int | None = None
    """None if it was the system that refused."""
    needed: int = 0
    """The least limit known to be needed."""


class DeviceError(Error):
    """A device is missing, or its driver failed."""


class CancelledError(Error):
    """The run was cancelled."""


class TimeoutError(Error, builtins.TimeoutError):
    """The run is still in flight. It can be waited for again, or cancelled."""


class OperatorError(Error):
    """A custom operator failed."""


_CLASSES: dict[int, type[Error]] = {
    _native.INVALID_ARGUMENT: ArgumentError,
    _native.INVALID_MODEL: ModelError,
    _native.UNSUPPORTED: UnsupportedError,
    _native.INVALID_INPUT: InputError,
    _native.OUT_OF_MEMORY: OutOfMemoryError,
    _native.DEVICE_FAILED: DeviceError,
    _native.CANCELLED: CancelledError,
    _native.FILE_FAILED: FileError,
    _native.TIMED_OUT: TimeoutError,
    _native.OPERATOR_FAILED: OperatorError,
}


# What callbacks have raised, and the text that stands for it in a native message. A failure may be
# collected on another thread, or never, so the last few wait here.
_raised: deque[tuple[str, BaseException]] = deque(maxlen=16)
_raised_lock = threading.Lock()
_LONGEST_TEXT = 500


def to_status(error: BaseException) -> tuple[int, str | None]:
    """Gives the failure for what a callback raised. The extension calls this.

    Without a message, the thread's last native failure stands, with its figures.
    """
    if isinstance(error, OutOfMemoryError):
        return _native.OUT_OF_MEMORY, None
    text = traceback.format_exception_only(error)[0].strip()[:_LONGEST_TEXT].replace("\0", "?")
    text = text.encode("utf-8", "replace").decode("utf-8")
    with _raised_lock:
        _raised.appendleft((text, error))
    is_about_input = isinstance(error, InputError)
    return _native.INVALID_INPUT if is_about_input else _native.OPERATOR_FAILED, text


def _take_cause(message: str) -> BaseException | None:
    with _raised_lock:
        for index, (text, error) in enumerate(_raised):
            if message.endswith(text):
                del _raised[index]
                return error
    return None


def from_status(status: int, message: str, shortage: _native.ShortageInfo) -> BaseException:
    """Makes the exception for a failed native call. The extension calls this."""
    error = _CLASSES.get(status, Error)(message)
    if (cause := _take_cause(message)) is not None:
        if not isinstance(cause, Exception):
            return cause
        error.__cause__ = cause
    if isinstance(error, OutOfMemoryError):
        error.requested = shortage.requested
        error.purpose = shortage.purpose
        error.limit = shortage.limit or None
        error.needed = shortage.needed
    return error
