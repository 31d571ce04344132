"""`compare`, `diagnose`, `sweep` and `report`."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from known import assert_near, edge, edge_gradient

import mollifier


def edge_with_gradient(x: Any) -> Any:
    return edge(x), np.zeros_like(x)


def test_compare_shows_who_misses_the_jump() -> None:
    comparison = mollifier.compare(edge_with_gradient, [0.1, 0], sigma=0.3, batched=True, with_gradient=True)
    assert_near(comparison.reference, edge_gradient([0.1, 0], 0.3))
    cosines = {row.estimate.estimator: row.cosine for row in comparison.rows}
    assert cosines["pathwise"] is None and cosines["score"] == pytest.approx(1, abs=1e-3)
    assert list(comparison.skipped) == ["crossing", "subspace", "terms", "outcomes"]
    assert "edge_with_gradient" in repr(comparison) and "<pre>" in comparison._repr_html_()


def test_diagnose_tells_a_jump_from_a_kink() -> None:
    settings: Any = {"sigma": 0.3, "batched": True, "with_gradient": True}
    jump = mollifier.diagnose(edge_with_gradient, [0.1, 0], **settings)
    kink = mollifier.diagnose(lambda x: (abs(x), np.sign(x)), 1.0, **settings)
    assert jump.misleads and not kink.misleads and "Plain AD misleads" in repr(jump)
    assert_near(jump.smoothed, edge_gradient([0.1, 0], 0.3))


def test_sweep_errors_fall_with_the_samples() -> None:
    swept = mollifier.sweep(
        edge, [0, 0], sigma=1, batched=True, estimators=["score", "textbook", "crisp"], samples=[16, 256], runs=10
    )
    few, many = (row for row in swept.rows if row.estimator == "score")
    assert (few.samples, many.samples) == (16, 256) and many.error < few.error / 4 and many.optimized_loss == 0
    assert swept.stable_from("score") is not None and "derivatives" in swept.skipped["crisp", 16]
    assert len(swept.to_csv().splitlines()) == 5 and "textbook" in repr(swept)
    assert_near(swept.reference, edge_gradient([0, 0], 1))

    runs = 2000
    settings: Any = {"estimators": ["textbook"], "samples": [256], "runs": runs, "optimized_runs": 0}
    (row,) = mollifier.sweep(edge, [0, 0], sigma=1, batched=True, **settings).rows
    # A pair gives ±z/2, whose mean square is 1/2 and whose mean has the squared length 1/2π.
    error = np.sqrt((1 / 2 - 1 / (2 * np.pi)) / 128)
    assert abs(row.error / error - 1) < 4 / np.sqrt(2 * runs) + row.reference_error**2 / error**2
    assert abs(row.coverage - 0.95) < 4 * np.sqrt(0.95 * 0.05 / runs)


def test_a_report_holds_python_losses_and_problems(tmp_path: Path) -> None:
    small: Any = {"samples": [16, 64], "runs": 4, "optimized_runs": 1}
    page = mollifier.report(edge, [0.2, 0], name="<edge>", sigma=0.3, batched=True, budget=500, **small)
    alone = page.html().count("<svg")
    page.add(mollifier.Problem.built_in("triangle"), **small)
    page.save(tmp_path / "é page.html")
    text = (tmp_path / "é page.html").read_text(encoding="utf-8")
    assert "&lt;edge&gt;" in text and "triangle" in text and 0 < alone < text.count("<svg")
    assert page._repr_html_().startswith("<iframe") and "<edge>, triangle" in repr(page)
    with pytest.raises(OSError, match="cannot be written"):
        page.save(tmp_path / "no folder" / "page.html")


def test_a_row_has_every_column_of_the_csv() -> None:
    swept = mollifier.sweep(lambda x: float(x > 0), 0.1, sigma=0.2, estimators=["score"], samples=[16])
    assert list(vars(swept.rows[0])) == swept.to_csv().splitlines()[0].split(",")
