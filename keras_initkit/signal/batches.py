"""One batch of tensors from anything that `fit` accepts."""

import contextlib
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal.walk import walk


def first_batch(x: Any, y: Any = None, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """Arrays whole, or the first batch of a dataset, as `(x, y, sample_weight)`."""
    sizes = [leaf.shape[:1] for leaf in keras.tree.flatten(x) if hasattr(leaf, "shape")]
    if any(tuple(size) in ((), (0,)) for size in sizes):
        raise ValueError("`x` holds no examples. Pass a batch, with the examples along its first axis.")
    try:  # With one step to an epoch, Keras takes arrays as one batch.
        adapter = _keras_private.get_data_adapter(x, y, sample_weight, steps_per_epoch=1)
    except ValueError as error:
        raise ValueError(textwrap.shorten(str(error), 200)) from error
    batch = next(iter(adapter.get_numpy_iterator()), None)
    if batch is None:
        raise ValueError("`x` yields no batch. Pass a dataset that is not empty or used up.")

    def convert(array: Any) -> Any:
        return None if array is None else keras.ops.convert_to_tensor(array)

    return keras.tree.map_structure(convert, keras.utils.unpack_x_y_sample_weight(batch))


def build_for(model: Any, x: Any) -> None:
    """Create any weights that `model` still lacks, without running it."""

    def symbolic(tensor: Any) -> Any:
        return None if tensor is None else keras.KerasTensor(tensor.shape, tensor.dtype)

    if not all(getattr(site.operation, "built", True) for site in walk(model).values()):
        with blaming("x", x):
            _keras_private.compute_output_spec(model, keras.tree.map_structure(symbolic, x))


@contextlib.contextmanager
def blaming(name: str, data: Any) -> Iterator[None]:
    """Turn the model's failure on `data`, which each backend words its own way, into one line."""
    try:
        yield
    except Exception as error:
        shapes = ", ".join(str(tuple(leaf.shape)) for leaf in keras.tree.flatten(data) if leaf is not None)
        raise ValueError(f"`{name}` of shape {shapes} does not fit the model: {first_line(error)}") from error


def first_line(error: BaseException) -> str:
    """The cause in one of Keras' errors, without its framing, colours and list of arguments."""
    lines = re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()
    framing = ("Exception encountered when calling", "Could not automatically infer")
    return next(
        (line.strip() for line in lines if line.strip() and not line.startswith(framing)), repr(error)
    )
