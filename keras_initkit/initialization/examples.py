"""The batches that `initialize` runs a model on."""

import statistics
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit.signal import batches

_MOST = 1024  # examples to calibrate on
_SURVEYED = 1024  # values, examples times channels, in the probe of a typical layer


def checked_batch(x: Any) -> Any:
    """The inputs in `x`, thinned out if there are many, once it is clear that they can set a scale."""
    x, _, _ = batches.first_batch(x)
    arrays = [ops.convert_to_numpy(leaf) for leaf in keras.tree.flatten(x) if leaf is not None]
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind not in "OSU"):
        raise ValueError("`x` holds NaN or infinity. Clean the data, or leave `x` out.")
    if all((array == (array[0] if len(array) > 1 else array.flat[0])).all() for array in arrays):
        raise ValueError("`x` is constant, so it sets no scale. Pass real examples, or leave `x` out.")
    return _rows(x, _MOST) if len(arrays[0]) > _MOST else x


def noise(model: Any) -> Any:
    try:
        return batches.first_batch(batches.noise_for(model, 64))[0]
    except ValueError as error:
        raise ValueError(f"{error} Pass a batch as `x`.") from error


def resized_for_survey(model: Any, x: Any) -> Any:
    """Enough examples to tell one probe from another. Their values don't matter."""
    width = statistics.median_low([weight.shape[-1] for weight in model.weights if weight.ndim] or [1])
    return _rows(x, int(np.clip(_SURVEYED // max(width, 1), 8, 128)))


def _rows(x: Any, count: int) -> Any:
    def take(leaf: Any) -> Any:
        return None if leaf is None else ops.take(leaf, np.arange(count) * len(leaf) // count, axis=0)

    return keras.tree.map_structure(take, x)
