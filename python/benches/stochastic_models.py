"""Four simulations with branches and many inputs, for `optimizers.py`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def city(side: int) -> Callable[[Any], Any]:
    """Signal timing on a torus, after Kreikemeyer and Andelfinger (2023): one offset for each crossing."""
    rng, lanes = np.random.default_rng(1), 4 * side * side
    cell, heading = np.divmod(np.arange(lanes), 4)
    turned = (heading + rng.choice([-1, 0, 1], (side, lanes), p=[0.025, 0.95, 0.025])) % 4
    row, column = cell // side + np.array([-1, 0, 1, 0])[turned], cell % side + np.array([0, 1, 0, -1])[turned]
    onward = 4 * (row % side * side + column % side) + turned
    edge = rng.integers(side, size=(side, side))
    arrivals = np.where(rng.random((side, side)) < 0.5, 4 * side * edge + 1, 4 * edge + 2)

    def traffic(offsets: Any) -> Any:
        cars = [0] * lanes
        passes = 0
        for t in range(side):
            east_west = [offset <= t % 4 < offset + 2 for offset in offsets]
            waiting = cars.copy()
            for lane in range(lanes):
                if waiting[lane] > 0 and east_west[lane // 4] == (lane % 2 == 1):
                    cars[lane] -= 1
                    cars[onward[t, lane]] += 1
                    passes += 1
            for lane in arrivals[t]:
                cars[lane] += 1
        return -passes

    return traffic


SEASON = np.random.default_rng(2).uniform(3, 9, 300)


def shipping(amount: Any) -> Any:
    if amount <= 0:
        return 0
    return 4 + 2.5 * math.ceil(amount / 2)


def stores(orders: Any) -> Any:
    """300 stores in a row. Each pays by the pallet, and can borrow what its neighbour has to spare."""
    total = 0
    for i, (order, demand) in enumerate(zip(orders, SEASON, strict=True)):
        spare = max(orders[i - 1] - SEASON[i - 1], 0)
        total += shipping(order)
        if order + 0.5 * spare < demand:
            total += 10 + 3 * (demand - order)
    return total


def sigmoid(v: Any) -> Any:
    return 1 / (1 + np.exp(-v))


def cooling(weights: Any, rng: Any) -> Any:
    """A small network switches an air conditioner, after the same paper."""
    first, second = weights[:30].reshape(10, 3), weights[30:].reshape(2, 10)
    target, outside = rng.uniform(18, 22), rng.uniform(24, 35)
    inside, cost = rng.uniform(target, outside), 0
    for _ in range(10):
        hidden = np.tanh(first @ np.array([inside - target, outside - target, 1.0]))
        switch, power = sigmoid(second @ hidden)
        if switch > 0.5:
            inside -= 3 * power
            cost += 0.5 + power
        keeps = 0.75 if rng.random() < 0.05 else 0.9
        inside = keeps * inside + (1 - keeps) * outside
        cost += abs(inside - target)
    return cost / 10


STAYS = [(first, last) for first in range(4) for last in range(first, 4)]
FARES = np.array([nightly * (last - first + 1) for first, last in STAYS for nightly in (200, 60)])
CLASHES = np.array([[a <= d and c <= b for c, d in STAYS for _ in range(2)] for a, b in STAYS for _ in range(2)])


def hotel(limits: Any, rng: Any) -> Any:
    """Booking limits: each request is for a product that the draw picks, and the number of requests is random."""
    left = np.minimum(limits, 12)
    revenue, now = 0, 0.0
    while True:
        now += rng.exponential(1 / 60)
        if now > 1:
            break
        product = rng.integers(len(FARES))
        if left[product] > 0.5:
            revenue += FARES[product]
            left = left - CLASHES[product]
    return -revenue
