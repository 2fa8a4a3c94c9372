"""Ipopt with our library beside Ipopt with MUMPS."""

import pytest
from ipopt import run
from problems import PROBLEMS


def test_it_reaches_the_same_optima_in_about_as_many_iterations(libraries):
    iterations = {"ours": 0, "theirs": 0}
    # MUMPS takes minutes for that one.
    for name in PROBLEMS.keys() - {"heating-3d-37"}:
        problem = PROBLEMS[name]()
        # The cost exceeds the optimum by the sum of all complementarities, but Ipopt bounds only the largest. By
        # default a large problem stops wrong in its fourth digit, and rounding decides at which iterate.
        each = 1e-7 / problem.x.numel()
        solvers = [str(libraries / "libsparsefront_pardiso.so"), "mumps"]
        ours, theirs = (run(problem, solver, compl_inf_tol=each) for solver in solvers)
        assert (name, ours.status) == (name, theirs.status) == (name, "Solve_Succeeded")
        assert ours.cost == pytest.approx(theirs.cost, rel=1e-6, abs=1e-8), name
        iterations["ours"] += ours.iterations
        iterations["theirs"] += theirs.iterations
    assert iterations["ours"] <= 1.15 * iterations["theirs"]
