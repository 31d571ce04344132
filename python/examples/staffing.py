"""Whole numbers of agents for three shifts, at the least cost at which at most 5% of each shift's days are too busy."""

from statistics import NormalDist
from typing import Any

import numpy as np

import mollifier

WAGES = np.array([1.0, 1.2, 1.5])
LOADS = np.array([12.2, 20.2, 7.2])
SPREAD = 2.0


@mollifier.branchy
def day(agents: Any, rng: Any) -> Any:
    """The wages, and for each shift whether its load was more than its agents could take."""
    outputs = [WAGES @ agents]
    for shift in range(3):
        outputs.append(1.0 if rng.normal(LOADS[shift], SPREAD) > agents[shift] else 0.0)
    return outputs


rarely_too_busy = mollifier.MeanConstraint(slice(1, 4), ub=0.05)
minimum = mollifier.minimize(
    day, [15.0, 15.0, 15.0], sigma=1, integrality=True, bounds=(0, 40), constraints=rarely_too_busy, budget=200_000
)
print(minimum)
assert minimum.feasible and (minimum.x == np.ceil(LOADS + SPREAD * NormalDist().inv_cdf(0.95))).all()
