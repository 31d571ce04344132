"""The numbers under NumPy's masks are never used."""

from typing import Any

import numpy as np
import pytest
from known import bits

import mollifier
from mollifier.rigid import Case, Model

MASKED = np.ma.array([1.0, 2.0], mask=[False, True])
SLIDER = '<mujoco><worldbody><body><joint type="slide"/><geom size=".1"/></body></worldbody></mujoco>'


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: mollifier.estimate(lambda x: np.ma.log(x[:, 0]), [1.0], sigma=1, batched=True),
        lambda: mollifier.estimate(lambda x: np.ma.log(x)[0], [1.0], sigma=1),
        lambda: mollifier.estimate(lambda x: [np.ma.log(x)[0], 1.0], [1.0], sigma=1, outputs=2),
        lambda: mollifier.estimate(lambda x: [MASKED, MASKED], [1.0], sigma=1, outputs=(2, 2)),
        lambda: mollifier.estimate(lambda x: (0.0, MASKED), [1, 2], sigma=1, with_gradient=True, estimator="pathwise"),
        lambda: mollifier.estimate(sum, MASKED, sigma=1),
        lambda: mollifier.estimate(sum, {"a": MASKED}, sigma=1),
        lambda: mollifier.estimate(sum, [1, 2], sigma=MASKED),
        lambda: mollifier.estimate(sum, [1, 2], covariance=np.ma.masked_equal(np.eye(2), 0)),
        lambda: mollifier.minimize(sum, [1.5], sigma=1, bounds=MASKED),
        lambda: mollifier.ask([1], sigma=1).tell([0, 1], MASKED),
        lambda: mollifier.Problem.built_in("ball-wall")(MASKED),
        lambda: Case(Model.parse(SLIDER), np.zeros((1, 0)), weight=MASKED).gradient(),
    ],
)
def test_masked_entries_are_refused(attempt: Any) -> None:
    with pytest.raises(mollifier.Error, match="has masked entries"):
        attempt()


def test_a_masked_array_without_masked_entries_will_do() -> None:
    masked = mollifier.estimate(lambda x: np.ma.exp(x[:, 0]), np.ma.array([1.0]), sigma=1, batched=True)
    assert bits(masked) == bits(mollifier.estimate(lambda x: np.exp(x[:, 0]), [1.0], sigma=1, batched=True))
