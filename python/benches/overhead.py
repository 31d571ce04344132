"""What `estimate` adds to a batched NumPy loss, and how a slow loss scales over Dask workers."""

import statistics
import time
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import mollifier

LOOPBACK: Any = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


def overhead() -> float:
    """The median of the seconds that an estimate takes outside the loss."""
    inside = [0.0]

    def loss(x: Any) -> Any:
        start = time.perf_counter()
        values = np.where(x[:, 0] > x[:, 1], x[:, 0] ** 2, 1.0)
        inside[0] += time.perf_counter() - start
        return values

    point, added = np.array([0.1, 0.2]), []
    for seed in range(3000):
        inside[0], start = 0.0, time.perf_counter()
        mollifier.estimate(loss, point, sigma=0.3, samples=1024, batched=True, seed=seed)
        added.append(time.perf_counter() - start - inside[0])
    return statistics.median(added)


def sleepy(x: Any) -> float:
    time.sleep(0.05)
    return float(x[0] > 0)


def seconds_on(workers: int) -> float:
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        run = partial(mollifier.estimate, sleepy, [0.0, 0.0], sigma=1, executor=client)
        # The workers import the package in their first task.
        run(samples=32)
        return run(samples=256).seconds


if __name__ == "__main__":
    print("| Case | Time |\n|---|--:|")
    print(f"| what `estimate` adds to a batched loss, for 1,024 samples of 2 inputs | {1e6 * overhead():.0f} µs |")
    print(f"| 256 samples of a loss that sleeps for 50 ms, on one Dask worker | {seconds_on(1):.1f} s |")
    print(f"| the same on eight workers | {seconds_on(8):.1f} s |")
