"""Seeded searches through their files: each comes back whole, and a damaged file never loads as another search."""

import json
import random
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier

RELEASED = Path(__file__).parents[2] / "tests/data/search-version-1.json"


def random_search(seed: int) -> tuple[mollifier.Search, Any]:
    """A search of any method, at any moment, and its start."""
    chooser = random.Random(seed)
    start = np.array([chooser.uniform(-2, 2) for _ in range(chooser.choice([1, 2, 5]))])
    method: Any = ["adaptive", "cma-es", "descent", "adam", "sgd"][seed % 5]
    search = mollifier.Search(
        start,
        sigma=0.5,
        method=method,
        rate=0.1 if method in ("adam", "sgd") else None,
        noisy=chooser.random() < 0.3,
        bounds=chooser.choice([None, [(-3, np.inf)] * len(start)]),
        on_failure="skip",
        budget=600,
    )
    advance(search, chooser.choice([0, 1, 50, 200, 500, 600]))
    return search, start


def advance(search: mollifier.Search, count: int) -> None:
    """Tells at most so many values, of which a few are infeasible or have failed."""
    while count and (missing := search.missing[:count]):
        points = search.ask()
        values = [np.abs(points[index] - 1).sum() + np.floor(points[index][0]) for index in missing]
        odd = {7: np.inf, 9: np.nan}
        search.tell(missing, [odd.get(index, value) for index, value in zip(missing, values, strict=True)])
        count -= len(missing)


def contents(search: mollifier.Search, path: Path) -> Any:
    search.save(path)
    saved = json.loads(path.read_text())["search"]
    del saved["state"]["seconds"]
    return saved


@pytest.mark.parametrize("seed", range(30))
def test_a_search_comes_back_whole_and_goes_on_alike(seed: int, tmp_path: Path) -> None:
    path = tmp_path / "search.json"
    search, start = random_search(seed)
    search.save(path)
    if seed % 2:
        # As a formatter or a database leaves it.
        reordered = json.loads(path.read_text(), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
        path.write_text(json.dumps(reordered, indent=2))
    loaded = mollifier.Search.load(path, start, sigma=0.5)
    for _ in range(2):
        assert contents(loaded, path) == contents(search, path)
        advance(loaded, 100)
        advance(search, 100)


def damaged(text: str, chooser: random.Random) -> str:
    at = chooser.randrange(len(text))
    word = chooser.choice(list(re.finditer(r"[\w.+-]+", text)))
    other = chooser.choice(["0", "1", "-1", "1e999", "null", "[]", "{}", "", "\0"])
    cut = text[:at]
    return chooser.choice(
        [cut, cut + text[at + chooser.randint(1, 99) :], text[: word.start()] + other + text[word.end() :]]
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_file_is_refused_by_name_or_is_the_same_search(seed: int, tmp_path: Path) -> None:
    path = tmp_path / "search.json"
    search, start = random_search(seed)
    whole = contents(search, path)
    text = path.read_text()
    chooser = random.Random(seed)
    # The checksum does not cover the version.
    for changed in [text.replace('"version":2', '"version":1'), *(damaged(text, chooser) for _ in range(40))]:
        path.write_text(changed)
        try:
            loaded = mollifier.Search.load(path, start, sigma=0.5)
        except mollifier.Error as error:
            assert re.search(r"search\.json (is not a saved search|was changed or damaged|has format v)", str(error))
        else:
            assert contents(loaded, path) == whole


def test_a_file_of_version_1_is_not_read_as_one_of_version_2(tmp_path: Path) -> None:
    path = tmp_path / "search.json"
    path.write_text(RELEASED.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(mollifier.Error, match="is not a saved search"):
        mollifier.Search.load(path, [0, 0], sigma=0.5)


def test_size_and_nesting_have_limits(tmp_path: Path) -> None:
    path = tmp_path / "search.json"
    path.write_text("[" * 1_000_000)
    with pytest.raises(mollifier.Error, match="recursion limit exceeded at line 1 column 128"):
        mollifier.Search.load(path, [0], sigma=1)
    with path.open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(mollifier.Error, match="larger than the limit of 1024 MiB"):
        mollifier.Search.load(path, [0], sigma=1)
