"""The families of noise, and what smoothing inside a framework's graph needs to know of each."""

from collections.abc import Callable
from typing import NamedTuple

from ._framework import Framework, Tensor
from ._native import Error


class Family(NamedTuple):
    is_symmetric: bool
    """Whether `−z` is as likely as `z`, which mirrored pairs need."""
    log_density: Callable[[Framework, Tensor], Tensor]
    """Up to a constant."""


FAMILIES = {
    "gaussian": Family(True, lambda _, z: -z * z / 2),
    "gumbel": Family(False, lambda framework, z: -z - framework.xp.exp(-z)),
    "logistic": Family(True, lambda framework, z: -2 * framework.xp.log(framework.xp.cosh(z / 2))),
    "laplace": Family(True, lambda framework, z: -framework.abs_to_first_order(z)),
}


def check_family(name: object) -> None:
    if not isinstance(name, str) or name not in FAMILIES:
        raise Error(f"noise `{name}` is unknown; use {', '.join(FAMILIES)}")
