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


def run_page(text: str, script: Path) -> None:
    """Runs the code of a page from a file, where `branchy` can read it. It keeps the numbers of its lines."""
    code = ""
    for block in re.finditer(r"```python\n(.*?)```", text, re.DOTALL):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    script.write_text(code, encoding="utf-8")
    exec(compile(code, script, "exec"), {"__name__": "manual"})


def test_the_readme_prints_what_it_shows(repository: Path, tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    text = (repository / "README.md").read_text(encoding="utf-8")
    run_page(text, tmp_path / "readme_md.py")
    shown = re.findall(r"```text\n(.*?) in …", text, re.DOTALL)[0]
    assert capsys.readouterr().out.startswith(shown)


def test_the_manual(repository: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    text = (repository / "docs/python.md").read_text(encoding="utf-8")
    assert text.count("```python") > 5
    run_page(text, tmp_path / "python_md.py")
    assert [name for name in mollifier.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_the_page_on_parameters(repository: Path, tmp_path: Path) -> None:
    run_page((repository / "docs/identification.md").read_text(encoding="utf-8"), tmp_path / "identification_md.py")


def test_the_page_on_control(repository: Path, tmp_path: Path) -> None:
    run_page((repository / "docs/control.md").read_text(encoding="utf-8"), tmp_path / "control_md.py")


def test_the_page_on_policies(repository: Path, tmp_path: Path) -> None:
    run_page((repository / "docs/policies.md").read_text(encoding="utf-8"), tmp_path / "policies_md.py")


def test_the_page_on_branchy(repository: Path, tmp_path: Path) -> None:
    text = (repository / "docs/branchy.md").read_text(encoding="utf-8")
    assert "assert" in text.partition("```python")[2].partition("```")[0]
    run_page(text, tmp_path / "branchy_md.py")


def test_the_docstring() -> None:
    assert doctest.testmod(mollifier) == (0, 3)
