"""Random ops. They keep TF1's distributions, and draw from the model's seed generator."""

from collections.abc import Iterable
from typing import Any

import keras
from keras import ops

from tf1_compat.convert.ops.table import LOWERINGS, lowers
from tf1_compat.convert.ops.values import Sizes, Tensor, dtype_of, native
from tf1_compat.convert.program import Node, walk


@lowers("RandomUniform")
def uniform(sizes: Sizes, *, dtype: str, run: Any) -> Any:
    return keras.random.uniform(tuple(sizes), dtype=native(dtype), seed=run.seed)


@lowers("RandomStandardNormal")
def normal(sizes: Sizes, *, dtype: str, run: Any) -> Any:
    return keras.random.normal(tuple(sizes), dtype=native(dtype), seed=run.seed)


@lowers("TruncatedNormal")
def truncated_normal(sizes: Sizes, *, dtype: str, run: Any) -> Any:
    return keras.random.truncated_normal(tuple(sizes), dtype=native(dtype), seed=run.seed)


@lowers("RandomUniformInt")
def uniform_int(sizes: Sizes, low: Tensor, high: Tensor, *, run: Any) -> Any:
    draws = keras.random.randint(tuple(sizes), 0, 2**31 - 1, seed=run.seed)
    return low + ops.cast(draws, dtype_of(low)) % (high - low)


@lowers("RandomShuffle")
def shuffle(x: Tensor, *, run: Any) -> Any:
    return keras.random.shuffle(x, seed=run.seed)


@lowers("Multinomial")
def multinomial(logits: Tensor, count: Sizes, *, output_dtype: str, run: Any) -> Any:
    return keras.random.categorical(logits, count, native(output_dtype), run.seed)


@lowers("Dropout")
def dropout(x: Tensor, *, rate: float, run: Any) -> Any:
    return keras.random.dropout(x, rate, seed=run.seed)


def draws(nodes: Iterable[Node]) -> bool:
    """Whether any of `nodes`, or of those in their blocks, is random."""
    return any(
        node.op in LOWERINGS and LOWERINGS[node.op].function.__module__ == __name__ for node in walk(nodes)
    )
