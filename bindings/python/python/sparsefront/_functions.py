"""The calls that start from a matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._dense import Array, as_array, element_type, natural
from ._errors import warn_if_near_singular
from ._factorization import Factorization
from ._native import Analysis
from ._options import Options
from ._reports import Estimate
from ._stored import Stored

if TYPE_CHECKING:
    from typing_extensions import Unpack


def solve(A: Any, b: Any, **options: Unpack[Options]) -> Array:
    """Solves A x = b for a vector or for columns, by least squares if A is not square, and checks the answer."""
    matrix, b = Stored.lent(A, options.get("triangle")), as_array(b)
    # The higher of the two precisions is used, but a real matrix stays real even for a complex b.
    matrix = matrix.astype(element_type(matrix.values.dtype, np.finfo(element_type(b.dtype)).dtype))
    x, near_singular = Factorization(matrix, {"expected_factorizations": 1, **options})._solve(b, "N")
    warn_if_near_singular(near_singular)
    return x


def factorize(A: Any, **options: Unpack[Options]) -> Factorization:
    """Analyses and factorizes A, for any number of solves and of later values."""
    factorization = Factorization(Stored.lent(A, options.get("triangle")).owned(), options)
    factorization._solver.factorize()
    return factorization


def analyse(A: Any, **options: Unpack[Options]) -> Analysis:
    """Orders the unknowns of A and plans its factorization, for the option `analysis`."""
    return _unfactorized(A, options).analysis


def estimate(A: Any, right_hand_sides: int = 1, **options: Unpack[Options]) -> Estimate:
    """Tells what factorizing A and solving for this many columns at once will need, without doing either."""
    return Estimate(**_unfactorized(A, options)._solver.estimate(natural(right_hand_sides, "right_hand_sides")))


def _unfactorized(A: Any, options: Options) -> Factorization:
    matrix = Stored.lent(A, options.get("triangle"))
    return Factorization(matrix.astype(matrix.dtype), options)
