"""What SciPy's own tests of its functions leave out."""

import warnings

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from matrices import assert_close, definite, dense, general
from scipy.sparse.linalg import spsolve
from sparsefront import compat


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


def test_a_solution_may_decay_to_zero(dtype):
    lu, u = compat.splu(sp.csc_array(general(8, dtype)), options={"ColPerm": 2}), np.ones(8, dtype)
    for _ in range(500):
        u = lu.solve(u)
    assert (u.dtype, u.any()) == (dtype, False)


def test_public_matrices_that_scipy_solves(public_matrices):
    solved = 0
    for path in sorted(public_matrices.glob("*.mtx.gz")):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            A = sp.csc_array(scipy.io.mmread(path)) * 1.0
            b = A @ dense(A.shape[1])
            if A.shape[0] != A.shape[1] or not np.allclose(spsolve(A, b), dense(A.shape[1]), atol=1e-3):
                continue
        x, solved = compat.spsolve(A, b), solved + 1
        assert abs(A @ x - b).max() <= 1e-12 * (abs(A) @ abs(x) + abs(b)).max(), path.name
    assert solved > 20
