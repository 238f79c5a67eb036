"""Gives the original and its conversion the same random draws.

A session can't fetch what is drawn inside a branch, a loop or a function. So on both sides, each
random op is replaced by one that reads its draws from a fixed table.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
from keras import ops

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import GraphDef
from tf1_compat.convert.ops import LOWERINGS
from tf1_compat.convert.ops.values import native

_PERIOD = 1009  # a prime, so that rows of any usual width get different draws
# The offset keeps each draw clear of the usual rates, where rounding would decide whether a unit is dropped.
_UNIFORM = (np.random.default_rng(0).permutation(_PERIOD) + 0.382) / _PERIOD
_NORMAL = np.array([NormalDist().inv_cdf(x) for x in _UNIFORM])
_TABLES = {"RandomUniform": _UNIFORM, "RandomStandardNormal": _NORMAL, "TruncatedNormal": _NORMAL.clip(-2, 2)}


def _in_tensorflow(op: str, dtype: Any, *inputs: Any) -> Any:
    def draw(table: Any, sizes: Any) -> Any:
        return tf.reshape(tf.gather(table, tf.range(tf.reduce_prod(sizes)) % _PERIOD), sizes)

    if op == "RandomShuffle":
        return inputs[0][::-1]
    if op == "Multinomial":
        return tf.tile(tf.argmax(inputs[0], 1, dtype)[:, None], [1, inputs[1]])
    if op == "RandomUniformInt":
        sizes, low, high = inputs
        return low + tf.cast(draw(_UNIFORM * _PERIOD, sizes), dtype) % (high - low)
    return tf.cast(draw(_TABLES[op], inputs[0]), dtype)


def _draw(table: Any, sizes: Any, dtype: str) -> Any:
    shape = tuple(int(size) for size in sizes)
    return ops.convert_to_tensor(np.resize(table.astype(dtype), math.prod(shape)).reshape(shape))


def _from_table(table: Any) -> Callable[..., Any]:
    def draw(sizes: Any, *, dtype: str, run: Any) -> Any:
        return _draw(table, sizes, native(dtype))

    return draw


def _dropout(x: Any, *, rate: float, run: Any) -> Any:
    return x * ops.cast(_draw((rate <= _UNIFORM) / (1 - rate), x.shape, "float32"), x.dtype)


def _uniform_int(sizes: Any, low: Any, high: Any, *, run: Any) -> Any:
    return low + ops.cast(_draw(_UNIFORM * _PERIOD, sizes, "int32"), low.dtype) % (high - low)


def _multinomial(logits: Any, count: Any, *, output_dtype: str, run: Any) -> Any:
    return ops.tile(ops.cast(ops.argmax(logits, 1), native(output_dtype))[:, None], (1, int(count)))


_IN_KERAS: dict[str, Callable[..., Any]] = {
    **{op: _from_table(table) for op, table in _TABLES.items()},
    "Dropout": _dropout,
    "Multinomial": _multinomial,
    "RandomShuffle": lambda x, *, run: ops.flip(x, 0),
    "RandomUniformInt": _uniform_int,
}


@contextlib.contextmanager
def fixed_in_new_models() -> Iterator[None]:
    """A model looks its ops up when it is made, so only those that are made meanwhile are affected."""
    usual = {op: LOWERINGS[op] for op in _IN_KERAS}
    LOWERINGS.update({op: replace(usual[op], function=function) for op, function in _IN_KERAS.items()})
    try:
        yield
    finally:
        LOWERINGS.update(usual)


def fix_in_graph(graph: GraphDef) -> None:
    """Turn each random op of `graph` into a call of a function."""
    made: dict[tuple[Any, ...], str] = {}
    for node in (node for node in graph.primitives() if node.op in _IN_KERAS):
        signature = graph.op_def(node.op)
        *types, result = (
            x.type or node.attr[x.type_attr].type for x in (*signature.input_arg, *signature.output_arg)
        )
        if (key := (node.op, result, *types)) not in made:
            function = tf.function(
                functools.partial(_in_tensorflow, node.op, tf.as_dtype(result)), autograph=False
            )
            definition = function.get_concrete_function(*(tf.TensorSpec(None, x) for x in types)).function_def
            graph.proto.library.function.append(definition)
            made[key] = definition.signature.name
        for name in [name for name in node.attr if not name.startswith("_")]:
            del node.attr[name]
        node.op, node.attr["f"].func.name = "PartitionedCall", made[key]
        node.attr["Tin"].list.type[:], node.attr["Tout"].list.type[:] = types, [result]
        node.attr["_gradient_op_type"].s = b"StopGradient"
