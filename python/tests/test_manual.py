"""The examples and the code in the manual run, each asserts its own result, and the manual's links hold.

The Rust code of the manual runs as doc tests, from `src/manual.rs`.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mollifier

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "python/examples").glob("*.py"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(r"^```(?P<language>\w*).*\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
# A block whose first line is a comment with a file's name is that file, for the other blocks to read.
FILE_NAME = re.compile(r"(?:#|//|<!--) (\w+\.\w+)(?: -->)?\n")
# These install, build, test or time the project, which is the work of `.ci/run` and not of one test.
SET_UP = re.compile(r"(pip install|cargo (test|build|install|bench)|python/build-packages|\.ci/|python \S*benches/)")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def pages_with(language: str) -> list[Path]:
    return [page for page in PAGES if any(block["language"] == language for block in BLOCK.finditer(read(page)))]


def blocks_to_run(page: Path, language: str, folder: Path) -> list[re.Match[str]]:
    """Also writes the files that the page shows. What needs a GPU is left out."""
    blocks = []
    for block in BLOCK.finditer(read(page)):
        if name := FILE_NAME.match(block["code"]):
            (folder / name[1]).write_text(block["code"], encoding="utf-8")
        elif block["language"] == language and "cuda" not in block["code"]:
            blocks.append(block)
    return blocks


def run_python(page: Path, folder: Path) -> None:
    """Runs the code from a file, where `branchy` can read it. It keeps the numbers of its lines."""
    code = ""
    for block in blocks_to_run(page, "python", folder):
        code += "\n" * (block.string.count("\n", 0, block.start("code")) - code.count("\n")) + block["code"]
    script = folder / f"{page.name}.py"
    script.write_text(code, encoding="utf-8")
    exec(compile(code, script, "exec"), {"__name__": "manual"})


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example: Path, tmp_path: Path) -> None:
    subprocess.run([sys.executable, example], cwd=tmp_path, check=True, timeout=300)


@pytest.mark.parametrize("page", pages_with("python"), ids=lambda path: path.stem)
def test_the_python_of_a_page(page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    run_python(page, tmp_path)


def test_the_readme_prints_what_it_shows(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    run_python(ROOT / "README.md", tmp_path)
    (shown,) = blocks_to_run(ROOT / "README.md", "text", tmp_path)
    assert capsys.readouterr().out.startswith(shown["code"].removesuffix("…\n"))


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
@pytest.mark.parametrize("page", pages_with("sh"), ids=lambda path: path.stem)
def test_the_commands_of_a_page(page: Path, tmp_path: Path) -> None:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for block in blocks_to_run(page, "sh", tmp_path):
        for line in block["code"].replace("\\\n", "").splitlines():
            if not SET_UP.search(line):
                command = line.replace("cargo run --release --", "mollifier")
                subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, check=True, timeout=300)


def test_each_page_with_rust_is_a_doc_test() -> None:
    listed = {(ROOT / "src" / path).resolve() for path in re.findall(r'"(\S+\.md)"', read(ROOT / "src/manual.rs"))}
    assert {page.resolve() for page in pages_with("rust")} <= listed


def anchors(page: Path) -> set[str]:
    """Those of the headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_there(link: str, source: Path, folder: Path) -> bool:
    name, _, anchor = link.partition("#")
    target = folder / name if name else source
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_links_and_paths_of_a_page(page: Path) -> None:
    prose = BLOCK.sub("", read(page))
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose)
    assert [link for link in links if not is_there(link, page, page.parent)] == []
    paths = re.findall(r"(?<![\w/])(?:python/)?(?:examples|benches|scenes)/[\w/]+\.\w+", read(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page() -> None:
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(PAGES[0])] == []


def test_the_pages_that_the_code_names() -> None:
    broken = []
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if name == ".ci" or not (name[0] == "." or name == "target")]
        for source in (Path(folder, name) for name in names if name.endswith((".rs", ".py", ".toml", ".cu"))):
            links = re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", source.read_text(encoding="utf-8", errors="replace"))
            broken += [(source, link) for link in links if not is_there(link, source, ROOT)]
    assert broken == []


def test_each_public_function_is_in_the_manual() -> None:
    manual = "".join(map(read, PAGES))
    assert [name for name in mollifier.__all__ if name.islower() and not re.search(rf"[`.]{name}\b", manual)] == []


def test_the_docstring() -> None:
    assert doctest.testmod(mollifier) == (0, 3)
