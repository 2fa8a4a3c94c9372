"""The keyword arguments that every solver takes."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from ._native import Analysis

Trans = Literal["N", "T", "H"]


class Options(TypedDict, total=False):
    """docs/guide/python.md describes these."""

    device: str
    threads: int | None
    triangle: Literal["symmetric", "hermitian", "skew-symmetric"] | None
    method: Literal["auto", "cholesky", "ldl", "lu", "qr"]
    matrix_type: Literal["general", "symmetric", "hermitian", "positive-definite"] | None
    route: str
    engine: Literal["native", "cusolver"]
    ordering: Literal["auto", "minimum-degree", "nested-dissection", "natural"] | ArrayLike
    analysis: Analysis | None
    derived_from: tuple[Analysis, ArrayLike] | None
    expected_factorizations: int | None
    allow_singular: bool
    least_norm: bool
    rank_tolerance: float | None
    quasi_definite: tuple[ArrayLike, float] | None
    best_effort: Literal["refinement", "fgmres", "full"] | None
    tolerance: float | None
    refine_above: float | None
    check: bool
    mixed_precision: bool
    stay_on_gpu: bool
    progress: bool | Callable[[str, float], object] | None


def for_native(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as the native solvers take them. `triangle` travels with the matrix."""
    progress = options.get("progress")
    if isinstance(progress, bool):
        progress = _draw_bar if progress else None
    return {**options, "triangle": None, "progress": progress}


def _draw_bar(phase: str, share: float) -> None:
    """Draws the bar of a phase on stderr, and erases it once the phase is over."""
    line = f"{phase:<12} [{'#' * round(30 * share):<30}] {share:4.0%}"
    print(line if share < 1 else " " * len(line), end="\r", file=sys.stderr, flush=True)
