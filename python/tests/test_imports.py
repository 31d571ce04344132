"""No circle of imports crosses a layer of the package. Imports inside functions count, and those for types do not."""

import ast
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

import mollifier

PACKAGE = Path(mollifier.__file__).parent
# The stager's layers, from the lowest. Its other modules are the layer above these: the language and its library.
STAGER = {
    "the program's text": "code captured sources state",
    "numbers": "scalars arithmetic",
    "the heap and control flow": "heap buffers arrays lists ragged records control merging forms scores simulation",
}
LANGUAGE = "the language"


def imports_in(node: ast.AST) -> Iterator[ast.ImportFrom]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom) and child.level:
            yield child
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from imports_in(child)


def imported_by(file: Path) -> Iterator[Path]:
    for statement in imports_in(ast.parse(file.read_text(encoding="utf-8"))):
        source = file.parents[statement.level - 1].joinpath(*(statement.module or "").split("."))
        for alias in statement.names:
            files = source / f"{alias.name}.py", source / f"{alias.name}.pyi", source / "__init__.py"
            yield next(filter(Path.exists, files), source.with_suffix(".py"))


def layer_of(file: Path) -> str:
    """Outside the stager, each module is a layer by itself."""
    if file.parent.name != "_staging" or file.stem == "__init__":
        return str(file.relative_to(PACKAGE).with_suffix(""))
    return next((layer for layer, modules in STAGER.items() if file.stem in modules.split()), LANGUAGE)


def test_the_layers_import_each_other_without_a_circle() -> None:
    needs: dict[str, set[str]] = {}
    for file in PACKAGE.rglob("*.py"):
        needs.setdefault(layer_of(file), set()).update({*map(layer_of, imported_by(file))} - {layer_of(file)})
    # It raises at a circle, and names the layers in it.
    order = list(TopologicalSorter(needs).static_order())
    assert [layer for layer in order if layer in (*STAGER, LANGUAGE)] == [*STAGER, LANGUAGE]
