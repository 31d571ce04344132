"""Running statements. `break`, `continue` and `return` set flags, under which what follows is skipped."""

from __future__ import annotations

import ast
import contextlib
import importlib
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import access, calls, control, expressions, heap, iteration, merging, operators
from . import scalars as s
from .state import Raised, Refusal, natively, state

if TYPE_CHECKING:
    from .frames import Frame

# These are among a frame's variables, under names that no variable can have. Each flag implies those before it.
_SKIPS = "skips the rest"
_BREAKS = "leaves the loop"
_RETURNS = "leaves the function"
_RESULT = "the result"
_RUNNING = {_SKIPS: False, _BREAKS: False, _RETURNS: False}


def run_function(frame: Frame, consumer: tuple[iteration.Body, iteration.Stop] | None = None) -> Any:
    """Runs the body of a frame that has its arguments. A generator hands its items to `consumer`."""
    node = frame.source.node
    if isinstance(node, ast.Lambda):
        return expressions.evaluate(node.body, frame)
    frame.update(_RUNNING | {_RESULT: merging.UNREAD})
    frame.consumer = consumer
    outer = state.frame, state.node
    state.frame, state.node = frame, node
    _block(node.body, frame)
    _unless_skipped(frame, lambda: frame.update({_RESULT: None}))
    result = heap.usable(frame.variables[_RESULT])
    if result is merging.UNREAD:
        raise Refusal("a loop never ends", "give it a `break`")
    state.frame, state.node = outer
    return result


def _unless_skipped(frame: Frame, rest: Callable[[], object]) -> None:
    def run() -> None:
        frame.update(_RUNNING)
        rest()

    control.branch(frame.variables[_SKIPS], lambda: frame.update({_SKIPS: True}), run)


def _block(nodes: Sequence[ast.stmt], frame: Frame) -> None:
    for index, node in enumerate(nodes):
        state.step()
        outer = state.frame, state.node
        state.frame, state.node = frame, node
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise Refusal("this kind of statement is not compiled", "move it out of the loss")
        handler(node, frame)
        if frame.variables[_SKIPS] is not False:
            if nodes[index + 1 :]:
                _unless_skipped(frame, lambda: _block(nodes[index + 1 :], frame))  # noqa: B023
            state.frame, state.node = outer
            return
        state.frame, state.node = outer


def assign(target: ast.expr, value: Any, frame: Frame) -> None:
    if isinstance(target, ast.Name):
        frame.set(target.id, value)
    elif isinstance(target, ast.Attribute):
        access.set_attribute(expressions.evaluate(target.value, frame), frame.source.mangled(target.attr), value)
    elif isinstance(target, ast.Subscript):
        access.set_item(expressions.evaluate(target.value, frame), expressions.evaluate(target.slice, frame), value)
    elif isinstance(target, ast.Starred):
        assign(target.value, heap.adopt(value), frame)
    elif isinstance(target, ast.Tuple | ast.List):
        items = iteration.unpacked(value)
        for index, part in enumerate(target.elts):
            if isinstance(part, ast.Starred) and len(items) >= len(target.elts) - 1:
                end = len(items) - (len(target.elts) - 1 - index)
                items[index:end] = [items[index:end]]
        if len(items) != len(target.elts):
            raise Raised(ValueError(f"cannot unpack {len(items)} values into {len(target.elts)}"))
        for part, item in zip(target.elts, items, strict=True):
            assign(part, item, frame)


def _assign(node: ast.Assign | ast.AnnAssign, frame: Frame) -> None:
    if node.value is not None:
        value = expressions.evaluate(node.value, frame)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(target, value, frame)


def _augment(node: ast.AugAssign, frame: Frame) -> None:
    def updated(old: Any) -> Any:
        operand = expressions.evaluate(node.value, frame)
        return heap.adopt(operators.in_place(expressions.BINARY[type(node.op)], heap.usable(old), operand))

    target = node.target
    if isinstance(target, ast.Name):
        return frame.set(target.id, updated(frame.get(target.id)))
    holder = expressions.evaluate(target.value, frame)
    if isinstance(target, ast.Attribute):
        name = frame.source.mangled(target.attr)
        control.distribute(
            holder, lambda one: access.set_attribute(one, name, updated(access.get_attribute(one, name)))
        )
    else:
        key = expressions.evaluate(target.slice, frame)
        access.set_item(holder, key, updated(heap.adopt(access.get_item(holder, key))))


def _delete(node: ast.Delete, frame: Frame) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            frame.get(target.id)
            frame.set(target.id, merging.UNBOUND)
        elif isinstance(target, ast.Subscript):
            access.delete_item(expressions.evaluate(target.value, frame), expressions.evaluate(target.slice, frame))
        else:
            raise Refusal("this `del` is not compiled", "assign `None`")


def _if(node: ast.If, frame: Frame) -> None:
    on = expressions.test(node.test, frame)
    control.branch(on, lambda: _block(node.body, frame), lambda: _block(node.orelse, frame))


def _lap(body: list[ast.stmt], frame: Frame) -> None:
    frame.update(_RUNNING)
    _block(body, frame)
    # Only the flag for leaving outlasts a lap.
    frame.update({_SKIPS: False})


def _end_loop(orelse: list[ast.stmt], frame: Frame) -> None:
    has_left = frame.variables[_BREAKS]
    returns = frame.variables[_RETURNS]
    frame.update({_SKIPS: returns, _BREAKS: returns})

    def finish() -> None:
        frame.update(_RUNNING)
        _block(orelse, frame)

    if orelse:
        control.branch(has_left, lambda: None, finish)


def _for(node: ast.For, frame: Frame) -> None:
    def lap(item: Any) -> None:
        outer = state.frame, state.node
        state.frame, state.node = frame, node
        assign(node.target, item, frame)
        _lap(node.body, frame)
        state.frame, state.node = outer

    iteration.for_each(state.site(), expressions.evaluate(node.iter, frame), lap, lambda: frame.variables[_BREAKS])
    _end_loop(node.orelse, frame)


def _while(node: ast.While, frame: Frame) -> None:
    def body() -> Any:
        _lap(node.body, frame)
        return s.negation(frame.variables[_BREAKS])

    def lap() -> Any:
        frame.update(_RUNNING)
        return control.branch(expressions.test(node.test, frame), body, lambda: False)

    iteration.while_loop(state.site(), lap)
    _end_loop(node.orelse, frame)


def _return(node: ast.Return, frame: Frame) -> None:
    result = node.value and expressions.evaluate(node.value, frame)
    frame.update({_RESULT: result, _SKIPS: True, _BREAKS: True, _RETURNS: True})


def hand_over(item: Any, frame: Frame) -> None:
    """A `yield`. Once the consumer has had enough, the generator ends."""
    assert frame.consumer is not None
    body, stop = frame.consumer
    body(item)
    frame.update(dict.fromkeys(_RUNNING, stop()) | {_RESULT: None})


def hand_over_all(items: Any, frame: Frame) -> None:
    iteration.for_each(state.site(), items, lambda item: hand_over(item, frame), lambda: frame.variables[_RETURNS])


def _message(node: ast.expr, frame: Frame) -> Any:
    was_in_message = state.is_in_message
    state.is_in_message = True
    try:
        return expressions.evaluate(node, frame)
    finally:
        state.is_in_message = was_in_message


def _raise(node: ast.Raise, frame: Frame) -> None:
    if node.exc is None:
        raise Refusal("a bare `raise` is not compiled", "name the exception")

    def throw(error: Any) -> None:
        raise Raised(natively(error) if isinstance(error, type) else error)

    control.distribute(_message(node.exc, frame), throw)


def _assert(node: ast.Assert, frame: Frame) -> None:
    def throw() -> None:
        raise Raised(AssertionError(*([_message(node.msg, frame)] if node.msg else [])))

    if __debug__:
        control.branch(expressions.test(node.test, frame), lambda: None, throw)


def _try(node: ast.Try, frame: Frame) -> None:
    """Only what is raised for all the samples that get here can be caught."""
    failures = state.code.failures
    caught = None
    try:
        _block(node.body, frame)
    except Raised as raised:
        caught = raised
    state.frame, state.node = frame, node
    if state.code.failures > failures or node.finalbody:
        raise Refusal("a `try` has a `finally`, or a body that raises for some samples", "test for the case with `if`")
    if caught is None:
        return _unless_skipped(frame, lambda: _block(node.orelse, frame))
    for handler in node.handlers:
        if handler.type is None or isinstance(caught.error, expressions.evaluate(handler.type, frame)):
            if handler.name:
                frame.set(handler.name, caught.error)
            return _block(handler.body, frame)
    raise caught


def _with(node: ast.With, frame: Frame) -> None:
    for item in node.items:
        manager = expressions.evaluate(item.context_expr, frame)
        is_harmless = isinstance(manager, np.errstate | contextlib.nullcontext) and item.optional_vars is None
        if not is_harmless or "'raise'" in ast.unparse(item.context_expr):
            raise Refusal("this `with` is not compiled", "move it out of the loss")
    _block(node.body, frame)


def _matches(pattern: ast.pattern, subject: Any, frame: Frame) -> Any:
    if isinstance(pattern, ast.MatchValue):
        return operators.truth(operators.compare(operator.eq, subject, expressions.evaluate(pattern.value, frame)))
    if isinstance(pattern, ast.MatchSingleton):
        return operators.identical(subject, pattern.value)
    if isinstance(pattern, ast.MatchOr):
        matches = False
        for option in pattern.patterns:
            matches = s.either(matches, _matches(option, subject, frame))
        return matches
    if isinstance(pattern, ast.MatchAs) and pattern.pattern is None:
        if pattern.name:
            frame.set(pattern.name, subject)
        return True
    raise Refusal("this pattern is not compiled", "match values, or use `if`")


def _match(node: ast.Match, frame: Frame) -> None:
    subject = expressions.evaluate(node.subject, frame)

    def attempt(cases: list[ast.match_case]) -> None:
        if cases:
            guard = cases[0].guard
            on = _matches(cases[0].pattern, subject, frame)
            if guard is not None:
                on = control.branch(on, lambda: expressions.test(guard, frame), lambda: False)
            control.branch(on, lambda: _block(cases[0].body, frame), lambda: attempt(cases[1:]))

    attempt(node.cases)


def _define(node: ast.FunctionDef, frame: Frame) -> None:
    function = expressions.closure(node, frame)
    for decorator in reversed(node.decorator_list):
        function = calls.call(expressions.evaluate(decorator, frame), [function], {})
    frame.set(node.name, function)


def _import(node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = natively(__import__, node.module or "", frame.function.__globals__, None, [alias.name], node.level)
            frame.set(alias.asname or alias.name, access.get_attribute(module, alias.name))
        else:
            module = natively(importlib.import_module if alias.asname else __import__, alias.name)
            frame.set(alias.asname or alias.name.partition(".")[0], module)


_HANDLERS: dict[type, Callable[[Any, Frame], object]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.Delete: _delete,
    ast.Expr: lambda node, frame: expressions.evaluate(node.value, frame),
    ast.If: _if,
    ast.For: _for,
    ast.While: _while,
    ast.Break: lambda _, frame: frame.update({_SKIPS: True, _BREAKS: True}),
    ast.Continue: lambda _, frame: frame.update({_SKIPS: True}),
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Try: _try,
    ast.With: _with,
    ast.Match: _match,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import,
    **dict.fromkeys([ast.Pass, ast.Global, ast.Nonlocal], lambda _node, _frame: None),
}
