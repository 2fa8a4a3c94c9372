"""Runs Ipopt, from CasADi's wheel, with one linear solver on the problems of `problems.py`.

python benches/ipopt.py mumps|PATH/libsparsefront_pardiso.so [PROBLEM...]
"""

import re
import sys
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import casadi as ca
from problems import PROBLEMS, Problem


class Run(NamedTuple):
    status: str
    cost: float
    iterations: int
    linear_seconds: float
    """The wall-clock time for all the linear systems, with Ipopt's gathering of their values. Its finer timers leave
    out MUMPS's factorizations."""


def run(problem: Problem, solver: str, **settings: float) -> Run:
    """Solves a problem. The settings are further options of Ipopt."""
    zero, positive = ca.vertcat(*problem.zero), ca.vertcat(*problem.positive)
    choice = {"linear_solver": "mumps"} if solver == "mumps" else {"linear_solver": "pardiso", "pardisolib": solver}
    with TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        output = {"print_level": 0, "sb": "yes", "output_file": str(log), "file_print_level": 3}
        output["print_timing_statistics"] = "yes"
        options: dict[str, Any] = {"ipopt": {**choice, **output, **settings}, "print_time": False}
        program = {"x": problem.x, "f": problem.cost, "g": ca.vertcat(zero, positive)}
        ipopt = ca.nlpsol("ipopt", "ipopt", program, options)
        most = [0] * zero.numel() + [inf] * positive.numel()
        cost = float(ipopt(x0=problem.start, lbx=problem.lower, ubx=problem.upper, lbg=0, ubg=most)["f"])
        statistics = ipopt.stats()
        del ipopt
        (seconds,) = re.findall(r"StdAugSystemSolverMultiSolve.*wall: *([\d.]+)", log.read_text())
    return Run(statistics["return_status"], cost, statistics["iter_count"], float(seconds))


if __name__ == "__main__":
    for name in sys.argv[2:] or PROBLEMS:
        status, cost, iterations, seconds = run(PROBLEMS[name](), sys.argv[1])
        print(name, status, f"{cost:.9g}", iterations, f"{seconds:.3f}", sep="\t", flush=True)
