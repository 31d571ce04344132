"""A Gymnasium simulator as a black box: find the push that gets the car up the hill soonest.

The loss counts whole steps, and is flat wherever the car never arrives. It has no useful derivative anywhere.
"""

from typing import Any

import gymnasium
import numpy as np

import mollifier

environment = gymnasium.make("MountainCar-v0")


def steps_to_the_top(policy: dict[str, Any], seed: int) -> int:
    """A linear policy pushes left or right. The seed draws the car's start."""
    (position, velocity), _ = environment.reset(seed=seed)
    for step in range(1, 200):
        push = policy["gains"] @ [position + 0.5, 30 * velocity] + policy["bias"]
        (position, velocity), _, arrived, _, _ = environment.step(2 if push > 0 else 0)
        if arrived:
            return step
    return 200


start = {"gains": np.zeros(2), "bias": 0.2}
sigma = {"gains": 0.5, "bias": 0.1}
print(mollifier.estimate(steps_to_the_top, start, sigma=sigma, samples=128, noisy=True))

minimum = mollifier.minimize(steps_to_the_top, start, sigma=sigma, noisy=True, budget=600)
print(minimum)
assert steps_to_the_top(start, 0) == 200 and minimum.loss < 150
