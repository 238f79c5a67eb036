"""What lets one TF1 initializer serve both `tf.get_variable` and a Keras layer on any backend."""

import inspect
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tf1_compat._tensorflow import tf

register = keras.saving.register_keras_serializable("tf1_compat")


class Initializer(keras.initializers.Initializer):
    """A subclass stores each constructor argument under its own name, and implements `_draw`."""

    dtype: Any

    def __call__(self, shape: Sequence[int], dtype: Any = None, partition_info: Any = None) -> Any:
        return self._deliver(shape, dtype, partition_info=partition_info)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        raise NotImplementedError

    def _deliver(self, shape: Any, dtype: Any, **options: Any) -> Any:
        dtype = tf.as_dtype(self.dtype if dtype is None else dtype).base_dtype
        if not tf.is_tensor(shape):
            shape = tf.TensorShape(shape).as_list()
        if not tf.compat.v1.executing_eagerly_outside_functions():
            return self._draw(shape, dtype, **options)
        with tf.init_scope(), tf.device("CPU"):  # A GPU's kernels round differently.
            values = self._draw(shape, dtype, **options)
        return values if keras.backend.backend() == "tensorflow" else np.asarray(values)

    def get_config(self) -> dict[str, Any]:
        config = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        config["dtype"] = self.dtype.name
        return {
            name: np.asarray(value).tolist() if hasattr(value, "__array__") else value
            for name, value in config.items()
        }


def full_shape(shape: Any, partition_info: Any) -> list[int]:
    """The shape of the whole variable, of which `shape` may be one shard."""
    return [int(size) for size in (shape if partition_info is None else partition_info.full_shape)]
