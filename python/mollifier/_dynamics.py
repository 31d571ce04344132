"""The physics under a `Simulation`, on plain arrays. Under `branchy`, `_staging/simulation.py` stands in for it."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _native
from ._native import Error
from ._rollout import STATE, check_model, parameter_places, quantity_shapes
from ._structure import Floats, Shape, as_floats

if TYPE_CHECKING:
    from .rigid import Model


class Dynamics:
    """A model as it was, with the names of the parameters that a simulation has for itself. It never changes.

    Its functions take the state, the controls and those parameters by name. The native ones take them as one vector.
    """

    def __init__(self, model: "Model", parameters: Iterable[str]) -> None:
        check_model(model)
        names = dict.fromkeys(parameters)
        given = [(kind, index) for kind, indices in parameter_places(model, names) for index in indices]
        self.callee = _native.Callee(model._inner, given, None)
        self.timestep = model.timestep
        self.readings = quantity_shapes(model)
        self.shapes: dict[str, Shape] = {
            **{name: (size,) for name, size in zip(STATE, (model.nq, model.nv, model.na, model.nv), strict=True)},
            "ctrl": (model.nu,),
            **{name: getattr(model, name).shape for name in names},
        }
        self.places: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.places[name] = slice(self.size, self.size + math.prod(shape))
            self.size = self.places[name].stop
        self.state_len = self.places["ctrl"].start

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dynamics) and (self.callee, self.shapes) == (other.callee, other.shapes)

    def __hash__(self) -> int:
        return hash(self.callee)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def check_shape(self, name: str, shape: Shape) -> None:
        """One number will do for an array of one."""
        if shape != self.shapes[name] and (shape, self.shapes[name]) != ((), (1,)):
            raise Error(f"{name} has shape {shape}, but shape {self.shapes[name]} was expected")

    def check_names(self, parameters: Iterable[str]) -> None:
        own = list(self.shapes)[len(STATE) + 1 :]
        if set(parameters) != set(own):
            raise Error(
                f"the simulation was made with the parameters {own}, but now has {list(parameters)}; "
                "give `Simulation` all that it is to have"
            )

    def own(self, name: str, value: Any) -> Floats:
        """A checked copy of an input."""
        array = as_floats(value, name)
        self.check_shape(name, array.shape)
        return array.reshape(self.shapes[name]).copy()

    def _vector(self, inputs: Mapping[str, Any], parameters: Mapping[str, Any]) -> bytes:
        self.check_names(parameters)
        given = {**inputs, **parameters}
        return b"".join([self.own(name, given[name]).tobytes() for name in self.shapes])

    def step(self, inputs: Mapping[str, Any], parameters: Mapping[str, Any], repeat: Any) -> tuple[Floats, ...]:
        """The parts of the state after `repeat` steps."""
        state = np.frombuffer(self.callee.apply(self._vector(inputs, parameters), count_of(repeat)))
        return tuple([state[self.places[name]].copy() for name in STATE])

    def read(self, inputs: Mapping[str, Any], parameters: Mapping[str, Any], quantity: str) -> Floats:
        record = np.frombuffer(self.callee.reading(quantity).apply(self._vector(inputs, parameters), 1))
        return record[self.state_len :].reshape(self.readings[quantity]).copy()


def count_of(repeat: Any) -> int:
    try:
        count = operator.index(repeat)
    except TypeError:
        raise Error(f"repeat must be an integer, but is {repeat!r:.80}") from None
    if not 0 <= count < 1 << 61:
        raise Error(f"repeat must be from 0 to 2⁶¹ − 1, but is {count}")
    return count
