"""The examples and the code in the manual run, and each asserts its own result."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mollifier

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example: Path, tmp_path: Path) -> None:
    subprocess.run([sys.executable, example], cwd=tmp_path, check=True, timeout=300)


def test_the_manual(repository: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    text = (repository / "docs/python.md").read_text(encoding="utf-8")
    blocks, names = list(re.finditer(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "manual"}
    assert len(blocks) > 5
    for block in blocks:
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], "python.md", "exec"), names)
    assert [name for name in mollifier.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_the_docstring() -> None:
    assert doctest.testmod(mollifier) == (0, 3)
