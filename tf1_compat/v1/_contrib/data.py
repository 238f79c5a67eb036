"""The transformations of `contrib.data` that became arguments of a dataset's methods, and lookup tables."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1

__all__ = ["batch_and_drop_remainder", "padded_batch_and_drop_remainder", "sloppy_interleave"]

Transformation = Callable[[Any], Any]


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(
        batch_size, padded_shapes, padding_values, drop_remainder=True
    )


def sloppy_interleave(map_func: Any, cycle_length: Any, block_length: Any = 1) -> Transformation:
    return tf.data.experimental.parallel_interleave(map_func, cycle_length, block_length, sloppy=True)


def eager_iterator(dataset: Any) -> Any:
    return iter(dataset)


def index_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return v1.python.ops.lookup_ops.index_table_from_tensor(mapping, *args, **kwargs)


def index_to_string_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return v1.python.ops.lookup_ops.index_to_string_table_from_tensor(mapping, *args, **kwargs)
