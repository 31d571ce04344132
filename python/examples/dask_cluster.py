"""A slow loss on a Dask cluster: the stock levels of a shop whose demand is random.

The cluster here is on this machine. For a real one, give `Client` its scheduler's address.
"""

import time
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import mollifier

LOOPBACK: Any = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


def daily_cost(levels: Any, seed: int) -> float:
    """Orders up to the second level whenever the stock falls below the first."""
    time.sleep(0.005)  # stands for a simulator that takes its time
    stock, cost = levels[1], 0.0
    for demand in np.random.default_rng(seed).poisson(10, 100):
        if stock < levels[0]:
            stock, cost = levels[1], cost + 50
        stock -= demand
        cost += stock if stock > 0 else -10 * stock
    return float(cost / 100)


if __name__ == "__main__":
    settings: Any = {"sigma": 2.0, "noisy": True, "samples": 32}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        estimate = mollifier.estimate(daily_cost, [30, 70], executor=client, **settings)
        # If this is cut short, running it again goes on from the file.
        minimum = mollifier.minimize(
            daily_cost, [30, 70], budget=600, executor=client, checkpoint="levels.json", **settings
        )
    print(estimate, minimum, sep="\n\n")
    assert np.array_equal(estimate.gradient, mollifier.estimate(daily_cost, [30, 70], **settings).gradient)
    assert minimum.loss < 0.8 * estimate.value
