"""The few tensor functions that `keras.ops` lacks, or runs too slowly on small tensors."""

import functools
import importlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar, cast

import keras

Tensor = Any
Function = TypeVar("Function", bound=Callable[..., Any])


class Backend(Protocol):
    def trace(self) -> object:
        """The graph or trace that new operations go to."""

    def resume(self, trace: object) -> AbstractContextManager[object]:
        """Send operations on detached values to `trace`, past any autodiff in between."""

    def eagerly(self) -> AbstractContextManager[object]:
        """Run a model with no autodiff, and the same dropout each time."""

    def untraced(self) -> AbstractContextManager[object]:
        """Keep a user's compiled functions from caching a trace, which would hold stand-in weights."""

    def detach(self, x: Any, trace: object) -> Tensor | None:
        """The dense value of `x`, cut from autodiff, or None if it can't be carried out to `trace`."""

    def whole(self, x: Tensor) -> Tensor:
        """`x` as one tensor that every function here takes, even if processes hold it in shards."""

    def shaped_like(self, gradient: Tensor, variable: Any) -> Tensor:
        """`gradient`, with its static shape known."""

    def snapshot(self, variable: Any) -> Tensor:
        """The value of `variable` now, which later assignments don't change."""

    def snapshot_on_host(self, variable: Any) -> Tensor:
        """A snapshot that takes none of an accelerator's memory."""

    def restore(self, variable: Any, snapshot: Tensor) -> None: ...

    def generators(self) -> list[Any]:
        """The backend's own global random generators."""

    def tap(self, x: Tensor, on_gradient: Callable[[Tensor], None]) -> Tensor:
        """An identity that passes d loss / d x to `on_gradient` on the way back."""

    def is_in_graph(self, x: Any) -> bool:
        """Whether `x` is a node of a graph that `feeds` can search."""

    def feeds(self, tensors: Sequence[Any]) -> Callable[[Tensor], bool]:
        """A test of whether any of `tensors` is computed from a given node of their graph."""

    def logits(self, x: Tensor) -> Tensor | None:
        """What a cross-entropy would read in place of `x`, the output of a softmax or sigmoid."""

    def fuse(self, function: Function) -> Function:
        """`function`, traced once for each shape. Its keyword arguments are static."""

    def as_matrix(self, x: Tensor) -> Tensor:
        """`x` with all axes but the last flattened into rows, in float32 or wider."""

    def count(self, x: Tensor) -> Tensor | float:
        """The number of elements, as a float, since integers of 32 bits don't reach."""

    def stack(self, tensors: Sequence[Tensor]) -> Tensor: ...

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor: ...

    def total(self, x: Tensor, axis: int | tuple[int, ...] | None = None) -> Tensor: ...

    def sum_of_squares(self, x: Tensor) -> Tensor: ...

    def total_and_scatter(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of the elements, and that of their squared deviations from the mean.

        `x` may have any shape and precision. It must hold when the variance is tiny beside the mean,
        where `E[x^2] - E[x]^2` cancels.
        """

    def squared_distance(self, snapshot: Tensor, x: Tensor) -> Tensor: ...

    def peaks(self, x: Tensor) -> Tensor:
        """The largest element in each column of matrix `x`."""

    def fraction_not_positive(self, peaks: Tensor) -> Tensor:
        """The share of `peaks` that are positive on no replica."""

    def pick(self, x: Tensor, places: Callable[[Any, Any], Any]) -> Tensor:
        """The elements of each matrix in `x` at the flat indices `places(height, width)`."""

    def pack(self, numbers: Sequence[float], scalars: Sequence[Tensor], arrays: Sequence[Tensor]) -> Tensor:
        """All the arguments, flattened and end to end, in one float32 vector."""

    def sum_over_replicas(self, x: Tensor) -> Tensor: ...

    def bit_sums(self, tensors: Sequence[Tensor]) -> list[int]:
        """A checksum of each tensor, the same on any backend and however the tensor is sharded.

        It is the sum, with wraparound, of the bits read as integers of the elements' size, up to 32 bits.
        """

    def is_out_of_memory(self, error: BaseException) -> bool: ...

    def differentiate(self, run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
        """Return `run(values, data, grad)`, where `grad(loss, values)` differentiates `loss(values)`."""


@functools.cache
def load() -> Backend:
    return cast(Backend, import_for_backend(__name__))


def import_for_backend(package: str) -> Any:
    """The module of `package` that is named after the Keras backend."""
    name = keras.backend.backend()
    if name not in ("jax", "tensorflow", "torch"):
        raise RuntimeError(f"The {name} backend can't train. Set KERAS_BACKEND to tensorflow, jax or torch.")
    return importlib.import_module(f"{package}.{name}")
