"""Inputs that are an array or nested lists, tuples and dicts of arrays, and their one flat vector."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error

Floats = NDArray[np.float64]
Shape = tuple[int, ...]
# A printed result shows as many numbers.
_MOST_NAMED = 8


def _is_masked(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(type(item) is not float and _is_masked(item) for item in value)
    return type(value) is not np.ndarray and hasattr(value, "_mask") and bool(np.ma.is_masked(value))


def unmasked(value: Any, what: str) -> Any:
    """`value`, unless NumPy has masked some of it. Any conversion would use the numbers under the mask."""
    if _is_masked(value):
        raise Error(f"{what} has masked entries, which stand for no number; give them one with `numpy.ma.filled`")
    return np.asarray(value) if isinstance(value, np.ndarray) else value


def as_floats(value: object, what: str) -> Floats:
    """`value` as an array of doubles, which may share its memory."""
    plain = unmasked(value, what)
    try:
        array = np.asarray(plain)
    except ValueError as error:
        raise Error(f"{what} must be an array of numbers: {error}") from None
    # NumPy keeps an integer of more than 64 bits as an object.
    if array.dtype == object and not isinstance(value, np.ndarray) and all(type(x) in (int, float) for x in array.flat):
        try:
            return array.astype(np.float64)
        except OverflowError:
            raise Error(f"{what} has an integer that is too large for a float") from None
    if array.dtype.kind not in "biuf":
        found = f"holds {array.dtype}" if isinstance(value, np.ndarray) else f"is {value!r:.80}"
        raise Error(f"{what} must be real numbers, but {found}")
    return array.astype(np.float64, copy=False)


def _is_array(item: object) -> bool:
    return hasattr(item, "shape") and not isinstance(item, np.generic)


def _is_container(node: object) -> bool:
    """Nested lists of plain numbers are one array, and not a container."""
    if isinstance(node, list | tuple):
        return hasattr(node, "_fields") or any(
            type(item) is not float and (_is_array(item) or _is_container(item)) for item in node
        )
    return not isinstance(node, np.ndarray) and isinstance(node, Mapping)


def _like(model: Sequence[Any], items: list[Any]) -> Any:
    return model._make(items) if hasattr(model, "_make") else tuple(items) if isinstance(model, tuple) else items


def _skeleton(node: Any) -> Any:
    if not _is_container(node):
        return None
    if isinstance(node, Mapping):
        return {key: _skeleton(item) for key, item in node.items()}
    return _like(node, [_skeleton(item) for item in node])


def _hashable(skeleton: Any) -> Hashable:
    if skeleton is None:
        return None
    items = skeleton.items() if isinstance(skeleton, dict) else enumerate(skeleton)
    return type(skeleton), *[(type(key), key, _hashable(item)) for key, item in items]


def _build(skeleton: Any, leaves: Iterator[Any]) -> Any:
    if skeleton is None:
        return next(leaves)
    if isinstance(skeleton, dict):
        return {key: _build(item, leaves) for key, item in skeleton.items()}
    return _like(skeleton, [_build(item, leaves) for item in skeleton])


def _match(skeleton: Any, node: Any, path: str, is_shared: Callable[[Any], bool]) -> list[tuple[str, Any]]:
    if skeleton is None:
        return [(path, node)]
    keys = list(skeleton) if isinstance(skeleton, dict) else range(len(skeleton))
    if is_shared(node):
        node = dict.fromkeys(keys, node)
    elif isinstance(skeleton, dict):
        if not isinstance(node, Mapping) or node.keys() != skeleton.keys():
            found = f"has the keys {list(node)}" if isinstance(node, Mapping) else f"is a {type(node).__name__}"
            raise Error(f"{path} must have the keys {keys}, as the point does, but {found}")
    elif not isinstance(node, list | tuple) or len(node) != len(skeleton):
        found = f"has {len(node)}" if isinstance(node, list | tuple) else f"is a {type(node).__name__}"
        raise Error(f"{path} must be a list of {len(skeleton)} items, as the point is, but {found}")
    return [leaf for key in keys for leaf in _match(skeleton[key], node[key], f"{path}[{key!r}]", is_shared)]


def is_scalar(node: object) -> bool:
    return isinstance(node, int | float) or getattr(node, "shape", None) == ()


class Tree:
    """How the arrays of a point are nested."""

    def __init__(self, point: object) -> None:
        self._skeleton = _skeleton(point)

    def leaves(
        self, node: object, what: str, is_shared: Callable[[Any], bool] = lambda _: False
    ) -> list[tuple[str, Any]]:
        """What `node` has in the place of each array, and its name. A shared item serves all arrays below it."""
        return _match(self._skeleton, node, what, is_shared)

    def has_names(self) -> bool:
        return isinstance(self._skeleton, dict)

    def build(self, leaves: Sequence[Any]) -> Any:
        return _build(self._skeleton, iter(leaves))

    def key(self) -> Hashable:
        return _hashable(self._skeleton)


class Layout:
    """Where each array of a point lies in the flat vector."""

    def __init__(self, tree: Tree, shapes: list[Shape]) -> None:
        self.tree = tree
        self.shapes = shapes
        ends = [0, *accumulate(map(math.prod, shapes))]
        self.size = ends[-1]
        self.places = [slice(ends[k], ends[k + 1]) for k in range(len(shapes))]

    @classmethod
    def of(cls, point: object) -> tuple["Layout", bytes]:
        """The layout of `point`, and its flat vector."""
        tree = Tree(point)
        arrays = [as_floats(leaf, name) for name, leaf in tree.leaves(point, "the point")]
        return cls(tree, [array.shape for array in arrays]), b"".join([array.tobytes() for array in arrays])

    def key(self) -> Hashable:
        """What is equal for layouts that no loss can tell apart."""
        return self.tree.key(), *self.shapes

    def legend(self) -> str | None:
        """The order of the flat vector, if the point has names."""
        if not self.tree.has_names():
            return None
        paths = [path for path, _ in self.tree.leaves(0, "", is_scalar)]
        names = [
            re.sub(r"\['(\w+)'\]", r".\1", path).removeprefix(".") + (f" ({math.prod(shape)})" if shape else "")
            for path, shape in zip(paths[:_MOST_NAMED], self.shapes, strict=False)
        ]
        return ", ".join(names) + (f", and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else "")

    def arrays(self, flat: Floats) -> list[Floats]:
        """Cuts the last axis of `flat` into the arrays."""
        leading = flat.shape[:-1]
        return [
            flat[..., place].reshape(leading + shape) for place, shape in zip(self.places, self.shapes, strict=True)
        ]

    def unflatten(self, flat: Floats) -> Any:
        """`flat` in the structure of the point, with its leading axes in front of each array's own."""
        return self.tree.build([array if array.ndim else array[()] for array in self.arrays(flat)])

    def flatten(self, node: object, what: str, leading: Shape) -> Floats:
        """The inverse of `unflatten`."""
        flat = np.empty((*leading, self.size))
        for (name, leaf), place, shape in zip(self.tree.leaves(node, what), self.places, self.shapes, strict=True):
            array = as_floats(leaf, name)
            if array.shape != leading + shape:
                raise Error(f"{name} has shape {array.shape}, but shape {leading + shape} was expected")
            flat[..., place] = array.reshape(*leading, math.prod(shape))
        return flat

    def spread(self, node: object, what: str) -> Floats:
        """A number for each input, from numbers or arrays that broadcast to the point's arrays."""
        flat = np.empty(self.size)
        for (name, leaf), place, shape in zip(
            self.tree.leaves(node, what, is_scalar), self.places, self.shapes, strict=True
        ):
            array = as_floats(leaf, name)
            try:
                flat[place] = np.broadcast_to(array, shape).ravel()
            except ValueError:
                raise Error(f"{name} has shape {array.shape}, which does not fit the point's shape {shape}") from None
        return flat
