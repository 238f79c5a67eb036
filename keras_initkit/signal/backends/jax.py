"""`Backend` on JAX."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import keras
import numpy as np

from keras_initkit.signal.backends import Tensor

# Optimizing a program that runs once takes far longer than it saves.
_RUN_ONCE = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_gpu_autotune_level": 0,
}
_LONGEST_INDEXED = 2**31 - 1  # Indices have 32 bits.


def trace() -> object:
    return jax.extend.core.find_top_trace(())


resume = jax.extend.core.set_current_trace
eagerly = untraced = contextlib.nullcontext


def detach(x: Any, trace: object) -> Tensor | None:
    # A value under `jax.grad` wraps one of the enclosing trace, which may outlive the `grad`.
    # A value inside a scan, a cond or a checkpoint wraps nothing, and may not leave.
    while isinstance(x, jax.core.Tracer) and x._trace is not trace:
        x = getattr(x, "primal", None)
    return x if isinstance(x, jax.Array) and x.size else None


def whole(x: Tensor) -> Tensor:
    return x


def shaped_like(gradient: Tensor, variable: Any) -> Tensor:
    return gradient


def snapshot(variable: Any) -> Tensor:
    return variable.value


def snapshot_on_host(variable: Any) -> Tensor:
    return np.array(variable.value)


def restore(variable: Any, snapshot: Tensor) -> None:
    variable.assign(snapshot)


def generators() -> list[Any]:
    return []


def tap(x: Tensor, on_gradient: Callable[[Tensor], None]) -> Tensor:
    def backward(_: None, gradient: Any) -> tuple[Any]:
        if not isinstance(gradient, jax.custom_derivatives.SymbolicZero):
            on_gradient(gradient)
        return (gradient,)

    wrappers = [x]  # of differentiation, outermost first
    while hasattr(wrappers[-1], "primal"):
        wrappers.append(wrappers[-1].primal)
    # Forward mode, as in a physics-informed loss, can't pass through a custom_vjp.
    if len(wrappers) == 1 or any(isinstance(wrapper, jax.interpreters.ad.JVPTracer) for wrapper in wrappers):
        return x
    identity = jax.custom_vjp(lambda x: x)
    identity.defvjp(lambda x: (x.value, None), backward, symbolic_zeros=True)
    return identity(x)


def is_in_graph(x: Any) -> bool:
    return False


def feeds(tensors: Sequence[Any]) -> Callable[[Tensor], bool]:
    return is_in_graph


def logits(x: Tensor) -> None:
    return None


@functools.cache
def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, static_argnames=inspect.getfullargspec(function).kwonlyargs)


def as_matrix(x: Tensor) -> Tensor:
    return jnp.atleast_1d(x).reshape(-1, *x.shape[-1:] or (1,)).astype(jnp.promote_types(x.dtype, "float32"))


def count(x: Tensor) -> float:
    return float(x.size)


stack, reshape, total = jnp.stack, jnp.reshape, jnp.sum


def sum_of_squares(x: Tensor) -> Tensor:
    return jnp.sum(x * x)


def total_and_scatter(x: Tensor) -> tuple[Tensor, Tensor]:
    x = as_matrix(x)
    return x.sum(), sum_of_squares(x - x.sum() / count(x))


@jax.jit
def squared_distance(snapshot: Tensor, x: Tensor) -> Tensor:
    return sum_of_squares(as_matrix(x) - as_matrix(snapshot))


def peaks(x: Tensor) -> Tensor:
    return jnp.max(x, axis=0)


@jax.jit
def fraction_not_positive(peaks: Tensor) -> Tensor:
    return jnp.mean(peaks <= 0)


def pick(x: Tensor, places: Callable[[Any, Any], Any]) -> Tensor:
    height, width = (min(length, _LONGEST_INDEXED) for length in x.shape[-2:])
    x = x[..., :height, :width]
    rows, columns = np.divmod(places(height, width), width)  # Flattening would gather a sharded x.
    return x.at[..., rows, columns].get(mode="promise_in_bounds", wrap_negative_indices=False)


def pack(numbers: Sequence[float], scalars: Sequence[Tensor], arrays: Sequence[Tensor]) -> Tensor:
    return jnp.concatenate(
        [np.array(numbers, "float32"), jnp.array(scalars), *map(jnp.ravel, arrays)], dtype="float32"
    )


def sum_over_replicas(x: Tensor) -> Tensor:
    return x  # Arrays are global already.


def bit_sums(tensors: Sequence[Tensor]) -> list[int]:
    # One small program for each shape, which other models share, where one for all would be compiled anew.
    return [int(total.addressable_data(0)) for total in [_bit_sum(jnp.asarray(x)) for x in tensors]]


@jax.jit
def _bit_sum(x: Tensor) -> Tensor:
    integers = jnp.dtype(f"int{8 * min(x.dtype.itemsize, 4)}")
    return jnp.sum(jax.lax.bitcast_convert_type(x, integers), dtype=integers)


def is_out_of_memory(error: BaseException) -> bool:
    said = "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower()
    # Once a function has run, its errors come as ValueErrors.
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError | ValueError) and said)


def replicated() -> Any:
    """The sharding of a value that every process can read, under a Keras distribution."""
    distribution = keras.distribution.distribution()
    return distribution and jax.NamedSharding(distribution.device_mesh.backend_mesh, jax.P())


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> list[Tensor]:
        return jax.grad(loss)(values)

    compiled = jax.jit(
        functools.partial(run, grad=grad), out_shardings=replicated(), compiler_options=_RUN_ONCE
    )
    return compiled([variable.value for variable in variables], data)
