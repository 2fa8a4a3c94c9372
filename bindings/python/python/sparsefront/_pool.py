"""Reusing solvers between calls that each bring a whole matrix, as the steps of a training loop do."""

from __future__ import annotations

import os
import weakref
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._factorization import Factorization
from ._native import Analysis
from ._stored import Stored

_MOST_PATTERNS = 8
"""The patterns that are remembered. The oldest one makes room for a new one."""


@dataclass(eq=False)
class _Pattern:
    matrix: Stored
    options: Mapping[str, Any]
    analysis: Analysis
    idle: deque[Factorization] = field(default_factory=lambda: deque(maxlen=1))
    """The factorization whose lease ended last. Keeping no more bounds the memory."""

    def serves(self, matrix: Stored, options: Mapping[str, Any]) -> bool:
        return (
            (self.matrix.shape, self.matrix.dtype) == (matrix.shape, matrix.dtype)
            and self.matrix.has_entries_of(matrix)
            and self.options.keys() == options.keys()
            and all(_is_same(value, options[name]) for name, value in self.options.items())
        )


_patterns: deque[_Pattern] = deque(maxlen=_MOST_PATTERNS)


class Lease:
    """The sole use of a factorization of this matrix, which goes back to its pattern when the lease is collected."""

    def __init__(self, matrix: Stored, options: Mapping[str, Any]) -> None:
        pattern = next((known for known in _patterns.copy() if known.serves(matrix, options)), None)
        if pattern is None:
            matrix = matrix.owned()
            self.factorization = Factorization(matrix, options)
            pattern = _Pattern(matrix, options, self.factorization.analysis)
            _patterns.append(pattern)
        else:
            try:
                self.factorization = pattern.idle.pop().refactor(matrix.values)
            except IndexError:
                self.factorization = Factorization(matrix.owned(), {"analysis": pattern.analysis, **options})
        weakref.finalize(self, pattern.idle.append, self.factorization)


def clear_cache() -> None:
    """Forgets every pattern, and frees the factors that no pending backward pass needs."""
    _patterns.clear()


def _is_same(first: Any, second: Any) -> bool:
    """Whether two values of an option are equal. They may be arrays, or tuples that hold arrays."""
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return np.array_equal(first, second)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=clear_cache)
