"""The examples, and the Python programs in the README and the guide. Each asserts its own results."""

import re
import runpy
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/guide/python.md"])
def test_programs(page):
    programs = re.findall(r"```python\n(.*?)```", (PACKAGE.parents[1] / page).read_text("utf-8"), re.DOTALL)
    assert programs
    exec("\n".join(programs), {})


@pytest.mark.parametrize(
    ("example", "needs"), [("conductivity.py", "torch"), ("membrane.py", "skfem"), ("modes.py", "scipy")]
)
def test_examples(example, needs):
    pytest.importorskip(needs)
    runpy.run_path(str(PACKAGE / "examples" / example))
