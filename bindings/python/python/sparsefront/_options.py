"""The keyword arguments that every solver takes."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ._native import Analysis

Trans = Literal["N", "T", "H"]
Triangle = Literal["symmetric", "hermitian", "skew-symmetric"]


class Options(TypedDict, total=False):
    """docs/guide/python.md describes these."""

    device: str
    gpus: Sequence[int] | None
    threads: int | None
    triangle: Triangle | None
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
    out_of_core: bool
    progress: bool | Callable[[str, float], object] | None


def for_native(options: Mapping[str, Any], gpu: int | None) -> dict[str, Any]:
    """The options as the native solvers take them, for a matrix on this GPU. `triangle` travels with the matrix."""
    progress, device = options.get("progress"), options.get("device")
    if gpu is not None and device in (None, "auto") and options.get("gpus") is None:
        device = f"cuda:{gpu}"
    if isinstance(progress, bool):
        progress = _draw_bar if progress else None
    return {**options, "triangle": None, "progress": progress, "device": device}


def _draw_bar(phase: str, share: float) -> None:
    """Draws the bar of a phase on stderr, and erases it once the phase is over."""
    line = f"{phase:<12} [{'#' * round(30 * share):<30}] {share:4.0%}"
    print(line if share < 1 else " " * len(line), end="\r", file=sys.stderr, flush=True)


def are_same(first: Any, second: Any) -> bool:
    """Whether two sets of options, or two values of an option, are equal. A value may be an array or hold one."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(are_same(first[name], second[name]) for name in first)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(are_same, first, second))
    return first is second or np.array_equal(first, second)
