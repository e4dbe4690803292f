"""The exceptions, and which Status becomes which."""

import json


class Error(Exception):
    """The base of stillgraph's own exceptions."""

    __module__ = "stillgraph"


class BuildError(Error, ValueError):
    """An op's rule about types or sizes is broken, or a graph's file is malformed."""

    __module__ = "stillgraph"


class RunError(Error, ValueError):
    """A feed, fetch or output is wrong, or an op refuses the values that it meets."""

    __module__ = "stillgraph"


class DeviceError(Error, RuntimeError):
    """A device is missing, has failed, or cannot run an op."""

    __module__ = "stillgraph"


_BY_STAGE: dict[str, tuple[type[Exception], dict[str, type[Exception]]]] = {
    "build": (BuildError, {"RESOURCE_EXHAUSTED": MemoryError}),
    "device": (DeviceError, {"RESOURCE_EXHAUSTED": MemoryError}),
    "file": (
        OSError,
        {
            "INVALID_ARGUMENT": BuildError,
            "NOT_FOUND": FileNotFoundError,
            "PERMISSION_DENIED": PermissionError,
            "UNIMPLEMENTED": BuildError,
        },
    ),
    "tensor file": (
        OSError,
        {
            "INVALID_ARGUMENT": ValueError,
            "NOT_FOUND": FileNotFoundError,
            "PERMISSION_DENIED": PermissionError,
            "UNIMPLEMENTED": ValueError,
        },
    ),
    "run": (
        DeviceError,
        {
            "DEADLINE_EXCEEDED": TimeoutError,
            "FAILED_PRECONDITION": RunError,
            "INVALID_ARGUMENT": RunError,
            "NOT_FOUND": RunError,
            "RESOURCE_EXHAUSTED": MemoryError,
        },
    ),
}


def exception_for(code: str, message: bytes, stage: str) -> Exception:
    usual, by_code = _BY_STAGE[stage]
    return by_code.get(code, usual)(message.decode(errors="backslashreplace"))


def blame_feed(error: BaseException, name: str) -> None:
    """Puts the name of the feed before the message of an error in converting it."""
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"feed {json.dumps(name, ensure_ascii=False)}: {error.args[0]}",)
