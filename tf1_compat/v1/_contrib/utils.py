"""`contrib.layers.utils`: named outputs, shapes and conditions, for the layers and for users' own."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.variables import model_variable

__all__ = [
    "append_tensor_alias",
    "channel_dimension",
    "collect_named_outputs",
    "constant_value",
    "convert_collection_to_dict",
    "first_dimension",
    "gather_tensors_aliases",
    "get_tensor_aliases",
    "get_variable_collections",
    "last_dimension",
    "n_positive_integers",
    "smart_cond",
    "static_cond",
    "two_element_tuple",
]


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    tensor.aliases = [*getattr(tensor, "aliases", []), alias.removesuffix("/")]
    return tensor


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    """Add `outputs` to the collections, under a name by which `convert_collection_to_dict` lists it."""
    if collections:
        tf.add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def get_tensor_aliases(tensor: Any) -> list[str]:
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Sequence[Any]) -> list[str]:
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    tensors = tf.get_collection(collection)
    if clear_collection:
        tf.get_default_graph().clear_collection(collection)
    return collections.OrderedDict((alias, t) for t in tensors for alias in get_tensor_aliases(t))


def constant_value(value_or_tensor_or_var: Any, dtype: Any = None) -> Any:
    """The value of a Python number or a constant tensor, or None if it is known only at run time."""
    value = value_or_tensor_or_var
    if dtype and tf.is_tensor(value) and value.dtype != dtype:
        raise ValueError(f"The tensor has the dtype {value.dtype.name}, where `dtype` asks for {dtype!r}.")
    if isinstance(value, tf.Variable):
        return None
    return tf.get_static_value(value) if tf.is_tensor(value) else value


def static_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any]) -> Any:
    return fn1() if pred else fn2()


def smart_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None) -> Any:
    """`tf.cond`, which builds one branch only where `pred` is a constant."""
    value = constant_value(pred)
    return tf.cond(pred, fn1, fn2, name=name) if value is None else static_cond(value, fn1, fn2)


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    if isinstance(variables_collections, dict):
        return variables_collections.get(name)
    return variables_collections


def _dimension(shape: Any, axis: int, min_rank: int) -> int:
    if shape.ndims is None or shape.ndims < min_rank:
        raise ValueError(f"The input needs at least {min_rank} axes, but its shape is {shape}.")
    if shape.as_list()[axis] is None:
        raise ValueError(f"Axis {axis} of the input must have a known size, but its shape is {shape}.")
    return shape.as_list()[axis]


def first_dimension(shape: Any, min_rank: int = 1) -> int:
    return _dimension(shape, 0, min_rank)


def last_dimension(shape: Any, min_rank: int = 1) -> int:
    return _dimension(shape, -1, min_rank)


def channel_dimension(shape: Any, data_format: str | None, min_rank: int = 1) -> int:
    return _dimension(shape, channel_axis(data_format), min_rank)


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """`value`, which is one integer or `n` of them, as `n` integers."""
    try:
        values = tuple(int(item) for item in value)
    except TypeError:
        values = (int(value),) * n
    if len(values) != n or min(values) < 1:
        raise ValueError(f"Expected a positive integer or {n} of them, but got {value!r}.")
    return values


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    return n_positive_integers(2, int_or_tuple)


def channel_axis(data_format: str | None) -> int:
    if data_format not in (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"Invalid `data_format`: {data_format!r}. Use one such as 'NHWC' or 'NCHW'.")
    return 1 if data_format and data_format.startswith("NC") else -1


def layer_variable(name: str, variables_collections: Any, *, role: str | None = None, **options: Any) -> Any:
    """A model variable that joins the collections which `variables_collections` gives for its role."""
    collections = get_variable_collections(variables_collections, role or name)
    return model_variable(name, collections=collections, **options)


def finish(outputs: Any, activation_fn: Any, outputs_collections: Any, scope: Any) -> Any:
    """The last steps of every layer that has a variable scope."""
    if activation_fn is not None:
        outputs = activation_fn(outputs)
    return collect_named_outputs(outputs_collections, scope.name, outputs)


def sizes(tensor: Any) -> list[Any]:
    """The size of each axis: an integer where it is known, and a tensor where it is not."""
    return [tf.shape(tensor)[i] if size is None else size for i, size in enumerate(tensor.shape.as_list())]


def network(build: Any) -> Any:
    """Mark a function of `slim.nets` with the size of image that its checkpoint was trained on."""
    build.default_image_size = 224
    return build
