"""Random ops. They keep TF1's distributions, and draw from the model's seed generator."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import keras
from keras import ops

from tf1_compat.convert.ops.table import LOWERINGS, lowers
from tf1_compat.convert.ops.values import Raw, Sizes, Tensor, dtype_of, is_concrete, native
from tf1_compat.convert.program import Node, walk

SEEDS = ("seed", "seed2")  # the attributes in which TF1 keeps an op's seed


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
    """The order follows from the seed and the length alone, so examples and their labels can stay in step."""
    return ops.take(x, keras.random.shuffle(ops.arange(ops.shape(x)[0]), seed=run.seed), 0)


@lowers("Multinomial")
def multinomial(logits: Tensor, count: Sizes, *, output_dtype: str, run: Any) -> Any:
    return keras.random.categorical(logits, count, native(output_dtype), run.seed)


# passes/seeds.py reads these attributes, and removes them.
for op_type, lowering in list(LOWERINGS.items()):
    if lowering.function.__module__ == __name__:
        LOWERINGS[op_type] = replace(lowering, attributes=lowering.attributes | set(SEEDS))


@lowers("Seed")
def new_seed(*, run: Any) -> Any:
    return run.seeds(1)[0]


@lowers("Seeded")
def seeded(seed: Tensor, *captured: Raw, body: Callable[..., list[Any]], run: Any) -> Any:
    if keras.backend.backend() == "torch" and is_concrete(seed):
        return body(replace(run, seed=int(seed[0])), *captured)
    return body(run.seeded(seed), *captured)


@lowers("Dropout")
def dropout(x: Tensor, *, rate: float, run: Any) -> Any:
    return keras.random.dropout(x, rate, seed=run.seed)


def draws(nodes: Iterable[Node]) -> bool:
    """Whether any of `nodes`, or of those in their blocks, is random."""
    return any(
        node.op in LOWERINGS and LOWERINGS[node.op].function.__module__ == __name__ for node in walk(nodes)
    )
