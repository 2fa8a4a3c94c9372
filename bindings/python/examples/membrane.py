"""The sag of a loaded circular membrane, assembled by scikit-fem: −Δu = 1 on the unit disc, and u = 0 on its rim."""

import skfem
import sparsefront as sf
from skfem.models.poisson import laplace, unit_load

basis = skfem.Basis(skfem.MeshTri.init_circle(6), skfem.ElementTriP2())
system = skfem.condense(laplace.assemble(basis), unit_load.assemble(basis), D=basis.get_dofs())
u = skfem.solve(*system, solver=sf.solve)

print(f"{basis.N} unknowns; the sag at the centre is {u.max():.5f}, and the exact one is 0.25")
assert abs(u.max() - 0.25) < 1e-3
