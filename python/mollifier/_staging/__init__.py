"""Staging: reading a Python function, and writing what it does for one sample as a program of the IR.

`statements` and `expressions` walk the function's syntax. Plain data is computed by Python itself. What depends on the
sample is a `Scalar` or an `Array`, whose operations append instructions. `control` runs both arms of a branch, or a
loop's lap until its types settle, and `merging` joins what the paths did to the `heap`. Where a first attempt shows
that a list must be in memory or a loop written out, it notes that in `Decisions`, and staging starts again.
"""

import inspect
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import Callee, Error
from .._structure import Layout, Shape

# The modules of one layer call each other, as a language's parts do. The table of `library` names them all, so it loads
# them.
from . import library  # noqa: F401

# isort: split
from . import arrays, calls, control, heap, scalars
from .buffers import Inputs
from .captured import Captured
from .draws import Generator
from .state import Decisions, Raised, Refusal, Restart, Unstorable, check_entries, state

__all__ = ["Staged", "stage"]

# A call of the loss takes up to this many of the stager's own for each level of its syntax, up to `MAX_CALL_DEPTH`.
_EXTRA_RECURSION = 20_000
# There is one `state`. The lock is reentrant, since a loss may itself estimate something on plain data.
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Staged:
    """A function as a program, for one layout of its point."""

    text: str
    callees: tuple[Callee, ...]
    outputs: Shape
    draws: bool
    _captured: Captured

    def is_current(self) -> bool:
        """Whether the data and the code that the function reads are still as they were."""
        return self._captured.is_current()


def stage(function: Callable[..., Any], layout: Layout) -> Staged:
    """The program of `function`. It is an `Error` if there is none that means the same."""
    with _LOCK, np.errstate(all="ignore"):
        outer = dict(vars(state))
        recursion_limit = sys.getrecursionlimit()
        sys.setrecursionlimit(recursion_limit + _EXTRA_RECURSION)
        try:
            return _stage_repeatably(function, layout)
        except Refusal as refusal:
            raise Error(str(refusal)) from None
        except Raised as raised:
            raise Error(f"the loss fails at every point: {raised}") from raised.error
        finally:
            sys.setrecursionlimit(recursion_limit)
            vars(state).clear()
            vars(state).update(outer)


def _stage_repeatably(function: Callable[..., Any], layout: Layout) -> Staged:
    """Code that Python ran is a constant in the program, which is right only if it gives the same each time."""
    decisions = Decisions()
    staged = _stage(function, layout, decisions)
    unseen = state.unseen_call
    if unseen is None and staged.is_current():
        return staged
    again = _stage(function, layout, decisions)
    if again.text != staged.text:
        raise Refusal(
            "the loss does something else each time that it is called",
            "draw from the parameter `rng`, and keep no state between calls",
            unseen,
        )
    return again


def _stage(function: Callable[..., Any], layout: Layout, decisions: Decisions) -> Staged:
    while True:
        state.start(decisions, Captured(function))
        try:
            return _attempt(function, layout)
        except Restart:
            continue
        except Refusal as refusal:
            if not decisions.records:
                raise
            return _stage_without_records(function, layout, refusal)
        except RecursionError:
            raise Refusal("its code or its data is nested too deeply", "write it with loops") from None
        except Error:
            raise
        except Exception as error:
            # The loss's own exceptions come as `Raised`, so this is the stager's, at a case that it does not know.
            unknown = Refusal(f"{type(error).__name__}: {error}", "see that Python runs it, or write it another way")
            raise Error(str(unknown)) from error


def _stage_without_records(function: Callable[..., Any], layout: Layout, refusal: Refusal) -> Staged:
    """Lists on the heap can do more than records, if their loops can be written out."""
    try:
        return _stage(function, layout, Decisions(keeps_records=False))
    except Unstorable:
        raise refusal from None


def _attempt(function: Callable[..., Any], layout: Layout) -> Staged:
    inputs = arrays.Array(Inputs(layout.size), np.arange(layout.size))
    if Inputs.SITE in state.decisions.stored:
        inputs = arrays.copy(inputs)
    leaves = [
        inputs.view(inputs.positions[place].reshape(shape)).unwrapped()
        for place, shape in zip(layout.places, layout.shapes, strict=True)
    ]
    point = heap.adopt(layout.tree.build(leaves))
    draws = _takes_rng(function)
    result = calls.call_loss(function, point, {"rng": Generator()} if draws else {})
    result = control.distribute(result, _as_outputs)
    if isinstance(result, control.OneOf):
        raise Refusal("what the loss returns has a shape that depends on the sample", "return one shape")
    shape: Shape
    if scalars.is_number(result):
        outputs, shape = [result], ()
    else:
        array = arrays.as_array(result)
        outputs, shape = [array.at(index) for index in range(array.size)], array.shape
    names = [scalars.name_of(output, scalars.REAL) for output in outputs]
    check_entries("its arrays and lists have", sum(count for _, _, count in state.code.reservations))
    return Staged(state.code.text(layout.size, names), tuple(state.code.callees), shape, draws, state.captured)


def _takes_rng(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    # A decorator may fill in the parameters of what it wraps.
    if not hasattr(function, "__wrapped__"):
        _require_filled(list(parameters.values())[1:])
    return "rng" in parameters


def _require_filled(further: list[inspect.Parameter]) -> None:
    for one in further:
        if one.name != "rng" and one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            raise Error(
                f"the loss's parameter `{one.name}` gets no value; under `branchy`, name it `rng` to draw from it, "
                "or give it data with `functools.partial`"
            )


def _as_outputs(result: Any) -> Any:
    if scalars.is_number(result):
        return scalars.widened(result, scalars.REAL)
    if not arrays.is_array_like(result):
        raise Raised(TypeError(f"the loss must return real numbers, but returned {result!r:.80}"))
    array = arrays.as_array(result)
    # As for a plain loss, an array of one number will do for a number.
    if array.size == 1:
        return array.at(0)
    return array if array.kind == scalars.REAL else arrays.copy(array, scalars.REAL)
