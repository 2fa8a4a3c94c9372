"""Factors that one GPU cannot hold: divided among several, or kept partly in the host's memory."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sparsefront as sf
from matrices import assert_close, dense, poisson


@pytest.fixture
def memory():
    memory = sf.GpuMemory()
    yield memory
    memory.limit = None


@pytest.fixture
def gpu():
    try:
        sf.factorize(sp.identity(1), device="cuda")
    except sf.DeviceError as error:
        pytest.skip(str(error))


def test_one_gpu_named_twice(gpu):
    A, b = poisson(12, 3), dense(12**3)
    f = sf.factorize(A, gpus=[0, 0])
    assert_close(2 * A @ f.refactor(2 * A.data).solve(b), b)
    report = f.report
    assert (report.device, len(report.memory_bytes_per_part), report.out_of_core) == ("cuda:0", 2, None)
    assert min(report.memory_bytes_per_part) > 0 and sum(report.memory_bytes_per_part) == report.memory_bytes
    assert_close(2 * A @ pickle.loads(pickle.dumps(f)).solve(b), b)


def test_out_of_core(gpu, memory):
    A, b = poisson(24, 3), dense(24**3)
    estimate = sf.estimate(A, device="cuda")
    assert 0 < estimate.least_gpu_bytes < estimate.gpu_bytes
    memory.limit = memory.used + (estimate.least_gpu_bytes + estimate.gpu_bytes) // 2
    with pytest.raises(sf.OutOfMemoryError):
        sf.factorize(A, device="cuda", out_of_core=False)
    memory.reset_peak()
    f = sf.factorize(A, device="cuda")
    assert_close(A @ f.solve(b), b)
    assert f.report.out_of_core.host_bytes >= f.report.out_of_core.factor_bytes_on_host > 0
    assert 0 < memory.used <= memory.peak <= memory.limit


def test_an_undivided_factorization():
    report = sf.factorize(poisson(10), out_of_core=False).report
    assert (report.memory_bytes_per_part, report.out_of_core) == ((report.memory_bytes,), None)
    estimate = sf.estimate(poisson(24, 3))
    assert 0 < estimate.least_gpu_bytes < estimate.gpu_bytes


def test_the_limit_belongs_to_one_gpu(memory):
    memory.limit = 8e9
    assert (sf.GpuMemory(0).limit, sf.GpuMemory(gpu=1).limit) == (8_000_000_000, None)
    for limit, kind in [(-1, sf.InputError), (np.nan, sf.InputError), ("8GiB", TypeError)]:
        with pytest.raises(kind):
            memory.limit = limit
    with pytest.raises(sf.InputError, match="negative"):
        sf.GpuMemory(-1)


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"gpus": []}, sf.InputError, "empty"),
        ({"gpus": [-1]}, sf.InputError, "gpus"),
        ({"gpus": 2}, TypeError, "gpus"),
        ({"gpus": [0], "device": "cpu"}, sf.InputError, "only one"),
        ({"gpus": range(99)}, sf.DeviceError, "CUDA"),
    ],
)
def test_bad_lists_of_gpus(options, kind, words):
    with pytest.raises(kind, match=words):
        sf.factorize(poisson(3), **options)
