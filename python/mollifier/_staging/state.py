"""What one attempt at staging knows, and the three ways in which it can leave the code that it is in."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from .code import Code, Place

if TYPE_CHECKING:
    from .captured import Captured
    from .frames import Frame
    from .heap import Birth, Journal
    from .merging import Unusable
    from .records import Schema
    from .scalars import Flavor

# A node of the syntax, with the calls that led to it. It is the same in every attempt.
Site = Hashable
# For the name of the tag of a `OneOf`, the options that it cannot be. Such a dict is replaced, and never changed.
Excluded = dict[str, frozenset[int]]
# The longest chain of calling lines in a message.
_MAX_CALLERS = 4
# Statements and laps that are staged one by one. This many take a few seconds.
MAX_STEPS = 300_000
# A loop that is written out to this many instructions takes several seconds to compile.
MAX_INSTRUCTIONS = 200_000
# The IR takes 256 levels, of which the loops over an array's entries need a few.
MAX_NESTING = 250
# A lap is staged at least twice, so each loop doubles the time of those inside it. This many take a few seconds.
MAX_NESTED_LOOPS = 12
# Those of the program's arrays together, which is the IR's limit, and those of one array of data.
MAX_ENTRIES = 2**24


@dataclass(frozen=True)
class Position:
    """A place in the user's code, and those that called it, from the nearest."""

    place: Place
    callers: tuple[Place, ...]

    def context(self) -> str:
        line = linecache.getline(self.place.file, self.place.line).strip()
        callers = list(dict.fromkeys(f"{caller.file}:{caller.line}" for caller in self.callers))
        callers[_MAX_CALLERS - 1 : -1] = []
        return (f", in `{line}`" if line else "") + "".join(f", called from {caller}" for caller in callers)


# None of the three is an `Exception`, so that no library between two parts of the stager catches it.
class Refusal(BaseException):
    """The code has no program that means the same."""

    def __init__(self, cause: str, advice: str, position: Position | None = None) -> None:
        self.cause = cause
        self.advice = advice
        self.position = position or state.position()

    def __str__(self) -> str:
        place = self.position.place
        return f"branchy cannot compile {place.file}:{place.line}{self.position.context()}: {self.cause}; {self.advice}"


class Raised(BaseException):
    """Python raises `error` for every sample that gets here. Without an error, they have all failed already."""

    def __init__(self, error: BaseException | None) -> None:
        self.error = error
        self.position = state.position()

    def message(self) -> str:
        cause = "each of its paths raises" if self.error is None else f"{type(self.error).__name__}: {self.error}"
        return cause.removesuffix(": ") + self.position.context()

    def __str__(self) -> str:
        return f"{self.message()} (at {self.position.place.file}:{self.position.place.line})"


class Restart(BaseException):
    """A decision has been added."""


@dataclass
class Decisions:
    """What earlier attempts have learnt. They only grow, so the attempts end."""

    # The loops that make instructions, or are long, and so stay loops.
    rolled: set[Site] = field(default_factory=set)
    # Those of them that cannot, and why.
    unrolled: dict[Site, Refusal] = field(default_factory=dict)
    # The loops that cannot be written out either, since samples end them. Their laps count as the sample's own.
    sampled: set[Site] = field(default_factory=set)
    # The lists and arrays that live in the program's memory, and the type of a list's entries.
    stored: dict[Site, str] = field(default_factory=dict)
    flavors: dict[Site, Flavor] = field(default_factory=dict)
    never_stored: set[Site] = field(default_factory=set)
    # The lists whose items live in memory field by field, and whether there may be such.
    records: dict[Site, Schema] = field(default_factory=dict)
    keeps_records: bool = True
    # The branches and loops that must keep mutable objects apart, where they would merge them into a copy.
    exact: set[Site] = field(default_factory=set)
    # The loops in which no branch may keep apart what the lap has made, since each pass would add to the options.
    crowded: set[Site] = field(default_factory=set)


class State:
    def start(self, decisions: Decisions, captured: Captured) -> None:
        self.decisions = decisions
        self.captured = captured
        self.code = Code(self._before_instruction)
        self.frame: Frame | None = None
        self.node: ast.AST | None = None
        # It orders the births of values and the starts of branches and loops.
        self.clock = 0
        self.births: dict[int, Birth] = {}
        self.journals: list[Journal] = []
        # For the id of a mutable object, the objects that it may be a copy of, or the reverse.
        self.twins: dict[int, dict[int, tuple[object, Site]]] = {}
        # The objects whose twin has been written. The dict is replaced, and never changed.
        self.spoiled: dict[int, Unusable] = {}
        # What the conditions that lead here have shown.
        self.excluded: Excluded = {}
        # The loops that are running lap by lap only for as long as they make no instructions.
        self.probing: list[Site] = []
        self.unrolling: list[Refusal] = []
        self.steps = 0
        # Whether a value that depends on the sample may stand in text, which is so in the message of an exception.
        self.is_in_message = False
        # A call of the user's own code that Python ran.
        self.unseen_call: Position | None = None
        self.last_position = Position(Place("<loss>", 1, 1), ())

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def site(self) -> Site:
        return (self.frame.path if self.frame else None, id(self.node))

    def position(self) -> Position:
        places = []
        frame, node = self.frame, self.node
        while frame is not None:
            if not frame.is_internal:
                places.append(Place(frame.file, getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1))
            node = frame.call
            frame = frame.caller
        return Position(places[0], tuple(places[1:])) if places else self.last_position

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            self.refuse_size(f"staging it passes the limit of {MAX_STEPS:,} statements and laps")

    def refuse_size(self, cause: str) -> NoReturn:
        self.steps = 0
        if self.unrolling:
            why = self.unrolling[-1]
            raise TooLarge(f"{why.cause}, so its loop must be written out, and then {cause}", why.advice, why.position)
        raise TooLarge(cause, "see that it ends, and compute large plain data outside the loss")

    def check_nesting(self) -> None:
        """Must come after each new journal."""
        if len(self.journals) > MAX_NESTING:
            raise TooLarge(
                f"conditions and loops are nested deeper than the limit of {MAX_NESTING}, "
                "where each `elif`, `and`, `or` and early `return` adds a level",
                "keep the cases in an array, and loop over it or index it",
            )
        if self.journals[-1].laps != 1 and sum(journal.laps != 1 for journal in self.journals) > MAX_NESTED_LOOPS:
            raise TooLarge(f"loops are nested deeper than the limit of {MAX_NESTED_LOOPS}", "join some into one")

    def _before_instruction(self) -> None:
        if self.probing:
            self.decisions.rolled.update(self.probing)
            raise Restart
        if self.code.size > MAX_INSTRUCTIONS:
            self.refuse_size(f"the program passes the limit of {MAX_INSTRUCTIONS:,} instructions")


class TooLarge(Refusal):
    """A refusal that writing more loops out cannot mend."""


class Unstorable(Refusal):
    """A list changes its length, and cannot live in memory."""


state = State()


def check_entries(what: str, count: int) -> None:
    if count > MAX_ENTRIES:
        raise Refusal(f"{what} {count:,} entries, above the limit of {MAX_ENTRIES:,}", "work on smaller pieces")


def natively(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `function`, whose exception is then the sample's."""
    try:
        return function(*args, **kwargs)
    except RecursionError:
        raise Refusal("it recurses without end", "give the recursion an end") from None
    except Exception as error:
        raise Raised(error) from None
