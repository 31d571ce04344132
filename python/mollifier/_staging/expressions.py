"""The values of expressions."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import access, calls, control, frames, heap, iteration, operators, statements
from . import scalars as s
from .code import MASK
from .state import Raised, Refusal, natively, state

if TYPE_CHECKING:
    from .frames import Frame

BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}
_UNARY: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def evaluate(node: ast.expr, frame: Frame) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    outer = state.frame, state.node
    state.frame, state.node = frame, node
    handler = _HANDLERS.get(type(node))
    if handler is None:
        raise Refusal(f"`{ast.unparse(node)}` is not compiled", "write it with `return`, loops and lists")
    value = heap.usable(control.narrowed(handler(node, frame)))
    if not isinstance(node, ast.Name):
        value = heap.adopt(value)
    state.frame, state.node = outer
    return value


def test(node: ast.expr, frame: Frame) -> Any:
    """The truth of an expression."""
    if isinstance(node, ast.BoolOp):
        return _connected(node.values, isinstance(node.op, ast.And), lambda operand: test(operand, frame))
    return operators.truth(evaluate(node, frame))


def _connected(operands: list[Any], is_and: bool, value_of: Callable[[Any], Any]) -> Any:
    """`and` or `or`, which give the last operand that they needed."""
    first = value_of(operands[0])
    if len(operands) == 1:
        return first
    holds = operators.truth(first)
    if isinstance(first, s.Scalar) and first.kind == MASK and first.flavor is not s.Flavor.EITHER:
        first = s.with_flavor(not is_and, first.flavor)
    arms = [lambda: _connected(operands[1:], is_and, value_of), lambda: first]
    return control.branch(holds, *(arms if is_and else arms[::-1]))


def _relate(op: ast.cmpop, a: Any, b: Any) -> Any:
    if type(op) in _COMPARISONS:
        return operators.compare(_COMPARISONS[type(op)], a, b)
    holds = operators.identical(a, b) if isinstance(op, ast.Is | ast.IsNot) else operators.contains(b, a)
    return s.with_flavor(s.negation(holds) if isinstance(op, ast.IsNot | ast.NotIn) else holds, s.Flavor.PYTHON)


def _compare(node: ast.Compare, frame: Frame) -> Any:
    sides = [evaluate(node.left, frame)]

    def link(index: int) -> Any:
        sides[index + 1 :] = [evaluate(node.comparators[index], frame)]
        return _relate(node.ops[index], sides[index], sides[index + 1])

    return _connected(list(range(len(node.ops))), True, link)


def _unary(node: ast.UnaryOp, frame: Frame) -> Any:
    if isinstance(node.op, ast.Not):
        return s.with_flavor(s.negation(test(node.operand, frame)), s.Flavor.PYTHON)
    return operators.unary(_UNARY[type(node.op)], evaluate(node.operand, frame))


def _items(nodes: list[ast.expr], frame: Frame) -> list[Any]:
    items = []
    for node in nodes:
        is_starred = isinstance(node, ast.Starred)
        items += iteration.unpacked(evaluate(node.value, frame)) if is_starred else [evaluate(node, frame)]  # type: ignore[attr-defined]
    return items


def _spread(node: ast.expr, frame: Frame) -> Any:
    mapping = evaluate(node, frame)
    if isinstance(mapping, s.Staged):
        raise Refusal("which dict is unpacked depends on the sample", "unpack it under the condition that chooses it")
    return natively(dict, mapping)


def _dict(node: ast.Dict, frame: Frame) -> Any:
    found: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            found |= _spread(value, frame)
        else:
            natively(found.__setitem__, evaluate(key, frame), evaluate(value, frame))
    return found


def _call(node: ast.Call, frame: Frame) -> Any:
    function = evaluate(node.func, frame)
    args = _items(node.args, frame)
    if function is super and not args:
        args = [frame.get("__class__"), frame.get(frame.function.__code__.co_varnames[0])]
    kwargs: dict[str, Any] = {}
    for keyword in node.keywords:
        more = _spread(keyword.value, frame) if keyword.arg is None else {keyword.arg: evaluate(keyword.value, frame)}
        if more.keys() & kwargs.keys():
            raise Raised(TypeError("got multiple values for a keyword argument"))
        kwargs |= more
    return calls.call(function, args, kwargs)


def closure(node: ast.Lambda | ast.FunctionDef, frame: Frame) -> frames.Closure:
    defaults = tuple(evaluate(default, frame) for default in node.args.defaults)
    keywords = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    given = {arg.arg: evaluate(default, frame) for arg, default in keywords if default is not None}
    return frames.Closure(frame.source.inner(node), frame, defaults, given)


Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def _generator(node: Comprehension, outer: Frame) -> iteration.Lazy:
    first = evaluate(node.generators[0].iter, outer)
    targets = [name for part in node.generators for name in ast.walk(part.target) if isinstance(name, ast.Name)]
    names = frozenset(name.id for name in targets)

    def run(body: iteration.Body, stop: iteration.Stop) -> None:
        frame = frames.Frame(outer.source, names, outer.function, outer, outer.path, outer.caller, outer.call)

        def passes(part: ast.comprehension, tests: list[ast.expr], then: Callable[[], object]) -> None:
            if tests:
                control.branch(test(tests[0], frame), lambda: passes(part, tests[1:], then), lambda: None)
            else:
                then()

        def level(index: int) -> None:
            if index == len(node.generators):
                parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                values = tuple(evaluate(part, frame) for part in parts)
                body(values if isinstance(node, ast.DictComp) else values[0])
                return
            part = node.generators[index]

            def lap(item: Any) -> None:
                statements.assign(part.target, item, frame)
                passes(part, part.ifs, lambda: level(index + 1))

            iteration.for_each((frame.path, id(part)), evaluate(part.iter, frame) if index else first, lap, stop)

        level(0)

    return iteration.Lazy(run)


def _assign_value(node: ast.NamedExpr, frame: Frame) -> Any:
    value = evaluate(node.value, frame)
    frame.set(node.target.id, value)
    return value


def _formatted(node: ast.FormattedValue, frame: Frame) -> Any:
    convert: Any = {-1: lambda value: value, ord("s"): str, ord("r"): repr, ord("a"): ascii}[node.conversion]

    def text(value: Any) -> Any:
        value = heap.plain(value, "a value in a string", "keep the number itself")
        return natively(format, convert(value), evaluate(node.format_spec, frame) if node.format_spec else "")

    value = evaluate(node.value, frame)
    return "…" if state.is_in_message and not heap.is_plain(value) else control.distribute(value, text)


def _joined(node: ast.JoinedStr, frame: Frame) -> Any:
    return control.distribute_all([evaluate(part, frame) for part in node.values], lambda *parts: "".join(parts))


def _slice(node: ast.Slice, frame: Frame) -> slice:
    return slice(*(part and evaluate(part, frame) for part in (node.lower, node.upper, node.step)))


_HANDLERS: dict[type, Callable[[Any, Frame], Any]] = {
    ast.Name: lambda node, frame: frame.get(node.id),
    ast.Attribute: lambda node, frame: access.get_attribute(
        evaluate(node.value, frame), frame.source.mangled(node.attr)
    ),
    ast.Subscript: lambda node, frame: access.get_item(evaluate(node.value, frame), evaluate(node.slice, frame)),
    ast.Slice: _slice,
    ast.BinOp: lambda node, frame: operators.binary(
        BINARY[type(node.op)], evaluate(node.left, frame), evaluate(node.right, frame)
    ),
    ast.UnaryOp: _unary,
    ast.BoolOp: lambda node, frame: _connected(node.values, isinstance(node.op, ast.And), lambda x: evaluate(x, frame)),
    ast.Compare: _compare,
    ast.IfExp: lambda node, frame: control.branch(
        test(node.test, frame), lambda: evaluate(node.body, frame), lambda: evaluate(node.orelse, frame)
    ),
    ast.Call: _call,
    ast.Lambda: closure,
    ast.Tuple: lambda node, frame: tuple(_items(node.elts, frame)),
    ast.List: lambda node, frame: _items(node.elts, frame),
    ast.Set: lambda node, frame: natively(set, _items(node.elts, frame)),
    ast.Dict: _dict,
    ast.GeneratorExp: _generator,
    ast.ListComp: lambda node, frame: iteration.as_list(_generator(node, frame)),
    ast.SetComp: lambda node, frame: natively(set, iteration.unpacked(_generator(node, frame))),
    ast.DictComp: lambda node, frame: calls.prelude("updated", heap.adopt({}), _generator(node, frame)),
    ast.NamedExpr: _assign_value,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.Yield: lambda node, frame: statements.hand_over(node.value and evaluate(node.value, frame), frame),
    ast.YieldFrom: lambda node, frame: statements.hand_over_all(evaluate(node.value, frame), frame),
}
