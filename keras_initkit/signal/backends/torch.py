"""`Backend` on torch."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from keras_initkit.signal.backends import Function, Tensor

# Larger tensors are summed in pieces. That keeps temporaries small and float32 sums exact enough,
# and CUDA's dot product takes fewer than 2**31 elements.
_PIECE = 1 << 22


def trace() -> object:
    return None


resume = untraced = contextlib.nullcontext


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    with torch.no_grad(), _keeping_generators():
        for generator in generators():
            generator.manual_seed(0)
        yield


def _keeping_generators() -> contextlib.AbstractContextManager[None]:
    """Left to itself, `fork_rng` would start CUDA on every GPU."""
    return torch.random.fork_rng(devices=_gpus_in_use(), device_type="cuda")


def generators() -> list[torch.Generator]:
    """Those that torch draws from unless it is given one."""
    return [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in _gpus_in_use())]


def _gpus_in_use() -> list[int]:
    return [torch.cuda.current_device()] if torch.cuda.is_initialized() else []


def detach(x: Any, trace: object) -> Tensor | None:
    if not isinstance(x, torch.Tensor) or x.is_meta or not x.numel():
        return None
    if torch.func.debug_unwrap(x) is not x:  # inside a vmap
        return None
    return x.detach().to_dense() if x.is_sparse else x.detach()


def whole(x: Tensor) -> Tensor:
    return x.full_tensor() if isinstance(x, DTensor) else x


def shaped_like(gradient: Tensor, variable: Any) -> Tensor:
    return gradient


def snapshot(variable: Any) -> Tensor:
    return variable.value.detach().clone()


def snapshot_on_host(variable: Any) -> Tensor:
    return variable.value.detach().to("cpu", copy=True)


def restore(variable: Any, snapshot: Tensor) -> None:
    variable.value.detach().copy_(snapshot)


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


def is_in_graph(x: Any) -> bool:
    return False


def feeds(tensors: Sequence[Any]) -> Callable[[Tensor], bool]:
    return is_in_graph


def logits(x: Tensor) -> None:
    return None


def fuse(function: Function) -> Function:
    return function


def as_matrix(x: Tensor) -> Tensor:
    x = x if x.ndim == 2 else x.reshape(-1, *x.shape[-1:] or (1,))
    return x.float() if x.element_size() < 4 else x


def count(x: Tensor) -> float:
    return float(x.numel())


stack, reshape, total = torch.stack, torch.reshape, torch.sum


def _pieces(x: Tensor) -> Iterator[Tensor]:
    return (piece.float() if piece.element_size() < 4 else piece for piece in x.reshape(-1).split(_PIECE))


def sum_of_squares(x: Tensor) -> Tensor:
    if x.numel() > _PIECE:
        return torch.stack([sum_of_squares(piece) for piece in _pieces(x)]).sum()
    x = x.reshape(-1)
    return torch.dot(x, x)


def total_and_scatter(x: Tensor) -> tuple[Tensor, Tensor]:
    if x.numel() > _PIECE:
        pieces = [(len(piece), *total_and_scatter(piece)) for piece in _pieces(x)]
        summed = sum(part for _, part, _ in pieces)
        mean = summed / count(x)
        return summed, sum(scatter + size * (part / size - mean) ** 2 for size, part, scatter in pieces)
    x = x.float() if x.element_size() < 4 else x
    if not x.is_cpu:
        variance, mean = torch.var_mean(x, correction=0)
        return mean * x.numel(), variance * x.numel()
    # On a CPU var_mean is ten times slower than two sums, and looking at a result costs nothing.
    summed, squares = x.sum().item(), sum_of_squares(x).item()
    mean = summed / x.numel()
    scatter = squares - summed * mean
    return summed, scatter if scatter >= squares / 4 else sum_of_squares(x - mean).item()


def squared_distance(snapshot: Tensor, x: Tensor) -> Tensor:
    if x.numel() > _PIECE:
        return torch.stack(list(map(squared_distance, _pieces(snapshot), _pieces(x)))).sum()
    return sum_of_squares(x - snapshot if x.element_size() >= 4 else x.float() - snapshot)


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
        x.reshape(-1).index_select(0, indices).float()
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


def bit_sums(tensors: Sequence[Tensor]) -> list[int]:
    def bit_sum(x: Tensor) -> Tensor:
        integers = getattr(torch, f"int{8 * min(x.element_size(), 4)}")
        return whole(x.detach()).reshape(-1).view(integers).sum(dtype=integers)

    return [int(total) for total in [bit_sum(x) for x in tensors]]


def is_out_of_memory(error: BaseException) -> bool:
    said = "can't allocate memory" in str(error) or "out of memory" in str(error).lower()
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and said
    )


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> Sequence[Tensor | None]:
        with torch.enable_grad():
            value = loss([value.requires_grad_() for value in values])
        if not value.requires_grad:
            return [None] * len(values)
        return torch.autograd.grad(value, values, allow_unused=True)

    with _keeping_generators():  # Unseeded dropout draws from torch's own generator.
        return run([variable.value.detach() for variable in variables], data, grad)
