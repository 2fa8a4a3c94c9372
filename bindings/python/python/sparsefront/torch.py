"""`solve` and `logdet` for PyTorch's sparse tensors, with derivatives for the values and for b.

The forward and backward passes share one factorization, and calls on one pattern share one analysis.

If `values` is given, A gives only the pattern, and `values` stands for its values in their stored order. Second
derivatives need this, since PyTorch's own operations on sparse tensors drop them.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ._dense import Array
from ._errors import InputError, SingularError
from ._options import Options
from ._pool import Lease, clear_cache
from ._stored import Stored

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["clear_cache", "logdet", "solve"]

_COLUMNS_AT_ONCE = 64
"""The second derivative of `logdet` goes through the inverse this many columns at a time."""


def solve(A: Tensor, b: Tensor, *, values: Tensor | None = None, **options: Unpack[Options]) -> Tensor:
    """Solves A x = b for a vector or for columns. A batch of matrices takes as many right-hand sides."""
    dtype, instances = torch.promote_types((A if values is None else values).dtype, b.dtype), _instances(A, values)
    leading = A.shape[:-1]
    if b.shape[: len(leading)] != leading or b.ndim > A.ndim:
        raise InputError(f"b has the shape {tuple(b.shape)}, which does not suit a matrix of shape {tuple(A.shape)}")
    columns = b.to(dtype).reshape(len(instances), A.shape[-1], math.prod(b.shape[len(leading) :]))
    xs = []
    for (rows, cols, entries), rhs in zip(instances, columns, strict=True):
        entries = entries.to(dtype)
        xs.append(_Solve.apply(entries, rhs, _System.factorized(A.shape[-1], rows, cols, entries, options), False))
    return torch.stack(xs).reshape(b.shape)


def logdet(A: Tensor, *, values: Tensor | None = None, **options: Unpack[Options]) -> Tensor:
    """The logarithm of the determinant of A, or of each in a batch. As in `torch.logdet`, a negative one gives NaN."""
    results = []
    for rows, cols, entries in _instances(A, values):
        try:
            results.append(
                _LogDeterminant.apply(entries, _System.factorized(A.shape[-1], rows, cols, entries, options))
            )
        except SingularError:
            if entries.requires_grad:
                raise
            results.append(entries.new_tensor(-math.inf))
    return torch.stack(results).reshape(A.shape[:-2])


def _instances(A: Tensor, values: Tensor | None) -> list[tuple[Tensor, Tensor, Tensor]]:
    """The rows, the columns and the values of each matrix in A. The values stay in A's graph of derivatives."""
    if A.layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc) or A.dense_dim():
        raise TypeError("A must be a sparse tensor of numbers, in the COO, CSR or CSC layout")
    if A.ndim not in (2, 3) or A.shape[-2] != A.shape[-1] or (A.ndim == 3 and not len(A)):
        raise InputError(f"A must be a square matrix or a batch of them, but has the shape {tuple(A.shape)}")
    is_coo = A.layout == torch.sparse_coo
    if values is None:
        A = A.coalesce() if is_coo else A
        values = A.values()
    elif values.shape != (expected := (A._values() if is_coo else A.values()).shape):
        raise InputError(f"values has the shape {tuple(values.shape)}, but those of A have {tuple(expected)}")
    if is_coo:
        *instance, rows, cols = A._indices()
        if not instance:
            return [(rows, cols, values)]
        entries = instance[0].argsort(stable=True).split(torch.bincount(instance[0], minlength=len(A)).tolist())
        return [(rows[own], cols[own], values[own]) for own in entries]
    by_row = A.layout == torch.sparse_csr
    arrays = (A.crow_indices(), A.col_indices()) if by_row else (A.ccol_indices(), A.row_indices())
    instances = []
    for offsets, indices, own in zip(*map(torch.atleast_2d, (*arrays, values)), strict=True):
        lines = torch.repeat_interleave(offsets.diff().long())
        instances.append((lines, indices.long(), own) if by_row else (indices.long(), lines, own))
    return instances


def _numpy(tensor: Tensor) -> Array:
    if tensor.device.type != "cpu":
        raise TypeError(f"the tensors must be on the CPU, but one is on {tensor.device}")
    if tensor.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise TypeError(f"the tensors must be real or complex, in single or double precision: not {tensor.dtype}")
    array: Array = tensor.numpy(force=True)
    return array


@dataclass
class _System:
    """The places of a matrix's entries, and its factors."""

    rows: Tensor
    cols: Tensor
    lease: Lease

    @staticmethod
    def factorized(size: int, rows: Tensor, cols: Tensor, values: Tensor, options: Mapping[str, Any]) -> _System:
        if options.get("triangle") or options.get("allow_singular"):
            raise InputError("the derivatives need a whole, nonsingular matrix, so not `triangle` or `allow_singular`")
        entries = _numpy(values)
        return _System(
            rows, cols, Lease(Stored((size, size), "coo", (_indices(rows), _indices(cols)), entries), options)
        )


def _indices(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.numpy())


class _Solve(torch.autograd.Function):
    """x = A⁻¹ b, or A⁻ᴴ b. The backward pass is a solve of the other kind, so it has derivatives of its own."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, b: Tensor, system: _System, adjoint: bool) -> Tensor:
        x = torch.from_numpy(system.lease.factorization.solve(_numpy(b), "H" if adjoint else "N"))
        ctx.system, ctx.adjoint = system, adjoint
        ctx.save_for_backward(values, x)
        return x

    @staticmethod
    def backward(ctx: Any, dx: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        (values, x), system = ctx.saved_tensors, ctx.system
        db = _Solve.apply(values, dx, system, not ctx.adjoint)
        if not ctx.needs_input_grad[0]:
            return None, db, None, None
        left, right = (x, db) if ctx.adjoint else (db, x)
        return -(left[system.rows] * right[system.cols].conj()).sum(-1), db, None, None


class _LogDeterminant(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, system: _System) -> Tensor:
        sign, modulus = system.lease.factorization.slogdet()
        ctx.system = system
        ctx.save_for_backward(values)
        if values.is_complex():
            return values.new_tensor(complex(modulus, cmath.phase(sign)))
        return values.new_tensor(math.nan if sign == -1 else modulus)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * _AdjointInverse.apply(*ctx.saved_tensors, ctx.system), None


class _AdjointInverse(torch.autograd.Function):
    """The entries of A⁻ᴴ on the pattern of A."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, system: _System) -> Tensor:
        ctx.system = system
        return torch.from_numpy(system.lease.factorization.logdet_gradient())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None]:
        """The entries of −(A⁻¹ W A⁻¹)ᴴ, where W has the weights on the pattern of A."""
        rows, cols, factorization = ctx.system.rows.numpy(), ctx.system.cols.numpy(), ctx.system.lease.factorization
        W = scipy.sparse.csr_array((_numpy(weights), (rows, cols)), shape=factorization.shape)
        size, result = factorization.shape[0], np.empty(len(rows), factorization.dtype)
        for start in range(0, size, _COLUMNS_AT_ONCE):
            units = np.eye(size, min(_COLUMNS_AT_ONCE, size - start), -start)
            columns = factorization.solve(W @ factorization.solve(units))
            inside = (start <= rows) & (rows < start + _COLUMNS_AT_ONCE)
            result[inside] = -columns[cols[inside], rows[inside] - start].conj()
        return torch.from_numpy(result), None
