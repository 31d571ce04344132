"""Gradients of programs that branch, by smoothing with noise, with honest error bars.

>>> import mollifier
>>> estimate = mollifier.estimate(lambda x: 1.0 if x > 0 else 0.0, 0.1, sigma=0.2)
>>> print(f"{estimate.gradient:.1f}")
1.8

`help(mollifier.estimate)` lists the settings. `branchy` compiles a loss. For tensors,
see `mollifier.torch` and `mollifier.jax`.
"""

from . import rigid
from ._ask_tell import Request, Search, ask
from ._branchy import branchy
from ._goals import MeanConstraint
from ._native import VERSION as _VERSION
from ._native import Error
from ._problem import Problem
from ._results import (
    Best,
    Branch,
    Compared,
    Comparison,
    ConstraintValue,
    Diagnosis,
    Estimate,
    Minimum,
    Step,
    SweepRow,
    Swept,
)
from ._study import Report, report, sweep
from ._verbs import Smoothed, compare, diagnose, estimate, minimize

__version__ = _VERSION
__all__ = [
    "Best",
    "Branch",
    "Compared",
    "Comparison",
    "ConstraintValue",
    "Diagnosis",
    "Error",
    "Estimate",
    "MeanConstraint",
    "Minimum",
    "Problem",
    "Report",
    "Request",
    "Search",
    "Smoothed",
    "Step",
    "SweepRow",
    "Swept",
    "ask",
    "branchy",
    "compare",
    "diagnose",
    "estimate",
    "minimize",
    "report",
    "rigid",
    "sweep",
]
