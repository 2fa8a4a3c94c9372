"""The examples, and the Python programs in the README and the guide. Each asserts its own results."""

import re
import runpy
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]


def programs(page):
    found = re.findall(r"```python\n(.*?)```", (PACKAGE.parents[1] / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/guide/python.md"])
def test_programs(page):
    # test_ranks.py runs the program for MPI, under mpirun.
    exec("\n".join(each for each in programs(page) if "mpi4py" not in each), {})


@pytest.mark.parametrize("library", ["cupy", "torch", "jax"])
def test_programs_of_other_libraries(library):
    pytest.importorskip(library)
    (program,) = (each for each in programs("docs/guide/python-gpu.md") if each.startswith(f"import {library}"))
    exec(program, {})


@pytest.mark.parametrize(
    ("example", "needs"), [("conductivity.py", "torch"), ("membrane.py", "skfem"), ("modes.py", "scipy")]
)
def test_examples(example, needs):
    pytest.importorskip(needs)
    runpy.run_path(str(PACKAGE / "examples" / example))
