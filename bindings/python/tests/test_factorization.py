"""Each result of a factorization, beside dense arithmetic."""

import functools
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as spla
import sparsefront as sf
from matrices import assert_close, definite, dense, general, poisson, tolerance


@pytest.mark.parametrize("shape", [(30, 30), (40, 25), (25, 40)])
@pytest.mark.parametrize("trans", ["N", "T", "H"])
def test_solves(dtype, shape, trans):
    A = general(shape[0], dtype, cols=shape[1])
    whole = {"N": A, "T": A.T, "H": A.conj().T}[trans].toarray()
    f, b = sf.factorize(A), dense((len(whole), 2), np.result_type(dtype, np.complex64))
    assert_close(f.solve(b, trans), np.linalg.pinv(whole) @ b)
    assert f.report.backward_error <= tolerance(dtype)
    assert f.report.method == ("lu" if shape[0] == shape[1] else "qr")


def test_inertia_determinant_and_condition(dtype):
    A = definite(30, dtype).toarray() - 16 * np.diag(np.arange(30) < 7).astype(dtype) * 2
    f = sf.factorize(A)
    assert f.inertia() == (23, 7, 0)
    assert np.allclose(f.slogdet(), np.linalg.slogdet(A))
    assert 0.01 < f.reciprocal_condition() <= 1


def test_inverse(dtype):
    A = general(30, dtype).tocoo()
    twice = sp.coo_array((np.tile(A.data / 2, 2), (np.tile(A.row, 2), np.tile(A.col, 2))))
    f, inverse = sf.factorize(twice), np.linalg.inv(A.toarray())
    assert_close(f.inverse_diagonal(), inverse.diagonal())
    assert_close(f.inverse_on_pattern().toarray(), inverse * (A.toarray() != 0))
    assert_close(f.inverse_at(A.row, A.col), inverse[A.row, A.col])
    assert_close(f.solve_entries(sp.eye(30, 2, dtype=dtype), [1, 0, 5]), inverse[[1, 0, 5], :2])
    assert_close(f.solve_entries(np.eye(30)[3], [3], "T"), inverse[3, [3]])


def test_factors(dtype):
    A, b = general(30, dtype), dense(30, dtype)
    f = sf.factorize(A)
    names = ["row-scaling", "row-permutation", "lower", "diagonal", "upper", "column-permutation", "column-scaling"]
    assert_close(functools.reduce(operator.matmul, map(f.factor, names)).toarray(), A.toarray())
    assert_close(f.multiply_by("left", b, "H"), f.factor("left").conj().T @ b)
    assert_close(A @ f.solve_with("right", f.solve_with("left", b)), b)


def test_samples():
    f = sf.factorize(poisson(4))
    assert np.allclose(np.cov(f.sample(20_000, seed=1)), np.linalg.inv(poisson(4).toarray()), atol=0.02)
    assert np.array_equal(f.sample(seed=2), f.sample(seed=2))
    assert not np.array_equal(f.sample(), f.sample())


def test_gradients():
    A, b, dx = general(20), dense(20), dense(20, seed=1)
    f, inverse, entries = sf.factorize(A), np.linalg.inv(A.toarray()), A.tocoo()
    gradient = f.gradient(b, f.solve(b), dx)
    assert_close(gradient.b, inverse.T @ dx)
    assert_close(gradient.values, -(inverse.T @ dx)[entries.row] * (inverse @ b)[entries.col])
    assert_close(f.logdet_gradient(), inverse[entries.col, entries.row])


def test_singular_matrices():
    with pytest.raises(np.linalg.LinAlgError, match="allow_singular=True") as raised:
        sf.solve(np.diag([1, 0, 1]), [1, 1, 1])
    assert (raised.type, pickle.loads(pickle.dumps(raised.value)).unknown) == (sf.SingularError, 1)
    with pytest.raises(sf.NotPositiveDefiniteError) as raised:
        sf.factorize(np.diag([1, 1, -1]), method="cholesky")
    assert raised.value.unknown == 2

    f = sf.factorize([[1, -1], [-1, 1]], allow_singular=True, least_norm=True)
    assert_close(f.solve([2, -2]), [1, -1])
    assert_close(abs(f.null_space()), np.full((2, 1), 0.5**0.5))
    with pytest.raises(sf.SingularError, match="inconsistent"):
        f.solve([1, 1])


def test_near_singularity_is_a_warning_at_the_callers_line():
    A = scipy.linalg.hilbert(14)
    with pytest.warns(sf.NearSingularWarning) as caught:
        x = sf.solve(A, A @ np.ones(14))
    assert np.allclose(A @ x, A @ np.ones(14))
    assert (caught[0].filename, caught[0].message.unknown in range(14)) == (__file__, True)


def test_options_analyses_and_estimates():
    A, order = poisson(10), np.arange(100)[::-1]
    analysis = sf.analyse(A, ordering=order)
    assert analysis.factor_entries == sf.analyse(A, ordering="natural").factor_entries > sf.analyse(A).factor_entries
    assert sf.factorize(2 * A, analysis=analysis, device="cpu", threads=1).report.analyses == 0
    assert sorted(sf.factorize(A, derived_from=(analysis, order)).analysis.permutation) == list(range(100))
    assert sf.estimate(A).method == "cholesky"
    assert sf.estimate(A, 1000).cpu_bytes > sf.estimate(A).cpu_bytes
    assert sf.factorize([[0, 1], [1, 0]], quasi_definite=([1, -1], 1e-8)).report.replaced_pivots > 0


def test_linear_operator():
    A, b = poisson(12), dense(144)
    inverse = sf.factorize(A).as_linear_operator()
    lowest = spla.eigsh(A, 1, sigma=0, OPinv=inverse, v0=b, return_eigenvectors=False)
    assert_close(lowest, [8 * np.sin(np.pi / 26) ** 2])
    for iterate in (spla.cg, spla.gmres):
        assert iterate(A + 1e-4 * sp.eye(144), b, M=inverse, maxiter=4)[1] == 0
    B = general(9, "complex128")
    assert_close(sf.factorize(B).as_linear_operator().H @ np.eye(9), np.linalg.inv(B.toarray()).conj().T)


def test_pickles_hold_the_latest_factors(dtype):
    A, b = general(30, dtype), dense(30, dtype)
    copy = pickle.loads(pickle.dumps(sf.factorize(A, progress=lambda *_: None).refactor(2 * A)))
    assert_close(copy.solve(b), np.linalg.solve(2 * A.toarray(), b))
    assert copy.report.factorizations == 0
    assert_close(copy.refactor(A).solve(b), np.linalg.solve(A.toarray(), b))


@pytest.mark.parametrize(
    ("A", "options"),
    [([[1, 0], [0, 1], [1, 1]], {}), ([[1, -1], [-1, 1]], {"allow_singular": True, "least_norm": True})],
)
def test_pickles_without_factors(A, options):
    b = np.array(A) @ [1, -1]
    assert_close(pickle.loads(pickle.dumps(sf.factorize(A, **options))).solve(b), [1, -1])


def test_a_pickle_of_the_first_version_opens():
    f = pickle.loads((Path(__file__).parent / "version-1.pickle").read_bytes())
    assert_close(f.solve([8, 12]), [1, 2])
    assert (f.report.method, f.report.factorizations) == ("ldl", 0)
