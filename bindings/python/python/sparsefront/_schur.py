"""Eliminating all but some chosen unknowns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from . import _native
from ._dense import Array, apply_linear, as_array, columns, index_list, shaped_like
from ._options import Options, for_native
from ._reports import Report
from ._stored import Stored

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Schur:
    """The Schur complement S = A_BB − A_BI A_II⁻¹ A_IB of the chosen `unknowns` B, in their order."""

    def __init__(self, A: Any, unknowns: ArrayLike, **options: Unpack[Options]) -> None:
        self._matrix, chosen = Stored.lent(A, options.get("triangle")).owned(), index_list(unknowns, "unknowns")
        self.dtype, self._chosen = self._matrix.dtype, len(chosen)
        self._schur = _native.Schur(self.dtype.char, self._matrix, chosen, for_native(options))

    @property
    def report(self) -> Report:
        """What the solver of the interior block A_II has done."""
        return Report(**self._schur.report())

    def refactor(self, A: Any) -> Schur:
        """Takes new values for the whole matrix, as `Factorization.refactor` does."""
        self._schur.refactor(self._matrix.new_values(A)[:, None])
        return self

    def complement(self) -> Array:
        """S as a dense matrix."""
        return self._schur.complement().reshape((self._chosen, self._chosen), order="F")

    def condense(self, b: Any) -> Array:
        """The right-hand side g = b_B − A_BI A_II⁻¹ b_I of the system S x_B = g."""
        return apply_linear(self._schur.condense, b, self.dtype, self._chosen)

    def expand(self, b: Any, chosen: Any) -> Array:
        """All of x, given its `chosen` part x_B."""
        b = as_array(b)
        x = self._schur.expand(columns(b, self.dtype, "b"), columns(as_array(chosen), self.dtype, "chosen"))
        return shaped_like(x, self._matrix.shape[0], b)
