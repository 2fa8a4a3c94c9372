"""The tests of the installed SciPy with our functions in place of its own, and what those tests leave out."""

import warnings
from unittest import mock

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from matrices import assert_close, definite, dense, general
from scipy.sparse.linalg import _dsolve
from sparsefront import compat

with mock.patch.multiple(_dsolve, spsolve=compat.spsolve, splu=compat.splu, factorized=compat.factorized):
    from scipy.sparse.linalg._dsolve.tests import test_linsolve as theirs


class TestFactorized(theirs.TestFactorized):
    pass


class TestLinsolve(theirs.TestLinsolve):
    pass


class TestSplu(theirs.TestSplu):
    # These two test SuperLU's internals, as docs/guide/python.md explains.
    test_lu_refcount = None
    test_natural_permc = None


def test_scipys_tests_call_our_functions():
    assert (theirs.spsolve, theirs.splu, theirs.factorized) == (compat.spsolve, compat.splu, compat.factorized)


@pytest.mark.parametrize("make", [general, definite])
def test_factors_of_a_badly_scaled_matrix(make, dtype):
    scaling = sp.csc_array(np.diag(4.0 ** np.arange(-6, 6)).astype(dtype))
    A = sp.csc_array(scaling @ make(12, dtype) @ scaling)
    lu = compat.splu(A)
    product = (lu.L @ lu.U).toarray()[np.ix_(lu.perm_r, lu.perm_c)]
    assert_close(scaling.power(-1) @ product @ scaling.power(-1), make(12, dtype).toarray())
    assert (sp.triu(lu.L) != sp.eye(12)).nnz == sp.tril(lu.U, -1).nnz == 0


def test_nan_is_no_error():
    A, b = general(5), dense((5, 2))
    b[0, 1] = np.nan
    x = compat.spsolve(A, b)
    assert_close(A @ x[:, 0], b[:, 0])
    assert np.isnan(x[:, 1]).all()
    A.data[0] = np.nan
    with pytest.warns(compat.MatrixRankWarning):
        assert np.isnan(compat.spsolve(A, b[:, 0])).all()


def test_public_matrices_that_scipy_solves(public_matrices):
    solved = 0
    for path in sorted(public_matrices.glob("*.mtx.gz")):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            A = sp.csc_array(scipy.io.mmread(path)) * 1.0
            b = A @ dense(A.shape[1])
            if A.shape[0] != A.shape[1] or not np.allclose(_dsolve.spsolve(A, b), dense(A.shape[1]), atol=1e-3):
                continue
        x, solved = compat.spsolve(A, b), solved + 1
        assert abs(A @ x - b).max() <= 1e-12 * (abs(A) @ abs(x) + abs(b)).max(), path.name
    assert solved > 20
