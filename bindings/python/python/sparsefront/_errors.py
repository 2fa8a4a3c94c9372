"""Exceptions and warnings."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgWarning


class Error(Exception):
    """The base of the solver's exceptions. `unknown` is the column of the matrix that is to blame, if one is."""

    def __init__(self, message: str, unknown: int | None = None) -> None:
        super().__init__(message)
        self.unknown = unknown


class InputError(Error, ValueError):
    """An argument is at fault."""


class NumericalError(Error, np.linalg.LinAlgError):
    """The input is well formed, but the system could not be solved."""


class SingularError(NumericalError):
    """The matrix is singular. Under `allow_singular`, a right-hand side is also outside its range."""


class NotPositiveDefiniteError(NumericalError):
    """Cholesky met a pivot that is not positive."""


class BatchError(NumericalError):
    """Some systems of a batch failed.

    `errors` has their exceptions by their numbers. `x` has NaN for them, and the checked answers of the others.
    """

    errors: dict[int, Error]
    x: NDArray[Any] | list[NDArray[Any]]


class OutOfMemoryError(Error, MemoryError):
    """The host or the GPU has too little memory."""


class DeviceError(Error, RuntimeError):
    """The GPU that was asked for is missing, or has failed."""


class NearSingularWarning(LinAlgWarning):
    """An answer passed its check, but may be far from the true solution. `unknown` is the least determined one."""

    def __init__(self, message: str, unknown: int | None = None) -> None:
        super().__init__(message)
        self.unknown = unknown


def warn_if_near_singular(unknown: int | None, matrix: str = "the matrix", stacklevel: int = 3) -> None:
    """By default the warning points at the line that called the caller."""
    if unknown is not None:
        message = f"{matrix} is near singular, so x may be inaccurate: unknown {unknown} is the least determined"
        warnings.warn(NearSingularWarning(message, unknown), stacklevel=stacklevel)
