"""Exceptions and warnings."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning


class Error(Exception):
    """The base of the solver's exceptions. `unknown` is the column of the matrix that is to blame, if one is."""

    mpi_rank: int | None = None
    """The first MPI rank that failed, if the ranks did not all fail alike."""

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

    `errors` has their exceptions by their numbers. `x` is what the call would have returned, with NaN for them.
    """

    errors: dict[int, Error]
    x: Any


class OutOfMemoryError(Error, MemoryError):
    """The host or the GPU has too little memory."""


class DeviceError(Error, RuntimeError):
    """The GPU that was asked for is missing, or has failed."""


class NearSingularWarning(LinAlgWarning):
    """An answer passed its check, but may be far from the true solution. `unknown` is the least determined one."""

    def __init__(self, message: str, unknown: int | None = None) -> None:
        super().__init__(message)
        self.unknown = unknown


def warn_if_near_singular(
    unknown: int | None, options: Mapping[str, Any], matrix: str = "the matrix", stacklevel: int = 3
) -> None:
    """A caller who allows a singular matrix gets no warning. By default it points at the user's line."""
    if unknown is not None and not options.get("allow_singular"):
        message = f"{matrix} is near singular, so x may be inaccurate: unknown {unknown} is the least determined"
        warnings.warn(NearSingularWarning(message, unknown), stacklevel=stacklevel)


def check_batch(errors: dict[int, Error], result: Any) -> None:
    """Raises `BatchError` if any system failed."""
    if errors:
        first = min(errors)
        message = f"{len(errors)} of the batch's systems failed, first system {first}: {errors[first]}"
        failure = BatchError(message, errors[first].unknown)
        failure.errors, failure.x = errors, result
        raise failure


def warn_for_batch(near_singular: dict[int, int], options: Mapping[str, Any]) -> None:
    if near_singular:
        first = min(near_singular)
        warn_if_near_singular(near_singular[first], options, f"system {first} (the first of {len(near_singular)})", 5)
