"""What a staged program gives at chosen points, without noise or an estimator."""

from typing import Any, NamedTuple

import numpy as np

from mollifier import _native


class Outcomes(NamedTuple):
    """The rows of a point that failed are NaN."""

    values: Any
    """With the axes (point, output)."""
    gradients: Any
    """With the axes (point, output, input), or `None`."""
    failures: dict[int, str]
    """The cause for each point that failed."""


def outcomes(
    program: _native.Program, points: Any, *, gradients: str | None = None, streams: Any = None, **options: Any
) -> Outcomes:
    """`points` has a flat row for each point, and `gradients` is "forward" or "reverse".

    The options are `precision`, `lap_limit`, and `native=False` for the interpreter.
    """
    points = np.asarray(points, float).reshape(-1, program.inputs)
    keys = np.asarray(range(len(points)) if streams is None else streams, np.uint64)
    table, failures = program.evaluate(points.tobytes(), keys.tobytes(), gradients=gradients, goes_on=True, **options)
    rows = np.frombuffer(table).reshape(len(points), -1)
    slopes = rows[:, program.outputs :].reshape(-1, program.outputs, program.inputs) if gradients else None
    return Outcomes(rows[:, : program.outputs], slopes, dict(failures))
