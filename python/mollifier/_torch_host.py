"""What the functions of PyTorch that run natively have in common."""

from typing import Any

import torch


class OnHost(torch.autograd.Function):
    """A function of one object and of some tensors, which takes any leading axes."""

    @classmethod
    def vmap(cls, info: Any, in_dims: Any, native: object, *tensors: torch.Tensor) -> Any:
        leading = [
            tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
            for tensor, axis in zip(tensors, in_dims[1:], strict=True)
        ]
        return cls.apply(native, *leading), 0
