"""The initializer that a layer names for each of its weights."""

import contextlib
import functools
import math
import random
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initializers import sampling
from keras_initkit.initializers.sampling import Array
from keras_initkit.layers import Highway
from keras_initkit.signal.walk import is_kernel


class Source:
    """A weight's initializer. Most of Keras' own fix a seed when they are made, and repeat their draw."""

    def __init__(self, layer: Any, variable: Any, initializer: Any) -> None:
        self._layer, self._variable, self._initializer = layer, variable, initializer
        self.values = self._draw()

    @functools.cached_property
    def repeats(self) -> bool:
        return np.array_equal(self.values, self._draw(), equal_nan=True)

    @property
    def constant(self) -> Array | None:
        """Its values, unless they are random."""
        return None if hasattr(self._initializer, "seed") or not self.repeats else self.values

    def _draw(self) -> Array:
        layer, variable = self._layer, self._variable
        if variable.name == "bias" and getattr(layer, "unit_forget_bias", False):
            units = variable.shape[0] // 4
            return np.concatenate([self._call((units,)), np.ones(units), self._call((2 * units,))])
        return self._call(tuple(variable.shape))

    def _call(self, shape: tuple[int, ...]) -> Array:
        dtype = self._variable.dtype
        if type(self._initializer) is keras.initializers.Zeros:  # Most biases' own, and slow on a backend.
            return np.zeros(shape, sampling.working_dtype(dtype))
        values = self._initializer(shape, dtype=dtype)
        if keras.ops.is_tensor(values):
            values = keras.ops.convert_to_numpy(values)
        return np.broadcast_to(values, shape).astype(dtype).astype(sampling.working_dtype(dtype), copy=False)


def source_of(layer: Any, variable: Any) -> Source | None:
    """None for a weight whose initializer was passed straight to `add_weight`, which forgets it."""
    initializer = _named_initializer(layer, variable)
    if initializer is None:
        return None
    initializer = keras.initializers.get(initializer)
    if isinstance(layer, keras.layers.EinsumDense) and variable.name == "kernel":
        initializer = _with_einsum_axes(initializer, layer)
    try:
        return Source(layer, variable, initializer)
    except Exception:  # A custom layer may use the attribute for something else.
        return None


def _with_einsum_axes(initializer: Any, layer: Any) -> Any:
    """The copy of its initializer that an `EinsumDense` draws from, with the same seed."""
    if not isinstance(initializer, keras.initializers.VarianceScaling) or initializer.input_axes is not None:
        return initializer
    _, kernel, output = _keras_private.einsum_labels(layer)
    changes = {
        "seed": initializer.seed,
        "input_axes": [axis for axis, label in enumerate(kernel) if label not in output],
        "output_axes": [axis for axis, label in enumerate(kernel) if label in output],
    }
    return type(initializer).from_config(initializer.get_config() | changes)


def _named_initializer(layer: Any, variable: Any) -> Any:
    options = vars(layer)
    if isinstance(layer, Highway):
        gate_bias = keras.initializers.Constant(layer.initial_gate_bias)
        options = layer.weight_options | {"gate_bias_initializer": gate_bias}
    is_attention_factor = isinstance(layer, keras.layers.Attention) and math.prod(variable.shape) == 1
    if is_attention_factor or isinstance(layer, keras.layers.RMSNormalization):
        return "ones"
    # `recurrent_kernel` has `recurrent_initializer`, and `carry_gamma` has `gamma_initializer`.
    stems = [variable.name, variable.name.removesuffix("_kernel")]
    if variable.name.endswith(("_embeddings", "_gamma")):
        stems.append(variable.name.rpartition("_")[2])
    names = [f"{stem}_initializer" for stem in stems]
    kernels = [id(weight) for weight in _keras_private.own_weights(layer) if is_kernel(weight)]
    if kernels == [id(variable)]:
        names.append("initializer")
    return next((options[name] for name in names if options.get(name) is not None), None)


@contextlib.contextmanager
def generators_restored() -> Iterator[None]:
    """Calling initializers again must not change what the program draws next."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with keras.StatelessScope():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
