"""The calls that start from a matrix."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from . import _native
from ._dense import as_array, natural
from ._distributed import DistributedFactorization, start
from ._errors import warn_if_near_singular
from ._factorization import Factorization
from ._frameworks import AnyArray, element_type
from ._native import Analysis
from ._options import Options, Triangle
from ._reports import Estimate
from ._stored import Stored

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm
    from typing_extensions import Unpack

_Factorization = TypeVar("_Factorization", Factorization, DistributedFactorization)


def solve(A: Any, b: Any, *, comm: Intracomm | None = None, **options: Unpack[Options]) -> AnyArray:
    """Solves A x = b for a vector or for columns, by least squares if A is not square, and checks the answer.

    With `comm`, A, b and x are this MPI rank's rows of a square system, as for `factorize`.
    """
    if comm is not None:
        x, near_singular = start("sparsefront.solve", comm, A, options, lambda made: made._solve(b, "N"), b)
    else:
        matrix, (framework, b) = Stored.of(A, options.get("triangle")), as_array(b)
        # The higher of the two precisions is used, but a real matrix stays real even for a complex b.
        matrix = matrix.astype(element_type(matrix.dtype, np.finfo(element_type(framework.dtype(b))).dtype))
        x, near_singular = Factorization(matrix, {"expected_factorizations": 1, **options})._solve(b, "N")
    warn_if_near_singular(near_singular, options)
    return x


@overload
def factorize(A: Any, *, comm: None = None, **options: Unpack[Options]) -> Factorization: ...
@overload
def factorize(A: Any, *, comm: Intracomm, **options: Unpack[Options]) -> DistributedFactorization: ...
def factorize(
    A: Any, *, comm: Intracomm | None = None, **options: Unpack[Options]
) -> Factorization | DistributedFactorization:
    """Analyses and factorizes A, for any number of solves and of later values.

    With `comm`, an mpi4py communicator, all its ranks make this call. Each gives a block of consecutive rows of a
    square matrix, in the order of the ranks, or None if it has no rows.
    """
    if comm is not None:
        return start("sparsefront.factorize", comm, A, options, _factorized)
    return _factorized(_unfactorized(A, options))


def analyse(A: Any, *, comm: Intracomm | None = None, **options: Unpack[Options]) -> Analysis:
    """Orders the unknowns of A and plans its factorization, for the option `analysis`.

    With `comm`, A is this MPI rank's rows, as for `factorize`, and every rank gets the analysis of the whole matrix.
    """
    if comm is not None:
        return start("sparsefront.analyse", comm, A, options, lambda made: made._solver.analyse())
    return _unfactorized(A, options).analysis


def load_analysis(path: str | PathLike[str], A: Any, triangle: Triangle | None = None) -> Analysis:
    """Reads a file from `Analysis.save`. A must have the pattern that the analysis was made for."""
    matrix = Stored.of(A, triangle)
    return _native.load_analysis(Path(path).read_bytes(), replace(matrix, values=np.ones(len(matrix.values))))


def estimate(A: Any, right_hand_sides: int = 1, **options: Unpack[Options]) -> Estimate:
    """Tells what factorizing A and solving for this many columns at once will need, without doing either."""
    return Estimate(**_unfactorized(A, options)._solver.estimate(natural(right_hand_sides, "right_hand_sides")))


def _unfactorized(A: Any, options: Options) -> Factorization:
    return Factorization(Stored.of(A, options.get("triangle")), options)


def _factorized(factorization: _Factorization) -> _Factorization:
    factorization._solver.factorize()
    return factorization
