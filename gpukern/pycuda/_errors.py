"""PyCUDA's exceptions, and how the layer refuses and warns."""

import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import gpukern as gk
from gpukern._errors import users_stacklevel

LogicError = gk.DeviceError

SHARING = "access between devices or processes"
TEXTURES = "textures and surfaces"
DYNAMIC_PARALLELISM = "dynamic parallelism"


class CompileError(gk.CompileError):
    """Source does not compile. `stderr` has the compiler's messages."""

    def __init__(
        self,
        msg: str,
        command_line: Sequence[str] = (),
        stdout: str | None = None,
        stderr: str | None = None,
    ) -> None:
        super().__init__(msg)
        self.msg, self.command_line, self.stdout, self.stderr = msg, command_line, stdout, stderr


class LinkError(CompileError, gk.DeviceError):
    """In PyCUDA the driver links, so programs catch a LogicError."""


class RefusedLaunch(gk.LaunchError, gk.DeviceError):
    """PyCUDA raises a LogicError for some impossible launches and a LaunchError for others."""


class UnsupportedError(gk.Error, NotImplementedError):
    """A feature of PyCUDA that gpukern.pycuda lacks."""


class UnsupportedImport(UnsupportedError, ImportError):
    """Programs that can do without a module catch ImportError."""


def lacks(feature: str, use: str) -> str:
    return f"gpukern.pycuda does not support {feature}, which {use} needs"


def refuse(feature: str, use: str) -> NoReturn:
    raise UnsupportedError(lacks(feature, use))


def placeholder(feature: str, name: str) -> type:
    """Stands for a class, function or enum. It can be imported, and raises when it is used."""

    class Unsupported(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
            refuse(feature, name)

        def __getattr__(cls, attribute: str) -> NoReturn:
            if attribute.startswith("_"):
                raise AttributeError(attribute)
            refuse(feature, f"{name}.{attribute}")

    return Unsupported(name, (), {"__doc__": f"Unsupported: {feature}."})


def warn(message: str) -> None:
    """Warn about the line that called gpukern."""
    warnings.warn(message, stacklevel=users_stacklevel())
