"""Which functions and methods of Python and NumPy the stager takes, and what stands in for each."""

import bisect
import collections
import copy
import dataclasses
import datetime
import enum
import functools
import heapq
import itertools
import math
import operator
import os
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .._dynamics import Dynamics
from .._rollout import is_model
from . import (
    access,
    arithmetic,
    calls,
    draws,
    heap,
    iteration,
    maths,
    numpy_functions,
    operators,
    prelude,
    prelude_statistics,
    simulation,
)
from . import builtin_functions as own
from . import scalars as s
from .state import state

Function = Callable[..., Any]

_COMPOSED_MATH = "fsum", "prod", "dist", "isclose", "comb", "perm", "gcd", "lcm", "isqrt"
_COMPOSED_METHODS = "extend", "pop", "insert", "index", "remove", "count", "sort", "reverse"

# For any arguments.
ALWAYS: dict[Any, Function] = {
    range: own.takes_options(iteration.staged_range),
    zip: own.takes_options(iteration.staged_zip),
    enumerate: own.takes_options(iteration.staged_enumerate),
    reversed: own.takes_options(iteration.staged_reversed),
    map: prelude.mapped,
    filter: prelude.filtered,
    len: access.length,
    isinstance: own.is_instance,
    getattr: own.get_attribute,
    hasattr: own.has_attribute,
    setattr: access.set_attribute,
    next: own.next_,
    super: lambda *args: super(*args),
    **{
        function: own.finite(function)
        for function in (itertools.product, itertools.combinations, itertools.permutations, itertools.pairwise)
    },
    **{make: own.seeded(make) for make in (np.random.default_rng, np.random.RandomState, random.Random)},
    print: own.refusal(
        "`print` would run once, and not for each sample", "remove it, or return the value as an output"
    ),
    **dict.fromkeys(
        [eval, exec, locals, globals, input, breakpoint],
        own.refusal("this built-in function needs Python's interpreter", "move it out of the loss"),
    ),
    **dict.fromkeys(
        [open, time.time, time.perf_counter, time.monotonic, datetime.datetime.now, os.urandom, np.load, np.loadtxt],
        own.refusal("it reads from outside the program, which it would do only once", "do that before the loss runs"),
    ),
}

# For arguments that are not plain.
FUNCTIONS: dict[Any, Function] = {
    int: own.converter(s.INT),
    float: own.converter(s.REAL),
    **own.operator_functions(),
    **{getattr(math, name): own.on_numbers(function) for name, function in maths.STRICT.items()},
    **{getattr(math, name): getattr(prelude, name) for name in _COMPOSED_MATH},
    **numpy_functions.functions(),
    math.factorial: prelude.perm,
    math.gamma: prelude.gamma,
    math.lgamma: prelude.lgamma,
    bool: own.bool_,
    round: own.round_,
    abs: lambda value: operators.unary(operator.abs, value),
    pow: lambda base, exp: operators.binary(operator.pow, base, exp),
    divmod: lambda a, b: (operators.binary(operator.floordiv, a, b), operators.binary(operator.mod, a, b)),
    min: own.extreme(prelude.min_, arithmetic.least),
    max: own.extreme(prelude.max_, arithmetic.greatest),
    sum: prelude.sum_,
    any: prelude.any_,
    all: prelude.all_,
    sorted: prelude.sorted_,
    list: iteration.as_list,
    tuple: lambda items: tuple(iteration.unpacked(items)),
    dict: prelude.dict_,
    iter: own.iter_,
    slice: lambda *bounds: slice(*bounds),
    type: access.type_of,
    callable: lambda value: callable(value) or isinstance(value, access.Method),
    str: own.text,
    repr: own.text,
    format: own.text,
    collections.deque: own.deque,
    copy.copy: own.shallow_copy,
    copy.deepcopy: own.deep_copy,
    dataclasses.replace: own.replace,
    functools.partial: lambda function, /, *args, **kwargs: functools.partial(function, *args, **kwargs),
    functools.reduce: prelude.reduce,
    itertools.accumulate: prelude.accumulate,
    itertools.chain: prelude.chain,
    itertools.chain.from_iterable: prelude.flattened,
    itertools.islice: prelude.islice,
    **{getattr(heapq, name): getattr(prelude, name) for name in ("heappush", "heappop", "heapreplace", "heapify")},
    np.vectorize: lambda pyfunc: functools.partial(numpy_functions.vectorized, pyfunc),
    bisect.bisect_right: prelude.bisect_right,
    bisect.bisect_left: prelude.bisect_left,
    statistics.mean: prelude.mean,
    statistics.fmean: prelude.mean,
    statistics.median: prelude_statistics.median,
}

ARRAY_METHODS = numpy_functions.methods()
GENERATOR_METHODS = draws.methods()
LIST_METHODS: dict[str, Function] = {
    **{name: getattr(prelude, name) for name in _COMPOSED_METHODS},
    "append": own.takes_options(lambda items, item: items.append(item)),
    "popleft": prelude.popleft,
    "appendleft": prelude.appendleft,
    "__getitem__": access.get_item,
    "clear": lambda items: items.resize(0),
    "copy": own.shallow_copy,
}
_DICT_METHODS: dict[str, Function] = {
    **{name: own.moving(name, writes=False) for name in ("keys", "copy")},
    **{name: functools.partial(iteration.DictView, name) for name in ("values", "items")},
    **{name: own.moving(name, writes=True) for name in ("pop", "popitem", "clear")},
    "get": own.dict_get,
    "__getitem__": access.get_item,
    "setdefault": prelude.setdefault,
    "update": prelude.update,
}
_WRITING_METHODS = {"append", "appendleft", "extend", "pop", "popleft", "insert", "clear", "reverse", "rotate"}
_OTHER_WRITING_METHODS = {"sort", "remove", "fill", "update", "setdefault", "popitem"}


def function_for(function: Any) -> Function | None:
    """What stands in for a function whose arguments are not plain."""
    if isinstance(function, np.ufunc):
        return numpy_functions.ufunc(function)
    if isinstance(function, np.vectorize):
        return lambda *operands: numpy_functions.vectorized(function.pyfunc, *operands)
    if isinstance(function, enum.EnumType):
        return lambda value: calls.prelude("member", function, value)
    if getattr(function, "__module__", None) == "scipy.special._logsumexp":
        return getattr(prelude_statistics, function.__name__, None)
    if isinstance(function, operator.itemgetter | operator.attrgetter):
        return lambda value: function(value)
    return look_up(FUNCTIONS, function)


def look_up(table: dict[Any, Function], function: Any) -> Function | None:
    try:
        return None if isinstance(function, s.Staged) else table.get(function)
    except TypeError:
        return None


def method_for(receiver: Any, name: str, args: list[Any], is_plain: bool) -> Function | None:
    """What stands in for a method of one of Python's own objects, unless Python can run it."""
    writes = name in _WRITING_METHODS or name in _OTHER_WRITING_METHODS
    if is_plain and (not writes or heap.is_local(receiver)):
        return None
    if isinstance(receiver, heap.SEQUENCES):
        is_plain_place = name not in ("pop", "insert") or heap.is_plain(args[:1])
        has_plain_length = name != "extend" or isinstance(args[0], (*heap.SEQUENCES, tuple))
        if name == "copy" or (name in _WRITING_METHODS and is_plain_place and has_plain_length):
            return own.moving(name, writes)
    if isinstance(receiver, (*heap.SEQUENCES, tuple)):
        if name in ("_replace", "_asdict"):
            return own.moving(name, writes=False)
        return LIST_METHODS.get(name)
    if isinstance(receiver, dict) and not (isinstance(receiver, collections.Counter) and name == "update"):
        return _DICT_METHODS.get(name)
    if isinstance(receiver, Dynamics):
        return simulation.METHODS.get(name)
    if isinstance(receiver, np.ufunc):
        return numpy_functions.UFUNC_METHODS.get(name)
    if isinstance(receiver, str) and state.is_in_message:
        return lambda *_, **__: receiver
    if name.startswith("set_") and is_model(receiver):
        return own.refusal("all samples share a model", "give the `Simulation` its own `parameters`")
    if name == "__init__" and heap.is_instance(receiver):
        return lambda _: None
    return ARRAY_METHODS.get(name) if isinstance(receiver, np.ndarray | np.generic) else None
