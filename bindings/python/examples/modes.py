"""The eigenvalues of a square drum nearest to a shift, by shift and invert, with a count that shows none was missed."""

import numpy as np
import scipy.sparse as sp
import sparsefront as sf
from scipy.sparse.linalg import eigsh

side, shift = 150, 1000.0
line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side)) * (side + 1) ** 2
K, identity = sp.kronsum(line, line), sp.identity(side**2)

f = sf.factorize(K - shift * identity)
values = np.sort(eigsh(K, k=8, sigma=shift, OPinv=f.as_linear_operator())[0])
print("eigenvalues:", values.round(2))

# By Sylvester's law, K − σ I has as many negative pivots as K has eigenvalues under σ. The outermost values that were
# found may have twins that were not, so the count stays just inside them.
low, high = values[0] + 0.01, values[-1] - 0.01
under_low, under_high = (f.refactor(K - bound * identity).inertia().negative for bound in (low, high))
print(f"{under_high - under_low} eigenvalues lie between {low:.2f} and {high:.2f}")
assert under_high - under_low == np.count_nonzero((low < values) & (values < high))
