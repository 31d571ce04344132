"""A Warp kernel as a batched loss: bounce a ball over a wall, so that it ends at a target.

Each sample is one thread. Warp uses the GPU if there is one, and else the CPU.
"""

from typing import Any

import numpy as np
import warp as wp

import mollifier


@wp.kernel
def miss(launches: wp.array[wp.vec2], misses: wp.array[float]) -> None:
    position, velocity = wp.vec2(0.0, 0.0), launches[wp.tid()]
    for _ in range(200):
        velocity[1] -= 9.81 * 0.01
        moved = position + 0.01 * velocity
        if (position[0] < 2.0) != (moved[0] < 2.0) and moved[1] < 1.0:
            velocity[0] *= -0.5
        elif moved[1] < 0.0:
            velocity[1] *= -0.6
        else:
            position = moved
    misses[wp.tid()] = wp.abs(position[0] - 6.0)  # type: ignore[index]


def loss(launches: Any) -> Any:
    misses = wp.empty(len(launches), dtype=float)
    wp.launch(miss, dim=len(launches), inputs=[wp.array(launches, dtype=wp.vec2)], outputs=[misses])
    return misses.numpy()


start = np.array([3.0, 4.0])
estimate = mollifier.estimate(loss, start, sigma=0.5, samples=8192, batched=True, batch_size=8192)
print(estimate)
# The ball hits the wall, so a higher throw changes nothing nearby. The smoothed loss knows that it helps.
assert loss(start[None])[0] > 4 and estimate.interval[1, 1] < 0

minimum = mollifier.minimize(loss, start, sigma=0.5, batched=True, budget=3000)
print(minimum)
assert minimum.loss < 0.01
