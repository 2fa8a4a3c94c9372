"""Matrices and vectors as people have them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sparsefront as sf
from hypothesis import given
from hypothesis import strategies as st
from matrices import assert_close, definite, dense, general

FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]
CONTAINERS = [getattr(sp, f"{name}_{kind}") for name in FORMATS for kind in ("array", "matrix")]
TYPES = ["bool", "int8", "uint16", "int64", "float32", "float64", "complex64", "complex128"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    read_only,
    misaligned,
    lambda array: array.repeat(2, axis=0)[::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
]


@given(
    container=st.sampled_from([*CONTAINERS, np.array]),
    types=st.tuples(st.sampled_from(TYPES[1:]), st.sampled_from(TYPES)),
    layout=st.sampled_from(LAYOUTS),
    size=st.integers(1, 30),
    columns=st.sampled_from([(), (1,), (3,)]),
    seed=st.integers(0, 99),
)
def test_any_format_type_and_layout(container, types, layout, size, columns, seed):
    whole = np.abs(general(size, seed=seed).toarray()).round() + 9 * np.eye(size)
    A, b = container(whole.astype(types[0])), layout(np.abs(3 * dense((size, *columns))).astype(types[1]))
    before = pickle.dumps((A, b))
    x, expected = sf.solve(A, b), np.linalg.solve(whole.astype(types[0]), b)
    assert x.dtype == expected.dtype
    assert_close(x, expected)
    assert pickle.dumps((A, b)) == before


def test_lists():
    assert sf.solve([[4, 2], [2, 5]], [8, 12]).tolist() == [1, 2]


@pytest.mark.parametrize("types", [(np.int32, np.int32), (np.int64, np.int64), (np.int64, np.int32)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_unsorted_indices_duplicates_and_spare_room(types, layout):
    A = sp.csr_array((2, 2))
    A.indptr, A.indices = layout(np.array([0, 3, 4], types[0])), layout(np.array([1, 0, 0, 1, 9], types[1]))
    A.data = layout(np.array([1.0, 1.0, 1.0, 4.0, np.nan]))
    f = sf.factorize(A)
    assert f.solve([4, 8]).tolist() == [1, 2]
    assert f.refactor([2, 3, 1, 2]).solve([8, 4]).tolist() == [1, 2]
    assert A.indices.tolist() == [1, 0, 0, 1, 9]


def test_one_triangle(dtype):
    A, b = definite(20, dtype), dense(20, dtype)
    f = sf.factorize(sp.tril(A), triangle="hermitian")
    assert_close(f.refactor(sp.tril(2 * A)).solve(b), np.linalg.solve(2 * A.toarray(), b))


@pytest.mark.parametrize("first", CONTAINERS)
@pytest.mark.parametrize("second", [sp.csr_array, sp.csc_matrix, sp.coo_array, np.array])
def test_refactor_across_formats(first, second):
    A, b = general(12).toarray(), dense(12)
    fewer = np.triu(2 * A)
    assert_close(sf.factorize(first(A)).refactor(second(fewer)).solve(b), np.linalg.solve(fewer, b))


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr"])
def test_refactor_from_data(name):
    A, b = general(12), dense(12)
    A = A.tobsr((2, 3)) if name == "bsr" else A.asformat(name)
    f = sf.factorize(A)
    A.data *= 1 + dense(A.data.shape) / 10
    assert_close(f.refactor(A.data).solve(b), np.linalg.solve(A.toarray(), b))


def test_later_changes_to_the_matrix_do_not_reach_the_factorization():
    A, b = general(12), dense(12)
    f, expected = sf.factorize(A), np.linalg.solve(A.toarray(), b)
    A.data[:], A.indices[:] = 0, 0
    assert_close(copy.copy(f).solve(b), expected)


def test_values_are_refused_once_scipy_has_sorted_the_matrix():
    A, b = sp.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 2, 3])), [4, 8]
    f, batch = sf.factorize(A), sf.Batch(A)
    A.sort_indices()
    for refactor in (lambda: f.refactor(2 * A.data), lambda: batch.refactor([A.data])):
        with pytest.raises(sf.InputError, match="entries have moved"):
            refactor()
    assert f.refactor(A).solve(b).tolist() == [1, 2]


def test_diagonals_are_not_taken_for_a_dense_matrix():
    A = sp.dia_array([[4, 1, 0], [1, 3, 1], [0, 1, 2]])
    with pytest.raises(sf.InputError, match="DIA"):
        sf.factorize(A).refactor(A.data)


def test_no_columns():
    assert sf.solve(general(3), np.zeros((3, 0))).shape == (3, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f: f.refactor([[1, 0], [5, 1]]), sf.InputError, r"entry \(1, 0\) is not in"),
        (lambda f: f.refactor(sp.eye(3)), sf.InputError, r"shape \(3, 3\)"),
        (lambda f: f.refactor([1, 2, 3]), sf.InputError, "2 entries, but 3 values"),
        (lambda f: f.refactor([1j, 2]), TypeError, "complex"),
        (lambda f: f.solve([1, 2, 3]), sf.InputError, "expected 2, found 3"),
        (lambda f: f.solve([1, np.inf]), sf.InputError, "row 1"),
        (lambda f: f.solve(1.0), sf.InputError, "vector or a matrix"),
        (lambda f: f.solve(["1", "2"]), TypeError, "numbers"),
        (lambda f: f.solve([1, 2], trans="X"), sf.InputError, "'N', 'T', 'H'"),
        (lambda f: f.factor("L"), sf.InputError, "'lower'"),
        (lambda f: f.inverse_at([-1], [0]), sf.InputError, "from 0 up"),
        (lambda f: f.inverse_at([0, 1], [0]), sf.InputError, "2 rows, but 1 cols"),
        (lambda f: f.sample(-1), sf.InputError, "count must not be negative"),
        (lambda _: sf.factorize([[1]], triangle=True), TypeError, "'triangle'"),
        (lambda _: sf.factorize(np.eye(1, dtype="f")).solve([1e50]), sf.InputError, "too large"),
        (lambda _: sf.factorize([1, 2]), sf.InputError, "two dimensions"),
        (lambda _: sf.factorize(np.eye(2, dtype=np.longdouble)), TypeError, "double precision"),
        (lambda _: sf.factorize([[1]], metod="lu"), TypeError, "'metod': there is no such option"),
        (lambda _: sf.factorize([[1]], method="fast"), sf.InputError, "'method'.*cholesky"),
        (lambda _: sf.factorize([[1]], tolerance="low"), TypeError, "'tolerance'"),
        (lambda _: sf.factorize([[1]], device="cuda:99"), sf.DeviceError, "CUDA is not available"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(call, error, message):
    f = sf.factorize([[1, 0], [0, 4]])
    with pytest.raises(error, match=message):
        call(f)
    assert f.solve([1, 8]).tolist() == [1, 2]
