"""Times `compat.spsolve` beside SciPy's `spsolve` on the square matrices among these Matrix Market files.

python benches/spsolve.py FILE...
"""

import sys
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from sparsefront import compat

# Some of the matrices may be singular.
warnings.simplefilter("ignore")

print("matrix", "rows", "scipy_ms", "ours_ms", "ratio", sep="\t")
for path in map(Path, sys.argv[1:]):
    A = scipy.sparse.csc_array(scipy.io.mmread(path)) * 1.0
    if A.shape[0] == A.shape[1]:
        b = A @ np.random.default_rng(0).standard_normal(A.shape[0])
        theirs, ours = (
            1e3 * np.median(timeit.repeat(partial(solve, A, b), number=1, repeat=9))
            for solve in (scipy.sparse.linalg.spsolve, compat.spsolve)
        )
        print(path.name.split(".")[0], A.shape[0], f"{theirs:.3f}", f"{ours:.3f}", f"{ours / theirs:.2f}", sep="\t")
