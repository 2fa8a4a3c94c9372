"""A sparse direct solver for NVIDIA GPUs and CPUs that checks every answer.

>>> import numpy as np, scipy.sparse as sp, sparsefront as sf
>>> sf.solve(sp.csr_array([[4.0, 2.0], [2.0, 5.0]]), [8.0, 12.0])
array([1., 2.])
"""

from ._batch import Batch, RaggedBatch
from ._distributed import DistributedFactorization
from ._errors import (
    BatchError,
    DeviceError,
    Error,
    InputError,
    NearSingularWarning,
    NotPositiveDefiniteError,
    NumericalError,
    OutOfMemoryError,
    SingularError,
)
from ._factorization import Factorization
from ._functions import analyse, estimate, factorize, load_analysis, solve
from ._native import VERSION as __version__
from ._native import Analysis, GpuMemory
from ._reports import (
    BatchReport,
    Estimate,
    Gradient,
    Inertia,
    LogDeterminant,
    LogDeterminants,
    OutOfCore,
    Report,
    UpdateReport,
)
from ._schur import Schur
from ._updated import UpdatedSolver
from ._wheels import use_nvidia_wheels

__all__ = [
    "Analysis",
    "Batch",
    "BatchError",
    "BatchReport",
    "DeviceError",
    "DistributedFactorization",
    "Error",
    "Estimate",
    "Factorization",
    "GpuMemory",
    "Gradient",
    "Inertia",
    "InputError",
    "LogDeterminant",
    "LogDeterminants",
    "NearSingularWarning",
    "NotPositiveDefiniteError",
    "NumericalError",
    "OutOfCore",
    "OutOfMemoryError",
    "RaggedBatch",
    "Report",
    "Schur",
    "SingularError",
    "UpdateReport",
    "UpdatedSolver",
    "__version__",
    "analyse",
    "estimate",
    "factorize",
    "load_analysis",
    "solve",
]

use_nvidia_wheels()
del use_nvidia_wheels

# Tracebacks and pickles then name the classes as users do, whichever file defines them.
for _public in map(globals().get, __all__):
    if isinstance(_public, type) and _public not in (Analysis, GpuMemory):
        _public.__module__ = __name__
