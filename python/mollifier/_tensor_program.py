"""A function under `branchy` inside a framework's graph. It runs on the host, and the framework sees its Jacobian."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._branchy import Branchy
from ._compiled import program
from ._framework import Framework, Tensor
from ._native import Error
from ._structure import Floats, Layout, Tree

FIRST_ORDER_ONLY = "a function under `branchy` has only first derivatives; `score` gives those of any order"
# As many numbers of a point as the native module shows.
SHOWN = 8


class TensorProgram:
    """The function for one call of the smoothed one.

    Its inputs are the point and the further arguments that are tensors. So these get gradients, and may be traced or
    change without the function being compiled again.
    """

    def __init__(
        self,
        loss: Branchy[..., Any],
        framework: Framework,
        x: Any,
        axes: int,
        arguments: Sequence[Any],
        is_tensor: Callable[[object], bool],
    ) -> None:
        """The tensors of `x` have `axes` leading axes, over which the function is mapped."""
        named = dict(zip(loss._further_parameters(len(arguments)), arguments, strict=True))
        tensors = {name: value for name, value in named.items() if _holds_tensors(value, is_tensor)}
        plain = {name: value for name, value in named.items() if name not in tensors}
        own = [leaf for _, leaf in Tree(x).leaves(x, "x")]
        if not all(map(is_tensor, own)):
            raise Error("under `branchy` the point must be tensors in lists, tuples and dicts")
        shared = [framework.tensor(leaf, name) for name, leaf in Tree(tensors).leaves(tensors, "the arguments")]
        self.leading = tuple(own[0].shape[:axes])
        shapes = [tuple(leaf.shape[axes:]) for leaf in own] + [tuple(leaf.shape) for leaf in shared]
        leaves = own + shared
        kinds = [_kind(framework, leaf) for leaf in leaves]
        self._framework = framework
        self._leaves = leaves
        self._loss = loss._with_arguments((), plain) if plain else loss
        self._layout = Layout(Tree(x), shapes)
        if tensors or any(kinds):
            self._layout = Layout(Tree((x, tensors)), shapes)
            self._loss = _unpacking(self._loss, self._layout.tree.build(kinds), tuple(kinds))
        self._integers = [index for index, kind in enumerate(kinds) if kind is int]
        self.points = framework.xp.concatenate(self._rows(range(len(leaves)), framework.widest(leaves)), axis=-1)
        staged = self._loss._staged(self._layout)
        self.outputs = staged.outputs
        self.draws = staged.draws

    def _rows(self, indices: Iterable[int], dtype: Any) -> list[Tensor]:
        """These leaves, with a flat row for each point."""
        rows = []
        for index in indices:
            shape = self._layout.shapes[index]
            leaf = self._framework.cast(self._leaves[index], dtype, self._leaves[0])
            rows.append(
                self._framework.xp.broadcast_to(leaf, self.leading + shape).reshape(*self.leading, math.prod(shape))
            )
        return rows

    def integers(self, keys: Tensor) -> Tensor:
        """For each point, the two halves of its stream's key, and its integers, which `points` may have rounded."""
        return self._framework.xp.concatenate([keys, *self._rows(self._integers, keys.dtype)], axis=-1)

    def values(self, points: Any, integers: Any) -> Floats:
        """The function at `points` and `integers` as NumPy arrays, with any leading axes."""
        return self._table(points, integers, None).reshape(points.shape[:-1] + self.outputs)

    def jacobians(self, points: Any, integers: Any) -> Floats:
        """As `values`, with a last axis for the inputs."""
        slopes = self._table(points, integers, "cheaper")[:, math.prod(self.outputs) :]
        return slopes.reshape(*points.shape[:-1], *self.outputs, self._layout.size)

    def pushed(self, jacobians: Tensor, tangents: Tensor) -> Tensor:
        """The tangents of the values, from those of the points."""
        shape = (*tangents.shape[:-1], *[1] * len(self.outputs), self._layout.size)
        return (jacobians * tangents.reshape(shape)).sum(-1)

    def _table(self, points: Any, integers: Any, gradients: str | None) -> Floats:
        # A framework's compiled graph comes back here long after it was traced.
        staged = self._loss._staged(self._layout)
        if (staged.outputs, staged.draws) != (self.outputs, self.draws):
            raise Error(f"the shape that `{self._loss.__name__}` returns has changed since it was traced")
        rows = np.array(points, np.float64).reshape(-1, self._layout.size)
        integers = np.asarray(integers).reshape(len(rows), -1)
        if self._integers:
            rows[:, np.r_[*[self._layout.places[index] for index in self._integers]]] = integers[:, 2:]
        keys = integers[:, :2].astype(np.uint32).tobytes()
        native = program(staged.text, staged.callees)
        table, failures = native.evaluate(rows.tobytes(), keys, gradients=gradients, threads=None)
        for index, cause in failures:
            more = f" and {self._layout.size - SHOWN} more numbers" if self._layout.size > SHOWN else ""
            raise Error(f"the function failed at the point {rows[index, :SHOWN].tolist()}{more}: {cause}")
        row_size = math.prod(self.outputs) * (1 + bool(gradients) * self._layout.size)
        return np.frombuffer(table).reshape(len(rows), row_size)


def check_unbatched(batched: bool) -> None:
    if batched:
        raise Error("batched does not apply under `branchy`: write the function for one point")


def _holds_tensors(value: object, is_tensor: Callable[[object], bool]) -> bool:
    return any(is_tensor(leaf) for _, leaf in Tree(value).leaves(value, "an argument"))


def _kind(framework: Framework, tensor: Tensor) -> type | None:
    """What a tensor must be turned back into, since all inputs of a program are floats."""
    if framework.is_floating(tensor):
        return None
    return bool if tensor.dtype == framework.xp.bool else int


def _unpacking(loss: Branchy[..., Any], kinds: Any, key: Hashable) -> Branchy[..., Any]:
    """`loss` as a function of `(x, tensors)`."""
    from ._staging.prelude_tensors import unpacked, unpacked_with_draws

    draws = "rng" in inspect.signature(loss.__wrapped__).parameters
    return loss._variant(partial(unpacked_with_draws if draws else unpacked, loss.__wrapped__, kinds), key)
