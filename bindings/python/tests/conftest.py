import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return request.param


@pytest.fixture
def public_matrices():
    folder = os.environ.get("SPARSEFRONT_MATRICES") or pytest.skip("SPARSEFRONT_MATRICES is not set")
    return Path(folder)
