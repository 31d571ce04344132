"""A perturbed argmax inside a PyTorch model: learn which of four suppliers to pick from the cost of the choice alone.

The model's hard choice has a gradient of 0. Smoothing it with Gumbel noise lets `backward()` pass.
"""

import torch

from mollifier.torch import smooth

torch.manual_seed(0)
orders = torch.randn(256, 5)
costs = (orders @ torch.randn(5, 4)).exp()


def choose(scores: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.one_hot(scores.argmax(-1), 4)


model = torch.nn.Sequential(torch.nn.Linear(5, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))
soft_choose = smooth(choose, 0.5, noise="gumbel", samples=64, batched=True, batch_axes=1)
optimizer = torch.optim.Adam(model.parameters(), 0.02)


def regret() -> float:
    return float(((choose(model(orders)) * costs).sum(1) - costs.amin(1)).mean())


before = regret()
for _ in range(150):
    optimizer.zero_grad()
    (soft_choose(model(orders)) * costs).sum(1).mean().backward()
    optimizer.step()

print(f"mean regret: {before:.3f} before, {regret():.3f} after")
assert regret() < before / 20
