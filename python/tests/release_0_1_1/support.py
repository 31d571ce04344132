"""Frozen: never edit this file. See docs/stability.md."""

import math
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(__file__).parents[3] / "tests" / "release_0_1_1" / "data"
# The normal density at 0.5, over 0.2: the slope of a step under a sigma of 0.2, at 0.1 from the edge.
STEP_SLOPE = math.exp(-0.125) / math.sqrt(2 * math.pi) / 0.2
# The tolerance of what is exact but for rounding.
EXACT = 1e-9
# The start of `cart.xml` that its comment describes.
MOVING: dict[str, Any] = {"qpos": [1.0], "qvel": [2.0], "act": [1.0]}


def assert_close(found: Any, expected: Any, tolerance: float = 0.05) -> None:
    """The tolerance is a share of the expected length. For an estimate it is over 5 standard errors."""
    assert np.shape(found) == np.shape(expected)
    assert np.linalg.norm(np.subtract(found, expected)) <= tolerance * np.linalg.norm(expected), (found, expected)
