"""What smoothing needs of PyTorch or JAX, beyond the functions that `torch` and `jax.numpy` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ._families import Noise
from ._native import Error

Tensor = Any
Estimator = Literal["score", "pathwise", "corrected", "bundled"]

FIRST_ORDER_ONLY = "`corrected` and `bundled` give only first derivatives; use `score` or `pathwise`"
LAPLACE_FIRST_ORDER_ONLY = (
    "`score` gives only first derivatives with `laplace` noise, whose density has a kink; use `logistic` noise"
)
NO_PLAIN_DERIVATIVE = (
    "an input whose sigma is 0 has only its plain derivative, but the function cannot be differentiated, so that "
    "input's gradient is left at 0; give it a sigma, or pass it as a further argument"
)


class Values(NamedTuple):
    """What the function gave for all samples."""

    tensor: Tensor
    """In single precision at least."""
    dtype: Any
    """The type of the floating tensors that it returned, or `None` if it returned only other numbers."""


class Framework(ABC):
    """One call of a smoothed function."""

    xp: Any

    @abstractmethod
    def tensor(self, value: object, what: str) -> Tensor:
        """`value` as a real tensor of its own type."""

    @abstractmethod
    def is_floating(self, tensor: Tensor) -> bool: ...

    @abstractmethod
    def default_float(self) -> Any:
        """The type in which integers are perturbed."""

    @abstractmethod
    def cast(self, value: object, dtype: Any, like: Tensor) -> Tensor:
        """`value` with this type, on the device of `like`."""

    @abstractmethod
    def stop(self, tensor: Tensor) -> Tensor:
        """The same numbers without derivatives."""

    @abstractmethod
    def known(self, sigma: object) -> Any:
        """σ for NumPy, or `None` if it is traced or on another device."""

    @abstractmethod
    def read(self, flag: Tensor) -> bool | None:
        """A tensor of one truth value, or `None` if it is traced or reading it would stall a device."""

    @abstractmethod
    def watch(self, tensor: Tensor, inspect: Callable[[Tensor], None]) -> Tensor:
        """The same tensor, whose cotangent is shown to `inspect` in a backward pass."""

    @abstractmethod
    def draw(self, noise: Noise, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """Standard noise."""

    @abstractmethod
    def abs_to_first_order(self, tensor: Tensor) -> Tensor:
        """The absolute value. Its second derivative raises, since AD would miss the point mass at 0."""

    @abstractmethod
    def evaluate(self, leaves: list[Tensor], axes: int) -> Values:
        """The function at each point along `axes` leading axes, or in one call if that is 0."""

    @abstractmethod
    def evaluate_with_fixed_inputs(self, leaves: list[Tensor], axes: int, flag: Tensor | None) -> Values:
        """`evaluate` for `score`, where only inputs whose σ is 0 want derivatives, and the function may have none.

        `flag` says whether there is such an input, if that cannot be read. If it is `None`, there is one.
        """

    @abstractmethod
    def mix(self, estimator: Estimator, points: Tensor, ratio: Tensor, z: Tensor, sigma: Tensor) -> Sequence[Tensor]:
        """`points` and `ratio` as they are, but with cotangents that go through `MIXES[estimator]`."""

    def widest(self, tensors: Sequence[Tensor]) -> Any:
        """The type of noise and sums. Half precision would overflow, and has too few numbers for the tails."""
        dtype = self.xp.float32
        for tensor in tensors:
            dtype = self.xp.promote_types(dtype, tensor.dtype) if self.is_floating(tensor) else dtype
        return dtype

    def refuse(self, flag: Tensor, message: str) -> Tensor:
        """Raises if `flag` is seen to be true. It is handed back, so that one which cannot be read can give NaN."""
        if self.read(flag):
            raise Error(message)
        return flag
