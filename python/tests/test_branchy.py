"""A function under `branchy` is a native loss for every verb, and stays a Python function."""

import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pytest
import scipy.optimize
from compiled_losses import (
    AT,
    GRADIENT,
    LOTTERY_SLOPE,
    SIGMA,
    SLOPE,
    Line,
    assert_covers,
    decorated,
    endless,
    ledge,
    line_of,
    lottery,
    plain_slope,
    root,
)
from known import bits

import mollifier
from mollifier import _staging, branchy

LEDGE = branchy(ledge)
SEES_JUMPS = ["auto", "score", "least-squares", "corrected", "crossing"]


@pytest.fixture
def stagings(monkeypatch: pytest.MonkeyPatch) -> list[object]:
    """Each function that is staged from here on."""
    seen: list[object] = []
    stage = _staging.stage

    def counted(function: Any, layout: Any) -> Any:
        seen.append(function)
        return stage(function, layout)

    monkeypatch.setattr(_staging, "stage", counted)
    return seen


def test_it_is_still_the_plain_function() -> None:
    assert decorated([2.0]) == 6 and decorated(x=["a"]) == "aaa"
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "A line.")
    assert list(inspect.signature(decorated).parameters) == ["x"]
    assert Line(2).method([4]) == Line.method(Line(2), [4]) == 8
    assert branchy(decorated) is decorated
    with pytest.raises(TypeError, match="takes a function, but got 3"):
        branchy(3)  # type: ignore[arg-type]


def scaled(x: Any, scale: float = 1.0, shift: float = 0.0) -> Any:
    return scale * x[0] + shift


class Kinds:
    slope = 3.0

    @branchy
    def __call__(self, x: Any) -> Any:
        return self.slope * x[0]

    @staticmethod
    @branchy
    def static(x: Any) -> Any:
        return 3 * x[0]

    @classmethod
    @branchy
    def of_class(cls: Any, x: Any) -> Any:
        return cls.slope * x[0]


CALLABLES: dict[str, Any] = {
    "function": decorated,
    "lambda": branchy(lambda x: 3 * x[0]),
    "object": branchy(Line(3)),
    "bound method": branchy(Line(3).__call__),
    "decorated method": Line(3).method,
    "decorated __call__": Kinds(),
    "caller of a decorated __call__": branchy(partial(cast(Any, Kinds()))),
    "static method": Kinds.static,
    "class method": Kinds.of_class,
    "partial inside": branchy(partial(scaled, scale=3)),
    "partial outside": partial(branchy(scaled), scale=3),
    "caller of a decorated function": branchy(lambda x: decorated(x) + Line(0).method(x)),
}


@pytest.mark.parametrize("kind", CALLABLES)
def test_each_kind_of_callable_is_compiled(kind: str) -> None:
    assert plain_slope(CALLABLES[kind]) == [3]


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("estimator", [*SEES_JUMPS, "pathwise", "crisp"])
def test_an_estimator_meets_the_closed_form(estimator: str, precision: Any) -> None:
    run = partial(mollifier.estimate, LEDGE, AT, sigma=SIGMA, samples=2**14, estimator=estimator, precision=precision)
    if (estimator, precision) == ("crossing", "f32"):
        with pytest.raises(mollifier.Error, match="f64"):
            run()
        return
    assert_covers(run(), GRADIENT if estimator in SEES_JUMPS else SLOPE)
    assert bits(run(threads=1)) == bits(run(threads=2))


def test_single_precision_is_used() -> None:
    third = branchy(lambda x: x[0] / 3)
    values = [mollifier.estimate(third, [1.0], sigma=1, estimator="crisp", precision=p).value for p in ("f32", "f64")]
    assert values == [np.float32(1) / np.float32(3), 1 / 3]


def test_a_loss_that_draws_meets_the_closed_form() -> None:
    estimate = mollifier.estimate(branchy(lottery), AT, sigma=SIGMA, samples=2**15)
    assert_covers(estimate, [LOTTERY_SLOPE, 0])
    assert estimate.std_error[0] < LOTTERY_SLOPE / 20


def test_compare_and_sweep_skip_no_estimator() -> None:
    comparison = mollifier.compare(LEDGE, AT, sigma=SIGMA)
    assert comparison.skipped == {} and "ledge" in str(comparison)
    assert_covers(comparison.reference, GRADIENT)
    swept = mollifier.sweep(LEDGE, AT, sigma=SIGMA, samples=[256], runs=4, optimized_runs=0)
    assert swept.skipped == {} and {"crossing", "bundled", "difference"} <= {row.estimator for row in swept.rows}


def test_diagnose_and_the_report_name_the_line() -> None:
    diagnosis = mollifier.diagnose(LEDGE, AT, sigma=SIGMA)
    (branch,) = diagnosis.branches
    assert (Path(branch.file).name, branch.line, branch.column) == (
        "compiled_losses.py",
        line_of(ledge, "# the jump"),
        8,
    )
    assert diagnosis.misleads and branch.site == f"{branch.file}:{branch.line}:{branch.column}"
    assert branch.site in str(diagnosis)
    page = mollifier.report(LEDGE, AT, sigma=SIGMA, budget=256, estimators=["score"], runs=2, optimized_runs=0)
    assert f">{branch.site}</th>" in page.html() and "<h2>ledge</h2>" in page.html()


def cliff(x: Any) -> Any:
    slope = sum(x)
    return slope + (300.0 if x[0] > 3.8 else 0.0)  # the cliff


def test_a_warning_names_the_line() -> None:
    warnings = mollifier.estimate(branchy(cliff), np.zeros(10), sigma=1, estimator="crossing").warnings
    assert f"test_branchy.py:{line_of(cliff, '# the cliff')}:" in "".join(warnings)


def test_minimize_and_scipy_find_the_foot_of_the_stairs() -> None:
    @branchy
    def stairs(x: Any, foot: Any = (6, -4)) -> Any:
        return int(abs(x[0] - foot[0])) + int(abs(x[1] - foot[1]))

    assert mollifier.minimize(stairs, [0, 0], sigma=1).loss == 0
    smoothed = mollifier.Smoothed(stairs, sigma=1, precision="f32")
    assert stairs(scipy.optimize.minimize(smoothed, [0, 0], args=((-3, 2),), jac=True).x, (-3, 2)) == 0


class Pair(NamedTuple):
    first: Any
    second: Any


def test_each_structure_of_the_point_gets_its_own_program() -> None:
    weighted = branchy(lambda p: 2 * p["a"] + 5 * p["b"])
    assert plain_slope(weighted, {"a": 1, "b": 1}) == plain_slope(weighted, {"b": 1, "a": 1}) == {"a": 2, "b": 5}
    assert plain_slope(weighted, {"a": [1, 1], "b": 1})["a"].tolist() == [[2, 0], [0, 2]]
    assert plain_slope(branchy(lambda p: p.first * p.second), Pair(2.0, 7.0)) == Pair(7, 2)


def test_it_is_staged_once_until_its_data_change(stagings: list[object]) -> None:
    weights = np.array([2.0])
    loss = branchy(lambda x: weights[0] * x[0])
    smoothed = mollifier.Smoothed(loss, sigma=1, estimator="crisp")
    assert plain_slope(loss) == smoothed([5.0])[1] == [2] and len(stagings) == 1
    weights[0] = 7
    assert smoothed([5.0])[1] == plain_slope(loss) == [7] and len(stagings) == 2


def test_a_method_follows_its_object(stagings: list[object]) -> None:
    lines = [Line(2), Line(5)]
    assert [plain_slope(line.method)[0] for line in lines * 2] == [2, 5, 2, 5] and len(stagings) == 2
    lines[0].slope = 4
    assert plain_slope(lines[0].method) == [4]
    assert [plain_slope(Line(slope).method)[0] for slope in range(1, 20)] == list(range(1, 20))


def test_further_arguments_are_never_stale() -> None:
    smoothed = mollifier.Smoothed(branchy(lambda x, rng, weights: weights[0] * x[0]), sigma=1, estimator="crisp")
    weights = [2.0]
    assert smoothed([1.0], weights)[1] == [2] and smoothed([1.0], [3.0])[1] == [3]
    weights[0] = 4.0
    assert smoothed([1.0], weights)[1] == [4]
    with pytest.raises(mollifier.Error, match="2 further arguments"):
        smoothed([1.0], weights, 1)


@pytest.mark.parametrize("has_executor", [False, True])
def test_a_callback_may_change_the_data(has_executor: bool) -> None:
    line = Line(1)

    def reverse(step: mollifier.Step) -> None:
        line.slope = -line.slope

    def path(loss: Any, **settings: Any) -> Any:
        line.slope = 1
        steps: dict[str, Any] = {"method": "sgd", "rate": 1, "iterations": 5, "estimator": "difference"}
        return [
            step.x[0] for step in mollifier.minimize(loss, [0], sigma=1, callback=reverse, **steps, **settings).history
        ]

    with ThreadPoolExecutor(2) as executor:
        compiled = path(branchy(line), executor=executor if has_executor else None)
    assert compiled == pytest.approx(path(line), abs=1e-9) and min(np.diff(compiled)) < 0 < max(np.diff(compiled))


def test_a_callback_must_not_change_the_outputs() -> None:
    size = [1]
    loss = branchy(lambda x: x[0] * np.ones(size[0]))
    with pytest.raises(mollifier.Error, match="changed the loss's number of outputs"):
        mollifier.minimize(loss, [0], sigma=1, callback=lambda _: size.__setitem__(0, 2))


def test_a_failure_names_the_line_and_the_point() -> None:
    with pytest.raises(mollifier.Error, match=f"compiled_losses.py:{line_of(root, '# the failure')}") as caught:
        mollifier.estimate(branchy(root), [1.0, 0.0], sigma=1)
    assert f"at the point {caught.value.point.tolist()}" in str(caught.value)
    with pytest.raises(ValueError, match="math domain error|nonnegative"):
        root(caught.value.point)


def test_a_search_can_go_on_after_failures() -> None:
    minimum = mollifier.minimize(branchy(root), [1.0, 1.0], sigma=0.5, budget=3000, on_failure="worst")
    assert minimum.loss < 0.2 and f"compiled_losses.py:{line_of(root, '# the failure')}" in "".join(minimum.warnings)


def test_the_lap_limit_ends_an_endless_loop() -> None:
    with pytest.raises(mollifier.Error, match=f"compiled_losses.py:{line_of(endless, '# the loop')}.*lap limit of 99"):
        mollifier.estimate(branchy(endless), [-9.0], sigma=1, lap_limit=99)


SENSELESS: list[tuple[Any, dict[str, Any], str]] = [
    (LEDGE, {"batched": True}, "batched does not apply"),
    (LEDGE, {"noisy": True}, "parameter `rng`"),
    (LEDGE, {"with_gradient": True}, "with_gradient does not apply"),
    (LEDGE, {"outputs": 2}, r"returns shape \(\)"),
    (LEDGE, {"batch_size": 8}, "only with an executor"),
    (LEDGE, {"executor": ThreadPoolExecutor(), "threads": 2}, "threads and executor"),
    (LEDGE, {"executor": ThreadPoolExecutor(), "device": "cuda"}, "'cuda' and executor"),
    (LEDGE, {"device": "gpu"}, "use cpu or cuda"),
    (LEDGE, {"precision": "f16"}, "use f32 or f64"),
    (LEDGE, {"lap_limit": 0}, "at least 1"),
    (ledge, {"device": "cuda"}, "under `mollifier.branchy`"),
    (ledge, {"lap_limit": 5}, "under `mollifier.branchy`"),
    (ledge, {"threads": 2}, "under `branchy`"),
    (ledge, {"precision": "f32"}, "under `branchy`"),
    (mollifier.Problem.built_in("triangle"), {"device": "cuda"}, "when it is made"),
]


@pytest.mark.parametrize(("loss", "settings", "message"), SENSELESS)
def test_a_setting_that_makes_no_sense_is_refused(loss: Any, settings: dict[str, Any], message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        mollifier.estimate(loss, AT, sigma=SIGMA, **settings)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda loss: pickle.loads(pickle.dumps(loss))])
def test_a_copy_is_compiled_too(duplicate: Any) -> None:
    for kind in set(CALLABLES) - {"lambda", "caller of a decorated function"}:
        assert plain_slope(duplicate(CALLABLES[kind])) == [3], kind
    assert duplicate(mollifier.Smoothed(decorated, sigma=1, estimator="crisp"))([1.0])[1] == [3]


def test_a_deep_copy_has_its_own_data() -> None:
    line = Line(2)
    losses = [branchy(line), line.method]
    twins = copy.deepcopy(losses)
    line.slope = 5
    assert [plain_slope(loss)[0] for loss in losses + twins] == [5, 5, 2, 2]
