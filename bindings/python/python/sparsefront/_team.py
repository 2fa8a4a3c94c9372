"""The MPI ranks of a distributed factorization, and how one rank's exception reaches the others.

`src/team.rs` runs the collective calls. mpi4py is not imported until the caller has passed one of its communicators.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._errors import Error, InputError

_Value = TypeVar("_Value")

Failure: TypeAlias = tuple[str, bytes | None]
"""An exception's class and message as text, and its pickle if it has one."""

_dropped: list[_native.Team] = []
"""The teams whose duplicate communicators the next new factorization will free.

The garbage collector must not call MPI. It may run on any thread, in a forked child, after MPI has been finalized, or
while mpi4py holds a lock that freeing a communicator would wait for.
"""


class Team:
    """The ranks of a communicator, which the first call duplicates. The caller may then use or free the original."""

    def __init__(self, comm: object) -> None:
        self._mpi: Any = sys.modules.get("mpi4py.MPI")
        self._process_id = os.getpid()
        if self._mpi is None or not isinstance(comm, self._mpi.Intracomm):
            raise TypeError(f"comm must be an intracommunicator of mpi4py, such as MPI.COMM_WORLD, not {comm!r}")
        self._check_usable()
        if comm == self._mpi.COMM_NULL:
            raise InputError("comm is the null communicator, or has been freed")
        self.rank: int = comm.rank
        # A subclass could have methods in Python, which Ctrl-C would interrupt on one rank.
        self.native = _native.Team(self._mpi.Intracomm(comm))
        weakref.finalize(self, _dropped.append, self.native).atexit = False

    def call(self, name: str, body: Callable[[], _Value]) -> _Value:
        """Runs the body of a collective call. If it raises on any rank, all raise the same exception."""
        self._check_usable()
        return self.native.call(name, body)

    def gather(self, value: _Value) -> list[_Value]:
        """Every rank's value, within the body of a call. It must consist of Python's own types."""
        return self.native.gather(value)

    def _check_usable(self) -> None:
        """Raises on this rank alone if it has no way to reach the others."""
        if os.getpid() != self._process_id:
            raise RuntimeError("this factorization belongs to the MPI rank from which the process was forked")
        if not self._mpi.Is_initialized() or self._mpi.Is_finalized():
            raise RuntimeError("MPI has been finalized, or has not been initialized")
        if self._mpi.Query_thread() < self._mpi.THREAD_SERIALIZED and not self._mpi.Is_thread_main():
            raise RuntimeError("MPI was initialized for calls from its main thread only")


def free_dropped_duplicates() -> None:
    """It runs within a call. Ranks drop their teams at different times, so this relies on MPI_Comm_free not waiting."""
    with contextlib.suppress(IndexError):
        while True:
            if (duplicate := _dropped.pop().duplicate) is not None:
                duplicate.Free()


def pack(error: BaseException) -> Failure:
    description = f"{type(error).__name__}: {error}"
    with contextlib.suppress(Exception):
        pickled = pickle.dumps(error)
        # A class whose constructor has arguments of its own pickles, but fails to load.
        pickle.loads(pickled)
        return description, pickled
    return description, None


def unpack(failures: list[Failure | None], rank: int, own: BaseException | None) -> BaseException:
    """The exception to raise. All get that of the first rank that failed, so that one `except` catches it on all."""
    first, (description, pickled) = next((k, failure) for k, failure in enumerate(failures) if failure)
    if own is not None and all(failure and failure[0] == description for failure in failures):
        return own
    error: BaseException = Error(description)
    if pickled is not None:
        with contextlib.suppress(Exception):
            error = own if own is not None and rank == first else pickle.loads(pickled)
    if error is not own:
        error.__cause__ = own
    if not isinstance(error, Error):
        # This is `add_note`, which Python 3.10 lacks.
        vars(error).setdefault("__notes__", []).append(f"It was raised on MPI rank {first}.")
    elif error.mpi_rank is None:
        error.args, error.mpi_rank = (f"on rank {first}: {error}",), first
    return error
