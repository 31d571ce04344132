"""The families of noise, and what smoothing inside a framework's graph needs to know of each."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ._native import Error

Noise = Literal["gaussian", "gumbel", "logistic", "laplace"]


class Family(NamedTuple):
    is_symmetric: bool
    """Whether `−z` is as likely as `z`, which mirrored pairs need."""
    log_density: Callable[[Any, Any], Any]
    """Of a `Framework` and a tensor, up to a constant."""
    quantile: Callable[[Any, Any], Any] | None
    """Of the module `torch` and uniform numbers. Gaussian noise has none, since PyTorch draws that itself."""
    name_in_jax: str
    """That of its sampler in `jax.random`."""


FAMILIES = {
    "gaussian": Family(
        is_symmetric=True,
        log_density=lambda _, z: -z * z / 2,
        quantile=None,
        name_in_jax="normal",
    ),
    "gumbel": Family(
        is_symmetric=False,
        log_density=lambda framework, z: -z - framework.xp.exp(-z),
        quantile=lambda torch, u: -torch.log(-torch.log(u)),
        name_in_jax="gumbel",
    ),
    "logistic": Family(
        is_symmetric=True,
        log_density=lambda framework, z: -2 * framework.xp.log(framework.xp.cosh(z / 2)),
        quantile=lambda torch, u: torch.logit(u),
        name_in_jax="logistic",
    ),
    "laplace": Family(
        is_symmetric=True,
        log_density=lambda framework, z: -framework.abs_to_first_order(z),
        quantile=lambda torch, u: torch.where(u < 0.5, torch.log(2 * u), -torch.log(2 - 2 * u)),
        name_in_jax="laplace",
    ),
}


def check_family(name: object) -> None:
    if not isinstance(name, str) or name not in FAMILIES:
        raise Error(f"noise `{name}` is unknown; use {', '.join(FAMILIES)}")
