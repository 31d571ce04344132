"""What the functions return. Fields may be added, so none of these is meant to be built by users."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _html
from ._copying import Independent
from ._structure import Floats, Layout, Shape

Record = dict[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Printed(Independent):
    _text: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return _html.text(self._text)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(_Printed):
    """The smoothed value and gradient of a loss, with error bars and the cost.

    `gradient`, `std_error`, `degrees_of_freedom` and `interval` have the structure of the point. With several outputs,
    the outputs' axes come first in each array. `interval` adds a last axis for the two ends of the 95% interval.
    """

    estimator: str
    choice: str | None
    value: Any
    value_std_error: Any
    gradient: Any
    std_error: Any
    interval: Any
    degrees_of_freedom: Any
    alpha: float | None
    sampler: str | None
    samples: int
    evaluations: int
    cost: int
    seconds: float
    converged: bool | None
    warnings: list[str]

    def _repr_html_(self) -> str:
        return _html.estimate(self.gradient, self.std_error, self.interval, self._text)


@dataclass(frozen=True, kw_only=True, eq=False)
class Compared(Independent):
    """One estimate, with its distance and cosine to the reference."""

    estimate: Estimate
    distance: float
    cosine: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(_Printed):
    """What `compare` found. `skipped` gives the reason for each estimator that could not run."""

    reference: Estimate
    rows: list[Compared]
    skipped: dict[str, str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Branch(Independent):
    """A condition in the source of a native loss, and what its jumps add to the gradient.

    `site` is `file:line:column`. Lines and columns count from 1.
    """

    site: str
    file: str
    line: int
    column: int
    crossings: int
    jumps: int
    gradient: Any
    share: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(_Printed):
    """What `diagnose` found. `plain` is the loss's own gradient, or a plain difference if it has none."""

    misleads: bool
    plain: Estimate
    smoothed: Estimate
    relative_distance: float | None
    cosine: float | None
    branches: list[Branch]
    reaches_no_branch: bool
    hidden_jump: str | None
    is_secretly_noisy: bool
    samples_for_direction: int | None
    warnings: list[str] = field(default_factory=list)
    cost: int


@dataclass(frozen=True, kw_only=True)
class SweepRow:
    """One estimator at one sample count, over several seeds. `pandas.DataFrame` takes a list of them."""

    estimator: str
    samples: int
    cost: float
    bias: float
    bias_noise: float
    error: float
    reference_error: float
    cosine: float
    low_cosine: float
    aligned: float
    coverage: float
    seconds: float
    optimized_loss: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Swept(_Printed):
    """What `sweep` found. `skipped` gives the reason for each estimator and sample count that could not be measured."""

    reference: Estimate
    rows: list[SweepRow]
    skipped: dict[tuple[str, int], str]
    _stable_from: dict[str, int | None]
    _csv: str

    def to_csv(self) -> str:
        """The rows, under a header."""
        return self._csv

    def stable_from(self, estimator: str) -> int | None:
        """The least sample count from which on the cosine to the reference is at least 0.95 in 9 runs of 10."""
        return self._stable_from[estimator]


@dataclass(frozen=True, kw_only=True, eq=False)
class Step(Independent):
    """One step of a minimization: the unsmoothed `loss` at `x`, and the `best` so far."""

    iteration: int
    cost: int
    x: Any
    loss: float
    best: float | None
    sigma_factor: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Best:
    """The best point so far and its unsmoothed loss, which an exception from a minimization has as `best`.

    For a noisy loss it is the point of the last step, with a single draw.
    """

    x: Any
    loss: float


@dataclass(frozen=True, kw_only=True)
class ConstraintValue:
    """How well a result meets one constraint. For a loss that draws, `value` is from fresh draws.

    `violation` is how far it is outside the `limits`. It is `met` if that is within rounding, the tolerance of an
    equality, and two standard errors.
    """

    value: float
    std_error: float
    limits: tuple[float, float]
    violation: float
    met: bool


_MESSAGES = {
    "budget": "The budget was spent.",
    "iterations": "All iterations were taken.",
    "requested": "The caller asked to stop.",
    "time": "The time limit was reached.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Minimum(_Printed, Mapping[str, Any]):
    """Where a minimization ended. `loss` is unsmoothed.

    `constraints` has an entry for each constrained number, in the order that they were given. `means` are those of the
    loss's outputs at `x`. `found_by` is "cma-es", "descent", "polish", "adam", "sgd" or "start".

    It also has the fields of SciPy's `OptimizeResult`, as attributes and as items.
    """

    x: Any
    loss: float
    std_error: float
    iterations: int
    evaluations: int
    cost: int
    seconds: float
    stop: str
    history: list[Step]
    warnings: list[str]
    # A result that an earlier release pickled has none of these.
    constraints: Sequence[ConstraintValue] = ()
    means: Any = None
    mean_std_errors: Any = None
    found_by: str | None = None

    # A mapping would compare its items, which arrays make ambiguous.
    __eq__ = object.__eq__
    __hash__ = object.__hash__
    _KEYS = ("x", "fun", "nit", "nfev", "success", "status", "message", "maxcv")

    @property
    def fun(self) -> float:
        return self.loss

    @property
    def nit(self) -> int:
        return self.iterations

    @property
    def nfev(self) -> int:
        return self.evaluations

    @property
    def feasible(self) -> bool:
        """Whether all constraints are met."""
        return all(constraint.met for constraint in self.constraints)

    @property
    def maxcv(self) -> float:
        """The greatest violation of a constraint."""
        return max((constraint.violation for constraint in self.constraints), default=0.0)

    @property
    def success(self) -> bool:
        """Whether the search ran to its end without a warning. No method can tell that it found the least loss."""
        return self.status == 0

    @property
    def status(self) -> int:
        """0 for success, 1 with warnings, 2 if a constraint is not met, and 99 if the caller stopped it."""
        return 99 if self.stop == "requested" else int(bool(self.warnings)) if self.feasible else 2

    @property
    def message(self) -> str:
        return " ".join([_MESSAGES.get(self.stop, self.stop), *(f"Warning: {text}." for text in self.warnings)])

    def __getitem__(self, key: str) -> Any:
        if key not in self._KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._KEYS)

    def __len__(self) -> int:
        return len(self._KEYS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory(Independent):
    """One rollout. `qpos`, `qvel` and `act` have a row for the start and one after each step.

    `ctrl` has one for each step. `iterations` are the least and the most that a contact solve took.
    """

    qpos: Floats
    qvel: Floats
    ctrl: Floats
    loss: float
    iterations: tuple[int, int]
    act: Floats = field(default_factory=lambda: np.zeros((0, 0)))


def read_trajectory(record: Record) -> Trajectory:
    for key in "qpos", "qvel", "act", "ctrl":
        numbers, shape = record[key]
        record[key] = np.frombuffer(numbers).reshape(shape)
    return Trajectory(**record)


@dataclass
class Reader:
    """Makes results from the native module's records, whose numbers are flat."""

    layout: Layout
    outputs: Shape = ()

    def _rows(self, numbers: bytearray) -> Any:
        return self.layout.unflatten(np.frombuffer(numbers).reshape(*self.outputs, -1))

    def _name_inputs(self, record: Record) -> None:
        """The text lists flat numbers, so for a dict it starts with their order."""
        if legend := self.layout.legend():
            record["_text"] = f"inputs     {legend}\n{record['_text']}"

    def estimate(self, record: Record) -> Estimate:
        for key in "value", "value_std_error":
            values = np.frombuffer(record[key])
            record[key] = values.reshape(self.outputs) if self.outputs else values.item()
        for key in "gradient", "std_error", "degrees_of_freedom":
            record[key] = self._rows(record[key])
        ends = np.frombuffer(record["interval"]).reshape(*self.outputs, -1, 2)
        layout = self.layout
        places = zip(layout.places, layout.shapes, strict=True)
        intervals = [ends[..., place, :].reshape(*self.outputs, *shape, 2) for place, shape in places]
        record["interval"] = layout.tree.build(intervals)
        self._name_inputs(record)
        return Estimate(**record)

    def comparison(self, record: Record) -> Comparison:
        record["rows"] = [Compared(**row | {"estimate": self.estimate(row["estimate"])}) for row in record["rows"]]
        record["reference"], record["skipped"] = self.estimate(record["reference"]), dict(record["skipped"])
        return Comparison(**record)

    def diagnosis(self, record: Record) -> Diagnosis:
        record["plain"], record["smoothed"] = self.estimate(record["plain"]), self.estimate(record["smoothed"])
        record["branches"] = [Branch(**one | {"gradient": self._rows(one["gradient"])}) for one in record["branches"]]
        return Diagnosis(**record)

    def swept(self, record: Record) -> Swept:
        record["reference"], record["_stable_from"] = self.estimate(record["reference"]), dict(record["_stable_from"])
        record["rows"] = [SweepRow(**row) for row in record["rows"]]
        record["skipped"] = {(estimator, samples): reason for estimator, samples, reason in record["skipped"]}
        return Swept(**record)

    def step(self, record: Record) -> Step:
        record["x"] = self.layout.unflatten(np.frombuffer(record["x"]))
        return Step(**record)

    def best(self, record: Record) -> Best:
        return Best(x=self.layout.unflatten(np.frombuffer(record["x"])), loss=record["loss"])

    def minimum(self, record: Record) -> Minimum:
        record["x"] = self.layout.unflatten(np.frombuffer(record["x"]))
        record["history"] = [self.step(step) for step in record["history"]]
        record["constraints"] = [ConstraintValue(**one) for one in record["constraints"]]
        for key in "means", "mean_std_errors":
            record[key] = np.resize(np.frombuffer(record[key]), self.outputs)[()]
        self._name_inputs(record)
        return Minimum(**record)
