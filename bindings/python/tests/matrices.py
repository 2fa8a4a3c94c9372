"""Small seeded problems, and their comparison with dense arithmetic."""

import numpy as np
import scipy.sparse as sp


def dense(shape, dtype="float64", seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def general(rows, dtype="float64", seed=0, cols=None):
    """A well-conditioned matrix with an unsymmetric pattern."""
    shape = rows, cols or rows
    kept = np.random.default_rng(seed).random(shape) < 3 / max(shape)
    return sp.csr_array((dense(shape, dtype, seed) * kept + 8 * np.eye(*shape)).astype(dtype))


def definite(size, dtype="float64", seed=0):
    A = general(size, dtype, seed)
    return sp.csr_array(A + A.conj().T)


def poisson(side, dimensions=2):
    line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    A = line
    for _ in range(dimensions - 1):
        A = sp.kronsum(A, line)
    return sp.csr_array(A)


def tolerance(dtype):
    """The backward error that a solve promises."""
    return 1e-12 if np.finfo(dtype).bits == 64 else 1e-4


def assert_close(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    assert np.abs(found - expected).max(initial=0) <= 500 * np.finfo(found.dtype).eps * np.abs(expected).max(initial=0)
