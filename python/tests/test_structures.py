"""Points keep their shape and their nesting."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from known import bits

import mollifier

EXACT: Any = {"estimator": "least-squares", "samples": 256}
WEIGHTS = np.arange(6.0).reshape(2, 3)


class Pair(NamedTuple):
    left: Any
    right: Any


@pytest.mark.parametrize(
    "point",
    [
        [[0, 1, 2], [3, 4, 5]],
        ((0, 1, 2.0), (3, 4, 5)),
        WEIGHTS.astype(np.int8),
        WEIGHTS.astype(np.float32),
        WEIGHTS.astype(">f8"),
        np.asfortranarray(WEIGHTS),
        np.repeat(WEIGHTS, 2, axis=1)[:, ::2],
        WEIGHTS[::-1].copy()[::-1],
    ],
)
def test_any_array_is_the_same_point(point: Any) -> None:
    def loss(x: Any) -> Any:
        assert x.shape == (2, 3) and x.dtype == np.float64
        return (WEIGHTS * x * x).sum()

    estimate = mollifier.estimate(loss, point, sigma=0.1, **EXACT)
    np.testing.assert_allclose(estimate.gradient, 2 * WEIGHTS**2, atol=1e-9)
    assert bits(estimate) == bits(mollifier.estimate(loss, WEIGHTS, sigma=0.1, **EXACT))


def test_a_number_gets_a_number() -> None:
    estimate = mollifier.estimate(lambda x: 3 * x, 2, sigma=1, **EXACT)
    assert isinstance(estimate.gradient, float) and isinstance(estimate.value, float)
    assert estimate.gradient == pytest.approx(3) and estimate.interval.shape == (2,)


@pytest.mark.parametrize("batched", [False, True])
def test_nested_arrays_get_gradients_and_give_sigma_in_the_same_structure(batched: bool) -> None:
    point = {"layers": [np.ones((2, 3)), Pair(np.zeros(2), 1)], "bias": 0.5}
    seen = []

    def loss(x: Any) -> Any:
        matrix, pair = x["layers"]
        seen.append(np.stack([x["bias"], pair.right, matrix[..., 0, 0], matrix[..., 0, 2]], axis=-1))
        return (WEIGHTS * matrix).sum((-2, -1)) - pair.left[..., 1] + 7 * pair.right + 9 * x["bias"]

    sigma = {"bias": 10, "layers": [[1, 2, 3], 0.01]}
    gradient = mollifier.estimate(loss, point, sigma=sigma, batched=batched, estimator="least-squares").gradient
    assert list(gradient) == ["layers", "bias"] and type(gradient["layers"][1]) is Pair
    np.testing.assert_allclose(gradient["layers"][0], WEIGHTS, atol=1e-8)
    np.testing.assert_allclose([*gradient["layers"][1].left, gradient["layers"][1].right], [0, -1, 7], atol=1e-8)
    assert gradient["bias"] == pytest.approx(9)
    np.testing.assert_allclose(np.vstack(seen).std(0), [10, 0.01, 1, 3], rtol=0.1)


def test_outputs_come_before_the_axes_of_each_array() -> None:
    estimate = mollifier.estimate(
        lambda x: np.outer(x[0], [1, 2, 3]) + x[1].sum(), (np.zeros(2), np.zeros(4)), sigma=1, outputs=(2, 3), **EXACT
    )
    np.testing.assert_allclose(estimate.gradient[0], np.einsum("ik,j->ijk", np.eye(2), [1, 2, 3]), atol=1e-9)
    np.testing.assert_allclose(estimate.interval[1], np.ones((2, 3, 4, 2)), atol=1e-6)


def test_a_loss_gives_its_gradient_by_key_and_not_by_order() -> None:
    def loss(x: Any) -> Any:
        return x["a"] + 2 * x["b"].sum(), {"b": [2, 2], "a": 1}

    estimate = mollifier.estimate(loss, {"a": 0, "b": [0, 0]}, sigma=1, estimator="pathwise", with_gradient=True)
    assert estimate.gradient["a"] == pytest.approx(1) and estimate.gradient["b"] == pytest.approx([2, 2])


def test_a_sigma_of_zero_leaves_the_derivative_absent_and_says_so() -> None:
    estimate = mollifier.estimate(lambda x: x["a"] * x["b"], {"a": 1, "b": 2}, sigma={"a": 1, "b": 0}, **EXACT)
    assert estimate.gradient["a"] == pytest.approx(2) and np.isnan(estimate.gradient["b"])
    assert "absent" in estimate.warnings[0]


@pytest.mark.parametrize(
    ("point", "sigma", "message"),
    [
        ({"a": 1}, {"b": 1}, r"sigma must have the keys \['a'\].* \['b'\]"),
        ([np.ones(2), np.ones(2)], [1, 2, 3], "sigma must be a list of 2 items"),
        ({"a": "one"}, 1, r"the point\['a'\] must be real numbers"),
        (np.array([1j]), 1, "holds complex128"),
        ([[1, 2], [3]], 1, "the point must be an array of numbers"),
        ([], 1, "has no numbers"),
        ({}, 1, "has no numbers"),
        ([1, np.inf], 1, "must be finite"),
    ],
)
def test_mistakes_are_named(point: Any, sigma: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        mollifier.estimate(lambda x: 0.0, point, sigma=sigma)


def test_results_print_in_a_terminal_and_a_notebook() -> None:
    estimate = mollifier.estimate(lambda x: 3 * x["<a>"][1], {"<a>": np.zeros(30), "b": 1}, sigma=1, **EXACT)
    assert repr(estimate) == str(estimate) and "estimator  least-squares" in repr(estimate)
    page = estimate._repr_html_()
    assert "gradient[&#x27;&lt;a&gt;&#x27;][1]</th><td>3</td>" in page and "…" in page
    assert "<th>gradient</th>" in mollifier.estimate(lambda x: x, 0, sigma=1)._repr_html_()
