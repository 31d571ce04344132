"""Calling the user's function on flat points, and checking what it returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _hint
from ._branchy import as_branchy
from ._native import Error
from ._structure import Floats, Layout, Shape, as_floats

Seeds = NDArray[np.int64]


def read_points(buffers: tuple[bytearray, bytearray], inputs: int) -> tuple[Floats, Seeds]:
    """A row for each point, and their seeds."""
    return np.frombuffer(buffers[0]).reshape(-1, inputs), np.frombuffer(buffers[1], np.int64)


class Tabulates(Protocol):
    """A loss as its tasks use it."""

    @property
    def inputs(self) -> int: ...

    def table(self, points: Floats, seeds: Seeds, gradients: bool, /) -> Floats: ...


@dataclass
class Function:
    """A loss with its calling convention. It is pickled for workers."""

    loss: Callable[..., Any]
    layout: Layout
    outputs: Shape
    batched: bool
    noisy: bool
    with_gradient: bool

    @property
    def inputs(self) -> int:
        return self.layout.size

    def evaluate(self, buffers: tuple[bytearray, bytearray], gradients: bool) -> bytes:
        """`table`, from and to the buffers of the native module."""
        return self.table(*read_points(buffers, self.layout.size), gradients).T.tobytes()

    def table(self, points: Floats, seeds: Seeds, gradients: bool) -> Floats:
        """A row for each point: its values and then, if they are wanted, their gradients.

        It is a copy, so the loss may reuse its arrays.
        """
        if as_branchy(self.loss):
            raise Error(
                "a future cannot stand for a loss under `branchy`, which is compiled by the caller; pass the loss"
            )
        outputs = math.prod(self.outputs)
        table = np.empty((len(points), outputs * (1 + gradients * self.layout.size)))
        if self.batched:
            x = self.layout.unflatten(points)
            self._write(self.loss(x, seeds) if self.noisy else self.loss(x), table, gradients)
            return table
        is_plain = not (self.outputs or self.with_gradient)
        build = self.layout.tree.build
        loss = self.loss
        with _hint.timing():
            for index, (seed, *arrays) in enumerate(zip(seeds.tolist(), *self.layout.arrays(points), strict=True)):
                answer = loss(build(arrays), seed) if self.noisy else loss(build(arrays))
                if is_plain and isinstance(answer, float):
                    table[index, 0] = answer
                else:
                    self._write(answer, table[index], gradients)
        return table

    def _write(self, answer: Any, rows: Floats, gradients: bool) -> None:
        leading = rows.shape[:-1]
        outputs = math.prod(self.outputs)
        if self.with_gradient:
            if not (isinstance(answer, tuple | list) and len(answer) == 2):
                raise Error(f"a loss with_gradient must return (value, gradient), but returned {answer!r:.80}")
            answer, gradient = answer
            if gradients:
                flat = self.layout.flatten(gradient, "the loss's gradient", leading + self.outputs)
                rows[..., outputs:] = flat.reshape(*leading, -1)
        values = as_floats(answer, "the loss's value")
        expected = leading + self.outputs
        # As in SciPy, an array of one number will do for a number.
        if values.shape != expected and (expected or values.size != 1):
            raise Error(self._mismatch(values.shape, leading))
        rows[..., :outputs] = values.reshape(*leading, outputs)

    def _mismatch(self, found: Shape, leading: Shape) -> str:
        given = f"a batch of {leading[0]} points" if leading else "one point"
        message = f"the loss returned shape {found} for {given}, but shape {leading + self.outputs} was expected"
        if len(found) > len(leading) and found[: len(leading)] == leading:
            return f"{message}; if those are its outputs, pass outputs={found[len(leading) :]}"
        return message
