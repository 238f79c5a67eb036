"""`Backend` on torch."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from keras_initkit.signal.backends import Function, Tensor


def trace() -> object:
    return None


resume = untraced = contextlib.nullcontext


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    with torch.no_grad(), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def detach(x: Any, trace: object) -> Tensor | None:
    if not isinstance(x, torch.Tensor) or x.is_meta or not x.numel():
        return None
    if torch.func.debug_unwrap(x) is not x:  # inside a vmap
        return None
    return x.detach().to_dense() if x.is_sparse else x.detach()


def shaped_like(gradient: Tensor, variable: Any) -> Tensor:
    return gradient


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


stack, reshape, total = torch.stack, torch.reshape, torch.sum


def sum_of_squares(x: Tensor) -> Tensor:
    x = x.reshape(-1)
    return torch.dot(x, x)


def total_and_scatter(x: Tensor) -> tuple[Tensor, Tensor]:
    if not x.is_cpu:
        variance, mean = torch.var_mean(x, correction=0)
        return mean * x.numel(), variance * x.numel()
    # On a CPU var_mean is ten times slower than two sums, and looking at a result costs nothing.
    summed, squares = x.sum().item(), sum_of_squares(x).item()
    mean = summed / x.numel()
    scatter = squares - summed * mean
    return summed, scatter if scatter >= squares / 4 else sum_of_squares(x - mean).item()


def squared_distance(snapshot: Tensor, x: Tensor) -> Tensor:
    return sum_of_squares(snapshot.sub_(x) if x.element_size() >= 4 else snapshot.float() - x)


def peaks(x: Tensor) -> Tensor:
    height, width = x.shape
    if width < 256 and height >= 1024 and height % 32 == 0:  # Narrow rows defeat vectorization.
        x = x.reshape(-1, 32 * width).amax(0).view(32, width)
    return x.amax(0)


def fraction_not_positive(peaks: Tensor) -> Tensor:
    return (peaks <= 0).sum() / len(peaks)


def pick(x: Tensor, places: Callable[[Any, Any], Any]) -> Tensor:
    indices = _on_device(places, *x.shape[-2:], x.device)
    return (
        x.reshape(-1).index_select(0, indices)
        if x.ndim == 2
        else x.flatten(1).gather(1, indices.expand(len(x), -1))
    )


@functools.lru_cache(maxsize=1024)
def _on_device(places: Callable[[Any, Any], Any], height: int, width: int, device: Any) -> Tensor:
    return torch.as_tensor(places(height, width), device=device)


def pack(numbers: Sequence[float], scalars: Sequence[Tensor], arrays: Sequence[Tensor]) -> Tensor:
    stacked = [torch.stack(list(scalars))] if scalars else []
    flat = [x if x.ndim == 1 else x.view(-1) for x in arrays]
    return torch.cat(
        [torch.tensor(numbers, dtype=torch.float32, device=flat[0].device), *stacked, *flat]
    ).float()


def sum_over_replicas(x: Tensor) -> Tensor:
    return x


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> Sequence[Tensor | None]:
        with torch.enable_grad():
            value = loss([value.requires_grad_() for value in values])
        if not value.requires_grad:
            return [None] * len(values)
        return torch.autograd.grad(value, values, allow_unused=True)

    with torch.random.fork_rng():  # Unseeded dropout draws from torch's own generator.
        return run([variable.value.detach() for variable in variables], data, grad)
