"""The factors of a matrix whose rows are spread over MPI ranks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

from . import _native
from ._dense import apply_linear, as_array
from ._errors import InputError, warn_if_near_singular
from ._frameworks import NUMPY, AnyArray, element_type
from ._options import Trans, for_native
from ._pattern import Pattern
from ._reports import Inertia, LogDeterminant, Report
from ._stored import Stored
from ._team import Team, free_dropped_duplicates

_Value = TypeVar("_Value")


class DistributedFactorization:
    """The factors of a square matrix on MPI ranks, from `factorize` with `comm`.

    Each rank has a block of consecutive rows of A, and the same rows of b and x. Every method is collective: all ranks
    must call it, and it raises on all or on none. The properties need no other rank.
    """

    def __init__(self, team: Team, A: Any, options: Mapping[str, Any], b: Any = None) -> None:
        """It runs within a call of the team. Given a right-hand side, it works in the higher precision of A and b."""
        if options.get("gpus") is not None:
            raise InputError("an MPI rank works on one device, so name it by the option 'device', not 'gpus'")
        matrix = None if A is None else Stored.of(A, options.get("triangle"))
        shape, name = ((0, 0), None) if matrix is None else (matrix.shape, matrix.dtype.name)
        blocks = team.gather((tuple(map(int, shape)), name, _precision(b)))
        shapes, names, precisions = zip(*blocks, strict=True)
        _check_not_replicated(shapes)
        counts = [rows for rows, _ in shapes]
        dtype = np.dtype(_common("element type of the matrix", names, counts, TypeError) or np.float64)
        dtype = element_type(dtype, *(np.dtype(name) for name in precisions if name))
        gpu = None if matrix is None else matrix.framework.gpu
        if matrix is None or not matrix.shape[0]:
            matrix = Stored.of(np.zeros(shape, dtype))
        matrix = matrix.astype(dtype)
        self._team, self._counts, self._pattern = team, counts, Pattern(matrix)
        self._solver = _native.Distributed(team.native, dtype.char, matrix, for_native(options, gpu))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the whole matrix."""
        return sum(self._counts), sum(self._counts)

    @property
    def rows(self) -> slice:
        """The rows of the whole matrix that are this rank's."""
        start = sum(self._counts[: self._team.rank])
        return slice(start, start + self._pattern.shape[0])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type of the factors, whose precision every result has."""
        return self._pattern.dtype

    @property
    def report(self) -> Report:
        """What has been done so far. Only the device and the times differ between the ranks."""
        return Report(**self._solver.report())

    def __repr__(self) -> str:
        size, ranks = self.shape[0], len(self._counts)
        return f"<sparsefront.DistributedFactorization of a {size} by {size} {self.dtype} matrix on {ranks} ranks>"

    def refactor(self, A: Any) -> DistributedFactorization:
        """Factorizes new values of this rank's rows, as `Factorization.refactor` does. With no rows, A may be None."""

        def body() -> None:
            self._check_given(A, "the matrix")
            self._solver.refactor(self._pattern.lend_values(np.zeros(0, self.dtype) if A is None else A))

        self._team.call("refactor", body)
        return self

    def solve(self, b: Any, trans: Trans = "N") -> AnyArray:
        """Solves with A, Aᵀ ("T") or Aᴴ ("H") for this rank's rows of a vector or of columns, and gives its rows of x.

        A rank with no rows may pass None, and then gets None.
        """
        x, near_singular = self._team.call("solve", partial(self._solve, b, trans))
        warn_if_near_singular(near_singular, {})
        return x

    def _solve(self, b: Any, trans: str) -> tuple[AnyArray, int | None]:
        """x, and the unknown at which the matrix is near singular. It runs within a call of the team."""
        self._check_given(b, "the right-hand side")
        (framework, array), rows = (NUMPY, np.zeros(0)) if b is None else as_array(b), self._pattern.shape[0]
        if array.ndim not in (1, 2) or array.shape[0] != rows:
            raise InputError(f"the right-hand side has the shape {tuple(array.shape)}, but the rank has {rows} rows")
        own = element_type(framework.dtype(array)).name, tuple(map(int, array.shape[1:]))
        names, shapes = zip(*self._team.gather(own), strict=True)
        name = _common("element type of the right-hand side", names, self._counts, TypeError)
        shape = _common("shape of a row of the right-hand side", shapes, self._counts, InputError)
        if not rows:
            array = framework.empty((0, *shape), np.dtype(name))
        x, near_singular = apply_linear(partial(self._solver.solve, trans), array, self.dtype, rows)
        return None if b is None else x, near_singular

    def _check_given(self, operand: Any, what: str) -> None:
        if operand is None and self._pattern.shape[0]:
            raise InputError(f"{what} is None, but the rank has {self._pattern.shape[0]} rows")

    def inertia(self) -> Inertia:
        """The numbers of positive, negative and zero eigenvalues of a symmetric or Hermitian matrix."""
        return Inertia(*self._team.call("inertia", self._solver.inertia))

    def slogdet(self) -> LogDeterminant:
        """The sign of the determinant, and the logarithm of its modulus."""
        return LogDeterminant(*self._team.call("slogdet", self._solver.determinant))

    def reciprocal_condition(self) -> float:
        """An estimate of the reciprocal of the equilibrated matrix's condition number."""
        return self._team.call("reciprocal_condition", self._solver.reciprocal_condition)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a factorization on MPI ranks cannot be pickled or copied, since no rank has all its factors")


def start(
    name: str,
    comm: object,
    A: Any,
    options: Mapping[str, Any],
    then: Callable[[DistributedFactorization], _Value],
    b: Any = None,
) -> _Value:
    """The collective call of this name, which makes a factorization with no factors yet and passes it to `then`."""
    team = Team(comm)

    def body() -> _Value:
        free_dropped_duplicates()
        return then(DistributedFactorization(team, A, options, b))

    return team.call(name, body)


def _precision(b: Any) -> str | None:
    """The name of the real type that has b's precision, unless this rank has none of b."""
    if b is None:
        return None
    framework, array = as_array(b)
    return None if 0 in array.shape else np.finfo(element_type(framework.dtype(array))).dtype.name


def _common(what: str, values: tuple[_Value, ...], counts: list[int], error: type[Exception]) -> _Value:
    """The value on which the ranks that have rows must agree."""
    first, *others = [rank for rank, rows in enumerate(counts) if rows] or [0]
    for rank in others:
        if values[rank] != values[first]:
            raise error(f"the {what} is {values[first]} on rank {first}, but {values[rank]} on rank {rank}")
    return values[first]


def _check_not_replicated(shapes: tuple[tuple[int, int], ...]) -> None:
    if len(shapes) > 1 and all(rows == cols == shapes[0][0] > 0 for rows, cols in shapes):
        raise InputError(
            "every rank has given a square matrix; give each its own rows of the whole, with all the columns, "
            "or give one the whole matrix and the others None"
        )
