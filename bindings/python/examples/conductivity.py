"""Recovers the conductivities of a grid's edges from the potentials that some currents cause, by gradient descent."""

import sparsefront.torch
import torch

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)

side = 16
nodes = torch.arange(side**2).reshape(side, side)
first = torch.cat([nodes[:-1].ravel(), nodes[:, :-1].ravel()])
second = torch.cat([nodes[1:].ravel(), nodes[:, 1:].ravel()])
rows, cols = torch.cat([first, second, first, second]), torch.cat([first, second, second, first])
# Each edge adds to four entries, and each node also leaks to the ground.
places = torch.cat([torch.stack([rows, cols]), nodes.reshape(1, -1).expand(2, -1)], 1)
currents = torch.randn(side**2, 8)


def potentials(log_conductivity: torch.Tensor) -> torch.Tensor:
    edge = log_conductivity.exp()
    values = torch.cat([edge, edge, -edge, -edge, torch.ones(side**2)])
    return sparsefront.torch.solve(torch.sparse_coo_tensor(places, values, check_invariants=True), currents)


# A disc in the middle conducts better than the rest.
truth = ((first // side - side / 2) ** 2 + (first % side - side / 2) ** 2 < (side / 4) ** 2).double()
measured, guess = potentials(truth), torch.zeros_like(truth, requires_grad=True)

optimizer = torch.optim.Adam([guess], lr=0.05)
for _ in range(300):
    optimizer.zero_grad()
    (potentials(guess) - measured).square().sum().backward()
    optimizer.step()

error = (guess - truth).abs().max().item()
print(f"the logarithms of {len(truth)} conductivities are recovered to within {error:.1e}")
assert error < 0.05
