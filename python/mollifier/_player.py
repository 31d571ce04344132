"""Pages that play rigid-body trajectories."""

import math
from os import PathLike
from typing import TYPE_CHECKING, Any

from . import _html, _native
from ._native import Error
from ._rollout import is_model
from ._structure import as_floats

if TYPE_CHECKING:
    from .rigid import Model


class Player:
    """A self-contained HTML page that plays a trajectory, which a notebook shows in place. `rigid.play` makes one."""

    def __init__(self, name: str, page: str) -> None:
        """Not for users: see `rigid.play` and `Problem.play`."""
        self._name = name
        self._page = page

    def html(self) -> str:
        """The page."""
        return self._page

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the page. If that fails, an earlier file stays whole."""
        _native.save_page(path, self._page)

    def __repr__(self) -> str:
        return f"<mollifier.rigid.Player of {self._name!r}: see it with .save('player.html')>"

    def _repr_html_(self) -> str:
        return _html.frame(self._page, self._name, "560px")


def _numbers(states: Any) -> Any:
    """The `qpos` of a result, in a form that NumPy can read."""
    qpos = getattr(states, "qpos", states)
    # PyTorch refuses NumPy a tensor that has a gradient or is on a GPU.
    return qpos.detach().cpu().double() if hasattr(qpos, "detach") else qpos


def play(model: "Model", trajectory: object, *, name: str = "trajectory", timestep: float | None = None) -> Player:
    """A page that plays a trajectory of `model`, with a time slider.

    `trajectory` is an array of shape (states, nq), or anything that has one as its `qpos`, such as the result of a
    rollout. A batch, of shape (batch, states, nq), gets a list to choose a sample from, and one pose is a still. A
    sample that diverged plays up to there. `timestep` is the seconds between states; by default the model's.

    Drag or use the arrow keys to turn the view, and hold Shift to move it. The wheel zooms, in a notebook with Ctrl.
    The projection is parallel, so the scale bar holds everywhere, and a plane's squares are as long as the bar.

    Only `qpos` is read, so sizes and mocap poses are the model's. A mesh is drawn with its own faces, though it
    collides as its hull. A geom has its `rgba`, or that of its material. One in a `group` above 2, or with an opacity
    of 0, is hidden at first. Textures, sites, tendons and forces are not drawn.

    The page holds at most 64 samples and 2,000 frames, or down to 100 frames to stay within 200,000 poses of bodies.
    Large meshes are simplified to 100,000 triangles in all, and a height field to 200 cells along a side. The page
    says when it meets one of these limits. It labels up to 40 bodies.
    """
    if not is_model(model):
        raise TypeError(f"the model must be a mollifier.rigid.Model, but is {model!r:.80}")
    qpos = as_floats(_numbers(trajectory), "qpos")
    if not 1 <= qpos.ndim <= 3 or qpos.shape[-1] != model.nq:
        expected = f"(states, {model.nq}) or (batch, states, {model.nq})"
        raise Error(f"qpos has shape {qpos.shape}, but shape {expected} was expected")
    if timestep is not None:
        seconds = as_floats(timestep, "timestep")
        if seconds.ndim or not 0 < seconds < math.inf:
            raise Error(f"timestep must be a positive number, but is {timestep!r:.80}")
        timestep = float(seconds)
    count, states = (1, 1, *qpos.shape)[-3:-1]
    return Player(name, _native.play(model._inner, qpos.tobytes(), (count, states), name, timestep))
