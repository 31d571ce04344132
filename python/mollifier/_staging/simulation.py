"""The physics under a `rigid.Simulation`, where it meets the sample: a call in the program for each step or reading."""

from collections.abc import Callable
from typing import Any

from .._dynamics import Dynamics, count_of
from .._native import Callee, Error
from .._rollout import STATE
from . import arrays, control, heap, lists
from . import scalars as s
from .arrays import Array
from .buffers import Memory
from .code import REAL
from .state import natively, state


def _checked(dynamics: Dynamics, name: str, value: Any) -> Array:
    array = arrays.as_array(natively(dynamics.own, name, value) if heap.is_plain(heap.usable(value)) else value)
    natively(dynamics.check_shape, name, array.shape)
    return array.broadcast(dynamics.shapes[name])


def _part(vector: Array, place: slice, shape: tuple[int, ...]) -> Array:
    return vector.view(vector.positions[place].reshape(shape))


def _vector(dynamics: Dynamics, inputs: dict[str, Any], parameters: dict[str, Any]) -> Array:
    natively(dynamics.check_names, parameters)
    vector = arrays.empty((dynamics.size,), REAL)
    for name, value in (inputs | parameters).items():
        part = _part(vector, dynamics.places[name], dynamics.shapes[name])
        control.distribute(value, lambda option: arrays.assign(part, _checked(dynamics, name, option)))  # noqa: B023
    return vector


def _call(callee: Callee, source: Array) -> Array:
    target = arrays.empty((callee.outputs,), REAL)
    assert isinstance(target.buffer, Memory) and isinstance(source.buffer, Memory)
    state.code.call(callee, target.buffer.name, source.buffer.name, state.position().place)
    return target


def own(dynamics: Dynamics, name: str, value: Any) -> Array:
    return arrays.copy(_checked(dynamics, name, value), REAL)


def step(dynamics: Dynamics, inputs: dict[str, Any], parameters: dict[str, Any], repeat: Any) -> tuple[Array, ...]:
    vector = _vector(dynamics, inputs, parameters)
    if isinstance(repeat, s.Scalar):
        repeat = lists.as_integer(repeat)
        s.fail_if(s.less(repeat, 0), Error("repeat must not be negative"))
    else:
        repeat = natively(count_of, repeat)

    def lap(_: s.Scalar) -> bool:
        arrays.assign(vector.view(vector.positions[: dynamics.state_len]), _call(dynamics.callee, vector))
        return True

    last = vector
    if isinstance(repeat, s.Scalar) or repeat > 1:
        control.repeat(None, repeat, lap)
    elif repeat == 1:
        last = _call(dynamics.callee, vector)
    # Views of one array would spoil each other when they are written after a loop has merged them.
    return tuple(arrays.copy(_part(last, dynamics.places[name], dynamics.shapes[name])) for name in STATE)


def read(dynamics: Dynamics, inputs: dict[str, Any], parameters: dict[str, Any], quantity: str) -> Array:
    record = _call(dynamics.callee.reading(quantity), _vector(dynamics, inputs, parameters))
    return _part(record, slice(dynamics.state_len, None), dynamics.readings[quantity])


METHODS: dict[str, Callable[..., Any]] = {"own": own, "step": step, "read": read}
