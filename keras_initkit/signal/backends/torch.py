"""`Backend` on torch."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from keras_initkit.signal.backends import Function, Tensor


def trace() -> object:
    return None


resume = contextlib.nullcontext


def detach(x: Any, trace: object) -> Tensor | None:
    if not isinstance(x, torch.Tensor) or x.is_meta:
        return None
    return x.detach().to_dense() if x.is_sparse else x.detach()


def snapshot(variable: Any) -> Tensor:
    return variable.value.detach().clone()


def tap(x: Tensor, on_gradient: Callable[[Tensor], None]) -> Tensor:
    if not x.requires_grad:
        return x
    # A layer may return its input or a weight. Without a node of its own, the hook would also see
    # the gradient from that tensor's other users, and on a weight it would outlive the step.
    if x.is_leaf or hasattr(x, "_initkit_tapped"):
        x = x.view_as(x)
    x._initkit_tapped = True
    x.register_hook(on_gradient)
    return x


def logits(x: Tensor) -> None:
    return None


def fuse(function: Function) -> Function:
    return function


def as_matrix(x: Tensor) -> Tensor:
    x = x if x.ndim == 2 else x.reshape(-1, *x.shape[-1:] or (1,))
    return x.float() if x.element_size() < 4 else x


total = torch.sum


def sum_of_squares(x: Tensor) -> Tensor:
    x = x.reshape(-1)
    return torch.dot(x, x)


def peaks(x: Tensor) -> Tensor:
    return x.amax(0)


def fraction_not_positive(peaks: Tensor) -> Tensor:
    return (peaks <= 0).float().mean()


def pick(x: Tensor, rows: Any, columns: Any) -> Tensor:
    return x.take(_places(rows, columns, x.shape, x.device))


@functools.lru_cache(maxsize=1024)
def _places(rows: Any, columns: Any, shape: tuple[int, int], device: Any) -> Tensor:
    return torch.as_tensor(rows(shape[0]) * shape[1] + columns(shape[1]), device=device)


def pack(numbers: Sequence[float], scalars: Sequence[Tensor], vectors: Sequence[Tensor]) -> Tensor:
    stacked = torch.stack(list(scalars))
    return torch.cat([stacked.new_tensor(numbers), stacked, *vectors]).float()


def sum_over_replicas(x: Tensor) -> Tensor:
    return x


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> Sequence[Tensor | None]:
        with torch.enable_grad():
            value = loss([value.requires_grad_() for value in values])
        if not value.requires_grad:
            return [None] * len(values)
        return torch.autograd.grad(value, values, allow_unused=True)

    return run([variable.value.detach() for variable in variables], data, grad)
