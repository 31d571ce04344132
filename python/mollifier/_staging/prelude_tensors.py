"""A loss as a function of the point and its further tensors together, in the Python that the stager takes.

All inputs of a program are floats. `kinds` has their structure, with `int` or `bool` for each that was something else.
"""

from typing import Any


def unpacked(function: Any, kinds: Any, point: Any) -> Any:
    x, tensors = typed(point, kinds)
    return function(x, **tensors)


def unpacked_with_draws(function: Any, kinds: Any, point: Any, rng: Any) -> Any:
    x, tensors = typed(point, kinds)
    return function(x, rng=rng, **tensors)


def typed(node: Any, kinds: Any) -> Any:
    if isinstance(kinds, dict):
        return {name: typed(node[name], kinds[name]) for name in kinds}
    if isinstance(kinds, list | tuple):
        items = [typed(node[index], kinds[index]) for index in range(len(kinds))]
        return type(kinds)(*items) if hasattr(kinds, "_fields") else type(kinds)(items)
    if kinds is None:
        return node
    return node != 0 if kinds is bool else node.astype(int)
