"""Whole simulations compile unchanged, and give what CPython gives."""

from typing import Any

import numpy as np
import pytest
import simulations
from differential import Loss, assert_agrees, text_of
from outcomes import outcomes

from mollifier import _native


def _dosing(x: Any) -> Any:
    return simulations.dosing({"loading": x[0], "maintenance": x[1]})


@pytest.mark.parametrize(
    ("loss", "center"),
    [(simulations.spiking_network, [20, 2, 3]), (_dosing, [600, 300]), (simulations.lens, [4, -4, 4])],
)
def test_without_draws(loss: Loss, center: list[float]) -> None:
    assert_agrees(loss, center * np.random.default_rng(1).uniform(0.5, 1.5, (6, len(center))), native=True)


@pytest.mark.parametrize(("loss", "point"), [(simulations.clinic, [1, 1.2, 2]), (simulations.fishery, [0.4, 0.5, 2])])
def test_with_draws(loss: Any, point: list[float]) -> None:
    """The draws are not NumPy's, so the shares below CPython's quartiles must agree, within four standard errors."""
    count = 400
    rng = np.random.default_rng(2)
    expected = [loss(np.array(point), rng) for _ in range(count)]
    found = outcomes(_native.Program(text_of(loss, np.array(point))), [point] * 10 * count, precision="f64")
    assert not found.failures
    for share in 0.25, 0.5, 0.75:
        std_error = np.sqrt(share * (1 - share) * 1.1 / count)
        assert np.mean(found.values < np.quantile(expected, share)) == pytest.approx(share, abs=4 * std_error)
