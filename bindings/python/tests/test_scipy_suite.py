"""The tests of the installed SciPy, with our functions in place of its own."""

from unittest import mock

import pytest
from scipy.sparse.linalg import _dsolve
from sparsefront import compat

with mock.patch.multiple(_dsolve, spsolve=compat.spsolve, splu=compat.splu, factorized=compat.factorized):
    theirs = pytest.importorskip("scipy.sparse.linalg._dsolve.tests.test_linsolve")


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
