"""Where the values of one layer's weights came from."""

import enum
import weakref
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.kept import randomness
from keras_initkit.initialization.kept.sources import Source, Sources, to_array
from keras_initkit.initialization.parts.custom import is_bias
from keras_initkit.initializers import sampling
from keras_initkit.initializers.sampling import Array
from keras_initkit.layers.highway import DEFAULT_GATE_BIAS, Highway
from keras_initkit.signal.walk import is_kernel

# Diffusion models write their zero kernels as draws with a scale of 1e-10, whose values are below this.
_NEARLY_ZERO = 1e-4


class Origin(enum.Enum):
    DRAWN = enum.auto()  # the very draw of its initializer, or what `initialize` set
    RANDOM = enum.auto()  # like a draw, where the very one can't be had again
    COPIED = enum.auto()  # like a draw, but not its initializer's own
    CONSTANT = enum.auto()  # the constant that it started from
    ASSIGNED = enum.auto()  # anything else: trained, loaded or given


@dataclass(frozen=True)
class Weight:
    variable: Any
    origin: Origin
    is_flat: bool  # It has several values, and they are all equal, which training doesn't bring about.
    chosen_value: Array | None  # The constant that it should start from, unless that is the default one.
    is_at_chosen_value: bool
    is_guessed_number: bool  # A single number from an unknown initializer looks constant even when trained.
    is_as_last_kept: bool  # An earlier `initialize` left these very values alone, as loaded.


# For each layer, the checksums of the weights that `initialize` set, and of those that it kept as loaded.
_history: weakref.WeakKeyDictionary[Any, dict[int, tuple[int, Origin]]] = weakref.WeakKeyDictionary()
_from_files: weakref.WeakSet[Any] = weakref.WeakSet()


def mark_as_loaded(model: Any) -> None:
    """Note that the values in `model` came from elsewhere, however much they look like a draw."""
    _from_files.update(_keras_private.all_layers(model))


def remember(layer: Any, variable: Any, values: Array, origin: Origin) -> None:
    _history.setdefault(layer, {})[id(variable)] = _checksum(values, variable), origin


def read(variable: Any) -> Array:
    return to_array(variable, variable)


def weights_of(layer: Any) -> list[Weight]:
    """The layer's own trainable weights, each with its origin."""
    own = _keras_private.own_weights(layer)
    variables = [v for v in own if v.trainable and "float" in v.dtype and all(v.shape)]
    values = [read(variable) for variable in variables]
    kernels = [value for variable, value in zip(variables, values, strict=True) if is_kernel(variable)]
    sources = Sources(layer)
    return [
        _examine(layer, variable, value, sources.of(variable), kernels)
        for variable, value in zip(variables, values, strict=True)
    ]


def is_flat(values: Array) -> bool:
    return values.size > 1 and bool(values.min() == values.max())


def is_zero(values: Array) -> bool:
    return bool(values.min() > -_NEARLY_ZERO and values.max() < _NEARLY_ZERO)


def _examine(layer: Any, variable: Any, values: Array, source: Source | None, kernels: list[Array]) -> Weight:
    checksum, last_origin = _history.get(layer, {}).get(id(variable), (None, None))
    if last_origin and checksum == _checksum(values, variable):
        origin = last_origin
    elif not np.isfinite(values).all():  # Nothing is lost with these.
        origin, last_origin = Origin.DRAWN, None
    else:
        origin = _compare(values, source) if source else _guess(variable, values, kernels)
        if origin is Origin.RANDOM and (last_origin or layer in _from_files):
            origin = Origin.COPIED
        last_origin = None
    chosen = _chosen_value(layer, variable, source, values if origin is Origin.CONSTANT else None)
    return Weight(
        variable,
        origin,
        is_flat=is_flat(values),
        chosen_value=chosen,
        is_at_chosen_value=chosen is not None and np.array_equal(values, chosen),
        is_guessed_number=values.size == 1 and source is None,
        is_as_last_kept=last_origin is Origin.ASSIGNED,
    )


def _chosen_value(layer: Any, variable: Any, source: Source | None, found: Array | None) -> Array | None:
    """The constant of its initializer, or else the one that was `found` in it. None for the default one."""
    if source and is_kernel(variable) and is_zero(source.values):
        return source.values
    constant = source.constant if source else found
    if constant is None or _is_default(layer, variable, constant) or not np.isfinite(constant).all():
        return None
    return constant


def _compare(values: Array, source: Source) -> Origin:
    if source.constant is not None:
        return Origin.CONSTANT if np.array_equal(values, source.constant) else Origin.ASSIGNED
    if np.array_equal(values, source.values):
        return Origin.DRAWN
    if not randomness.resembles(values, source.values):
        return Origin.ASSIGNED
    return Origin.COPIED if source.repeats else Origin.RANDOM


def _guess(variable: Any, values: Array, kernels: list[Array]) -> Origin:
    """The origin of a weight that can't be made again."""
    if is_flat(values) or (is_zero(values) if is_kernel(variable) else values.size == 1):
        return Origin.CONSTANT
    if is_kernel(variable):
        is_random = values.size == 1 or randomness.is_random_kernel(values)
    else:
        is_random = randomness.is_random_vector(values, [float(kernel.std()) for kernel in kernels])
    return Origin.RANDOM if is_random else Origin.ASSIGNED


def _is_default(layer: Any, variable: Any, constant: Array) -> bool:
    """Whether `constant` is what such a weight has when nobody chooses: 0 for a shift, 1 for a gain."""
    if is_kernel(variable):
        return False
    if isinstance(layer, Highway) and variable is layer.gate_bias:
        return layer.initial_gate_bias == DEFAULT_GATE_BIAS
    if variable.name == "bias" and getattr(layer, "unit_forget_bias", False):
        return not np.delete(constant.reshape(4, -1), 1, axis=0).any()
    if not constant.any():
        return not variable.name.endswith(("gamma", "scale"))
    is_shift = is_bias(layer, variable) or variable.name.endswith("beta")
    return bool((constant == 1).all()) and not is_shift


def _checksum(values: Array, variable: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(values, sampling.working_dtype(variable.dtype)).data)
