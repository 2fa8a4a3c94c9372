"""Factorizations on MPI ranks. This process starts `rank_cases.py` under mpirun, and never initializes MPI itself."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import libraries
import pytest
import sparsefront as sf
from matrices import poisson
from test_manual import programs

SECONDS = 300
"""A run that takes this long has hung. Compiling a GPU's kernels is the longest part of one that has not."""

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Versions 4 and 5 name the permission for more ranks than cores differently.
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def mpirun(ranks, *arguments):
    """Runs Python on each rank, and gives the output. Under `-m mpi4py`, an exception on one rank ends all."""
    if not importlib.util.find_spec("mpi4py") or not shutil.which("mpirun"):
        pytest.skip("it needs mpi4py and mpirun")
    command = ["mpirun", "-n", str(ranks), sys.executable, "-W", "error", "-m", "mpi4py", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=Path(__file__).parent, env=OPEN_MPI | os.environ, text=True, **pipes) as run:
        try:
            output = run.communicate(timeout=SECONDS)[0]
        except subprocess.TimeoutExpired:
            # Killing mpirun outright would leave its ranks running.
            run.terminate()
            pytest.fail(f"the ranks hung:\n{run.communicate()[0]}")
    assert run.returncode == 0, output
    return output


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_cases(ranks):
    assert mpirun(ranks, "rank_cases.py").count("All cases passed.") == ranks


def test_cases_in_the_emulator():
    libraries.library("emulator-cuda")
    assert mpirun(2, "rank_cases.py", "arrays_on_a_gpu", "the_device_of_each_rank").count("All cases passed.") == 2


def test_the_guides_program():
    (program,) = (each for each in programs("docs/guide/python.md") if "mpi4py" in each)
    assert mpirun(2, "-c", f"{program}\nprint('Solved.')").count("Solved.") == 2


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="intracommunicator of mpi4py"):
        sf.factorize(poisson(3), comm="world")
    assert isinstance(sf.factorize(poisson(3), comm=None), sf.Factorization)
