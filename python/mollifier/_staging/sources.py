"""Finding the syntax of a function."""

import ast
import dis
import functools
import linecache
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import _simulation
from .state import Refusal

Definition = ast.FunctionDef | ast.Lambda
_OWN_FOLDER = str(Path(__file__).parent)
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
# The instructions that show an edit, and that do not depend on what else is in the file.
_TELLING = "LOAD_CONST", "LOAD_FAST", "LOAD_SMALL", "STORE_", "BINARY_", "COMPARE_", "UNARY_", "IS_OP", "CONTAINS_"


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below `node` that run in its scope, in no order."""
    pending = list(ast.iter_child_nodes(node))
    while pending:
        child = pending.pop()
        yield child
        if isinstance(child, _COMPREHENSIONS):
            yield from (inner.target for inner in ast.walk(child) if isinstance(inner, ast.NamedExpr))
        elif not isinstance(child, Definition | ast.ClassDef):
            pending += ast.iter_child_nodes(child)


class Source:
    """A `def` or a lambda."""

    def __init__(self, node: Definition, file: str, class_name: str | None) -> None:
        self.node = node
        self.file = file
        # The class that it stands in, by which private names are mangled.
        self.class_name = class_name
        self.is_internal = file.startswith(_OWN_FOLDER) or file == _simulation.__file__
        self._inner: dict[ast.AST, Source] = {}
        nodes = list(own_nodes(node))
        self.is_generator = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in nodes)
        outer = {name for inner in nodes if isinstance(inner, ast.Global | ast.Nonlocal) for name in inner.names}
        self.names = frozenset(filter(None, map(_bound_name, nodes))) - outer

    def inner(self, node: Definition) -> "Source":
        if node not in self._inner:
            self._inner[node] = Source(node, self.file, self.class_name)
        return self._inner[node]

    def mangled(self, name: str) -> str:
        is_private = self.class_name and name.startswith("__") and not name.endswith("__")
        return f"_{(self.class_name or '').lstrip('_')}{name}" if is_private else name

    @functools.cached_property
    def _binder(self) -> types.CodeType:
        given = self.node.args
        words = (
            [arg.arg for arg in given.posonlyargs] + ["/"] * bool(given.posonlyargs) + [arg.arg for arg in given.args]
        )
        words += [f"*{given.vararg.arg}"] if given.vararg else ["*"] * bool(given.kwonlyargs)
        words += [arg.arg for arg in given.kwonlyargs] + ([f"**{given.kwarg.arg}"] if given.kwarg else [])
        code: types.CodeType = eval(f"lambda {', '.join(words)}: __locals()").__code__
        name = getattr(self.node, "name", "<lambda>")
        return code.replace(co_name=name, co_qualname=name)

    def binder(self, defaults: tuple[Any, ...], keywords: dict[str, Any]) -> types.FunctionType:
        """A function with the same parameters that returns them by name, so that Python itself binds them."""
        function = types.FunctionType(self._binder, {"__locals": locals}, argdefs=defaults)
        function.__kwdefaults__ = keywords
        return function


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs):
        return node.name
    return node.arg if isinstance(node, ast.arg) else None


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _gist(code: types.CodeType) -> list[object]:
    gist: list[object] = []
    for inner in _codes(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname.startswith(_TELLING)]
        gist += (
            inner.co_names,
            [(step.opname, step.argval) for step in steps if not isinstance(step.argval, types.CodeType)],
        )
    return gist


@functools.lru_cache(maxsize=64)
def _parse(text: str, file: str) -> tuple[dict[int, list[Definition]], dict[int, list[types.CodeType]]]:
    """The definitions in a file, and their code, by their first lines."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text, file)
        code = compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    nodes: dict[int, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first_line = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
            nodes.setdefault(first_line, []).append(node)
    codes: dict[int, list[types.CodeType]] = {}
    for inner in _codes(code):
        codes.setdefault(inner.co_firstlineno, []).append(inner)
    return nodes, codes


def _is_compiled_from(code: types.CodeType, node: Definition) -> bool:
    """For a definition that starts on the code's first line."""
    if isinstance(node, ast.FunctionDef):
        return code.co_name == node.name
    if code.co_name != "<lambda>":
        return False
    # Several lambdas may share a line. The instructions that return or resume have no span of their own.
    body = node.body
    first = body.lineno, body.col_offset
    last = body.end_lineno or 0, body.end_col_offset or 0
    spans = [
        ((line or 0, column or 0), (end_line or 0, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    later = [end for start, end in spans if start >= first]
    return bool(later) and max(later) <= last


@functools.lru_cache(maxsize=1024)
def _find(code: types.CodeType, file: str, positions: tuple[Any, ...], text: str) -> Source | None:
    """The arguments after the first keep apart the codes that compare as equal."""
    try:
        definitions, codes = _parse(text, file)
    except SyntaxError:
        return None
    nodes = [node for node in definitions.get(code.co_firstlineno, ()) if _is_compiled_from(code, node)]
    # pytest rewrites assertions, so that the code of its files matches no source.
    is_rewritten = any("@pytest_ar" in inner.co_names for inner in _codes(code))
    twins = [other for other in codes.get(code.co_firstlineno, ()) if other.co_name == code.co_name]
    if not nodes or not (is_rewritten or any(_gist(other) == _gist(code) for other in twins)):
        return None
    parts = code.co_qualname.split(".")
    classes = [name for name, after in zip(parts, parts[1:], strict=False) if "<" not in name and after != "<locals>"]
    # Of nested lambdas that both fit, the inner one comes later.
    return Source(nodes[-1], file, classes[-1] if classes else None)


def source_of(function: types.FunctionType) -> Source:
    code = function.__code__
    file = code.co_filename
    for is_reread in False, True:
        if is_reread:
            linecache.checkcache(file)
        text = "".join(linecache.getlines(file, function.__globals__))
        if source := _find(code, file, tuple(code.co_positions()), text):
            return source
    name = f"`{function.__qualname__}` at {file}:{code.co_firstlineno}"
    if text:
        raise Refusal(f"the source of {name} has changed since it was loaded", "import it again")
    raise Refusal(f"the source of {name} cannot be read", "define it in a file or in a notebook's cell")
