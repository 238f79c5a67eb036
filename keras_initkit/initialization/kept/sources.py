"""What each of a layer's weights would start from, if it were made again."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.kept import randomness
from keras_initkit.initializers import sampling
from keras_initkit.initializers.sampling import Array
from keras_initkit.signal.walk import is_kernel

_FEWEST_TO_TELL = 64  # Fewer values could be a fixed filter, however random they look.


class Source:
    """A way to make a weight again. Most of Keras' initializers fix a seed, and so repeat their draw.

    `has_seed` is None where that is not known.
    """

    def __init__(self, make: Callable[[], Array], has_seed: bool | None) -> None:
        self._make, self._has_seed = make, has_seed
        self.values = make()

    @functools.cached_property
    def repeats(self) -> bool:
        return np.array_equal(self.values, self._make(), equal_nan=True)

    @functools.cached_property
    def constant(self) -> Array | None:
        """Its values, unless they are random."""
        if self._has_seed or not self.repeats:
            return None
        may_be_seeded = self._has_seed is None and self.values.size >= _FEWEST_TO_TELL
        return None if may_be_seeded and randomness.is_random_kernel(self.values) else self.values


class Sources:
    """The sources of one layer's weights.

    A stock layer keeps its initializers. `add_weight` forgets them, so a custom layer is made again
    from its config.
    """

    def __init__(self, layer: Any) -> None:
        self._layer = layer
        self._twins: list[list[Any]] = []  # the weights of each copy that was made

    def of(self, variable: Any) -> Source | None:
        """None if the weight can't be made again, as when its layer has no config."""
        for find in (self._by_name, self._by_twin, self._by_value):
            with contextlib.suppress(
                Exception
            ):  # The user's code runs here, in a way that it may not expect.
                if source := find(variable):
                    return source
        return None

    def _by_name(self, variable: Any) -> Source | None:
        named = _named_initializer(self._layer, variable)
        return None if named is None else self._source(keras.initializers.get(named), variable)

    def _by_twin(self, variable: Any) -> Source:
        place = [id(weight) for weight in _keras_private.own_weights(self._layer)].index(id(variable))
        twins = self._each_twin()
        return Source(lambda: to_array(next(twins)[place], variable), has_seed=None)

    def _by_value(self, variable: Any) -> Source | None:
        """Whichever of the layer's attributes is an initializer that gives the weight's very values."""
        held = [x for x in vars(self._layer).values() if isinstance(x, keras.Initializer)]
        sources = (self._source(initializer, variable) for initializer in held)
        return next((x for x in sources if np.array_equal(x.values, to_array(variable, variable))), None)

    def _source(self, initializer: Any, variable: Any) -> Source:
        initializer = _as_the_layer_uses_it(initializer, self._layer, variable)
        make = functools.partial(_initial_values, initializer, self._layer, variable)
        return Source(make, hasattr(initializer, "seed"))

    def _each_twin(self) -> Iterator[list[Any]]:
        yield from self._twins
        while True:
            self._twins.append(_weights_of_a_twin(self._layer))
            yield self._twins[-1]


def to_array(values: Any, variable: Any) -> Array:
    """`values` as `variable` would hold them, in a type that NumPy computes in."""
    if not isinstance(values, np.ndarray):
        values = keras.ops.convert_to_numpy(values)
    stored = np.asarray(values, variable.dtype)
    return stored.astype(sampling.working_dtype(variable.dtype), copy=False)


@contextlib.contextmanager
def generators_restored() -> Iterator[None]:
    """Making weights again must not change what the program draws next."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _weights_of_a_twin(layer: Any) -> list[Any]:
    twin = type(layer).from_config(layer.get_config())
    if not twin.built and (shapes := layer.get_build_config()):
        twin.build_from_config(shapes)
    weights, originals = _keras_private.own_weights(twin), _keras_private.own_weights(layer)
    if [weight.shape for weight in weights] != [weight.shape for weight in originals]:
        raise ValueError(f"The config of {layer.name!r} makes a layer with other weights.")
    return weights


def _named_initializer(layer: Any, variable: Any) -> Any:
    # `recurrent_kernel` has `recurrent_initializer`.
    names = [f"{stem}_initializer" for stem in (variable.name, variable.name.removesuffix("_kernel"))]
    kernels = [id(weight) for weight in _keras_private.own_weights(layer) if is_kernel(weight)]
    if kernels == [id(variable)]:
        names.append("initializer")
    return next((vars(layer)[name] for name in names if vars(layer).get(name) is not None), None)


def _as_the_layer_uses_it(initializer: Any, layer: Any, variable: Any) -> Any:
    """An `EinsumDense` draws its kernel from a copy that has the same seed, and knows the axes."""
    is_einsum_kernel = isinstance(layer, keras.layers.EinsumDense) and variable.name == "kernel"
    lacks_axes = (
        isinstance(initializer, keras.initializers.VarianceScaling) and initializer.input_axes is None
    )
    if not (is_einsum_kernel and lacks_axes):
        return initializer
    _, kernel, output = _keras_private.einsum_labels(layer)
    changes = {
        "seed": initializer.seed,
        "input_axes": [axis for axis, label in enumerate(kernel) if label not in output],
        "output_axes": [axis for axis, label in enumerate(kernel) if label in output],
    }
    return type(initializer).from_config(initializer.get_config() | changes)


def _initial_values(initializer: Any, layer: Any, variable: Any) -> Array:
    def call(*shape: int) -> Array:
        if type(initializer) is keras.initializers.Zeros:  # Most biases' own, and slow on a backend.
            return to_array(np.zeros(shape), variable)
        with keras.StatelessScope():  # A `SeedGenerator` must not move on.
            return np.broadcast_to(to_array(initializer(shape, dtype=variable.dtype), variable), shape)

    if variable.name == "bias" and getattr(layer, "unit_forget_bias", False):
        units = variable.shape[0] // 4
        return np.concatenate([call(units), np.ones(units, "float32"), call(2 * units)])
    return call(*variable.shape)
