"""What the solvers tell of their work. Fields mean what they do in the Rust crate, and times are seconds."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, kw_only=True)
class OutOfCore:
    """What is kept where by a factorization that does not fit on its GPU. `host_bytes` is all its pinned memory."""

    factor_bytes_on_gpu: int
    factor_bytes_on_host: int
    host_bytes: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a factorization has done so far."""

    method: str
    route: str
    engine: str
    device: str
    moved_to_cpu: str | None
    moved_to_gpu: bool
    without_cublas: bool
    mixed_precision: bool
    factor_entries: int
    memory_bytes: int
    memory_bytes_per_part: tuple[int, ...]
    out_of_core: OutOfCore | None
    analyses: int
    factorizations: int
    pivot_searches: int
    analyse_time: float
    factorize_time: float
    solve_time: float
    backward_error: float | None
    normwise_backward_error: float | None
    best_effort: bool
    probe_error: float | None
    replaced_pivots: int
    regularized: bool
    rank: int | None
    residual_norm: float | None
    refinement_steps: int
    near_singular: int | None
    rungs: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class BatchReport:
    """What a batch has done so far."""

    device: str
    moved_to_cpu: str | None
    moved_to_gpu: bool
    instances: int
    chunks: int
    factor_entries: int
    memory_bytes: int
    analyses: int
    analyse_time: float
    factorize_time: float
    solve_time: float


@dataclass(frozen=True, kw_only=True)
class UpdateReport:
    """What an `UpdatedSolver` has done so far. `rank` is that of the changes which the factors do not yet hold."""

    rank: int
    refactorizations: int
    backward_error: float | None
    refinement_steps: int
    near_singular: int | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What factorizing and solving will need, on either device."""

    method: str
    route: str
    factor_entries: int
    cpu_bytes: int
    gpu_bytes: int
    least_gpu_bytes: int
    gpu_host_bytes: int


class Inertia(NamedTuple):
    """How many eigenvalues have each sign."""

    positive: int
    negative: int
    zero: int


class LogDeterminant(NamedTuple):
    """The determinant as `numpy.linalg.slogdet` gives it."""

    sign: float | complex
    logabsdet: float


class LogDeterminants(NamedTuple):
    """The determinants of a batch, as NumPy arrays with an element for each system."""

    sign: Any
    logabsdet: Any


class Gradient(NamedTuple):
    """A loss's gradient with respect to the matrix's values, in their order, and to b."""

    values: Any
    b: Any
