"""One batch of tensors from anything that `fit` accepts."""

import contextlib
import math
import re
import textwrap
import traceback
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.signal import backends

_MOST_VALUES = 1 << 30
_HOOKS = ("keras_initkit.signal.", "keras_initkit.initialization.")


class DataError(ValueError):
    """A fault of the data that shows in mid-pass, and that names its own cause."""


def first_batch(x: Any, y: Any = None, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """Arrays whole, or the first batch of a dataset, as `(x, y, sample_weight)`."""
    sizes = [leaf.shape[:1] for leaf in keras.tree.flatten(x) if hasattr(leaf, "shape")]
    if any(tuple(size) in ((), (0,)) for size in sizes):
        raise ValueError("`x` holds no examples. Pass a batch, with the examples along its first axis.")
    try:  # With one step to an epoch, Keras takes arrays as one batch.
        with _unsharded():
            adapter = _keras_private.get_data_adapter(x, y, sample_weight, steps_per_epoch=1)
    except ValueError as error:
        raise ValueError(textwrap.shorten(str(error), 200)) from error
    batch = next(iter(adapter.get_numpy_iterator()), None)
    if batch is None:
        raise ValueError("`x` yields no batch. Pass a dataset that is not empty or used up.")

    def convert(array: Any) -> Any:
        return None if array is None else keras.ops.convert_to_tensor(array)

    return keras.tree.map_structure(convert, keras.utils.unpack_x_y_sample_weight(batch))


@contextlib.contextmanager
def _unsharded() -> Iterator[None]:
    """Every process takes the whole batch, where `fit` would give each a share."""
    with contextlib.ExitStack() as stack:
        if (distribution := keras.distribution.distribution()) and distribution.auto_shard_dataset:
            stack.callback(setattr, distribution, "auto_shard_dataset", True)
            distribution.auto_shard_dataset = False
        yield


def noise_for(model: Any, size: int) -> Any:
    """A stand-in for a batch: normal noise, or token ids. An axis of unknown length gets 32."""
    layers = _keras_private.all_layers(model)
    vocabulary = min((e.input_dim for e in layers if isinstance(e, keras.layers.Embedding)), default=0)
    rng = np.random.default_rng(0)

    def noise(spec: Any) -> Any:
        if spec.dtype == "string":
            raise ValueError("Noise can't stand in for a string input.")
        shape = (spec.shape[0] or size, *(length or 32 for length in spec.shape[1:]))
        check_size(shape)
        if spec.dtype == "bool":
            return np.ones(shape, bool)
        # An Input is float32 unless told otherwise, even where it takes ids.
        if "float" not in spec.dtype or (vocabulary and len(shape) < 3):
            return rng.integers(vocabulary or 2, size=shape).astype(spec.dtype)
        return _as_raw_data(rng.standard_normal(shape, "float32"), spec, layers)

    return keras.tree.map_structure(noise, _input_specs(model))


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse to make or read a batch whose size only a file vouches for."""
    if math.prod(shape) > _MOST_VALUES:
        raise ValueError(f"A batch of shape {shape} is over the limit of {_MOST_VALUES:,} values.")


def _input_specs(model: Any) -> Any:
    if inputs := getattr(model, "inputs", None):
        return model.input if len(inputs) > 1 or isinstance(getattr(model, "input", 0), dict) else inputs[0]
    # A subclass has no `inputs`, but remembers the shapes that it was built for.
    if not (shapes := (model.get_build_config() or {}).get("input_shape")):
        raise ValueError("The model does not say what its input is.")
    return keras.tree.map_shape_structure(keras.KerasTensor, shapes)


def _as_raw_data(noise: Any, spec: Any, layers: list[Any]) -> Any:
    """Undo what a `Normalization` or `Rescaling` layer on this input will do to `noise`."""
    for layer in layers:
        if isinstance(layer, keras.layers.Normalization) and getattr(layer, "input", None) is spec:
            mean, variance = map(keras.ops.convert_to_numpy, (layer.mean, layer.variance))
            return noise * np.sqrt(variance) + mean
        if isinstance(layer, keras.layers.Rescaling) and getattr(layer, "input", None) is spec:
            return (noise - np.float32(layer.offset)) / np.float32(layer.scale)
    return noise


def build_for(model: Any, x: Any) -> None:
    """Create any weights that `model` still lacks, without running it."""

    def symbolic(tensor: Any) -> Any:
        return None if tensor is None else keras.KerasTensor(tensor.shape, tensor.dtype)

    if not all(layer.built for layer in _keras_private.all_layers(model)):
        with blaming("x", x), backends.load().untraced():
            _keras_private.compute_output_spec(model, keras.tree.map_structure(symbolic, x))


@contextlib.contextmanager
def blaming(name: str, data: Any) -> Iterator[None]:
    """Turn the model's failure on `data`, which each backend words its own way, into one line.

    Running out of memory, and a fault of our own, are not the data's, and pass as they are.
    """
    try:
        with _whole_tracebacks():
            yield
    except DataError as error:
        raise ValueError(first_line(error)) from error
    except Exception as error:
        if _is_ours(error) or backends.load().is_out_of_memory(error):
            raise
        shapes = ", ".join(str(tuple(leaf.shape)) for leaf in keras.tree.flatten(data) if leaf is not None)
        raise ValueError(f"`{name}` of shape {shapes} does not fit the model: {first_line(error)}") from error


def _is_ours(error: BaseException) -> bool:
    """Whether `error` arose in this package's hooks, rather than in a layer or a loss that they called."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if isinstance(frame.f_locals.get("self"), keras.Operation | keras.Loss):
            return False
        if frame.f_globals.get("__name__", "").startswith(_HOOKS):
            return True
    return False


@contextlib.contextmanager
def _whole_tracebacks() -> Iterator[None]:
    filtered = keras.config.is_traceback_filtering_enabled()
    keras.config.disable_traceback_filtering()
    try:
        yield
    finally:
        if filtered:
            keras.config.enable_traceback_filtering()


def first_line(error: BaseException) -> str:
    """The cause in one of Keras' errors, without its framing, colours and list of arguments."""
    lines = re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()
    framing = ("Exception encountered when calling", "Could not automatically infer")
    return next(
        (line.strip() for line in lines if line.strip() and not line.startswith(framing)), repr(error)
    )
