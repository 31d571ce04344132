"""The variables of a call, and the functions that the loss defines as it runs."""

from __future__ import annotations

import ast
import builtins
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import calls, control, heap, merging
from . import scalars as s
from .sources import Source
from .state import Raised, Refusal, Site, natively, state

# Each level may be staged several times over, and two calls in each make 2ⁿ.
MAX_CALL_DEPTH = 50


@dataclass(eq=False)
class Frame:
    """A call, or a comprehension."""

    source: Source
    # The names that are its own.
    names: frozenset[str]
    # The function of Python's whose globals and cells it reads, and the frame that it was defined in.
    function: types.FunctionType
    scope: Frame | None
    path: Site
    caller: Frame | None = field(default_factory=lambda: state.frame)
    call: ast.AST | None = field(default_factory=lambda: state.node)
    variables: heap.Variables = field(default_factory=lambda: heap.register(heap.Variables()))
    # For a generator, what takes its items, and what says when that has had enough.
    consumer: tuple[Callable[[Any], object], Callable[[], Any]] | None = None

    def __post_init__(self) -> None:
        self.file = self.source.file
        self.is_internal = self.source.is_internal
        self.depth: int = (self.caller.depth if self.caller else 0) + (not self.is_internal)

    def _owner(self, name: str) -> Frame | None:
        frame: Frame | None = self
        while frame is not None and name not in frame.names:
            frame = frame.scope
        return frame

    def get(self, name: str) -> Any:
        if owner := self._owner(name):
            error = UnboundLocalError(f"the variable '{name}' has no value here")
            return bound(owner.variables.get(name, merging.UNBOUND), error)
        code = self.function.__code__
        if name in code.co_freevars and self.function.__closure__:
            return natively(getattr, self.function.__closure__[code.co_freevars.index(name)], "cell_contents")
        for names in self.function.__globals__, vars(builtins):
            if name in names:
                return names[name]
        raise Raised(NameError(f"name '{name}' is not defined"))

    def set(self, name: str, value: Any) -> None:
        owner = self._owner(name)
        if owner is None:
            raise heap.refuse_captured()
        owner.update({name: value})

    def update(self, values: dict[str, Any]) -> None:
        heap.touch(self.variables)
        self.variables.update(values)


def bound(value: Any, error: Exception) -> Any:
    """`value`, for the samples that have one. The others fail."""

    def check(option: Any) -> Any:
        if option is merging.UNBOUND:
            raise Raised(error)
        return option

    if isinstance(value, control.OneOf) and any(option is merging.UNBOUND for option in value.options):
        return control.distribute(value, check)
    return check(value)


class Closure(s.Staged):
    """A function or a lambda that was defined inside the loss."""

    def __init__(self, source: Source, scope: Frame, defaults: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.source = source
        self.scope = scope
        self.defaults = defaults
        self.keywords = keywords
        self.born = state.clock

    def parts(self) -> tuple[Any, ...]:
        return id(self.source), self.scope.variables, *self.defaults, *self.keywords.values()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The call from a library, which can take only a plain result."""
        result = calls.call(self, *heap.adopt((list(args), kwargs)))
        advice = "write that step out with loops, operators, `math` and NumPy"
        return heap.plain(result, "the result of a function that is passed to a library", advice)


def check_depth(frame: Frame) -> None:
    if frame.depth > MAX_CALL_DEPTH:
        raise Refusal(
            f"calls are nested deeper than the limit of {MAX_CALL_DEPTH}",
            "write a recursion that the sample ends as a `while` loop",
        )
