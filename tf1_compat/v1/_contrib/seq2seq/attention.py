"""Attention mechanisms: from a query to weights over a memory of shape `[batch, time, depth]`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.utils import sizes

__all__ = [
    "AttentionMechanism",
    "BahdanauAttention",
    "BahdanauMonotonicAttention",
    "LuongAttention",
    "LuongMonotonicAttention",
    "hardmax",
    "monotonic_attention",
    "safe_cumprod",
]


class AttentionMechanism:
    """A callable from a query and the last state to the alignments and the next state."""


class MemoryAttention(AttentionMechanism):
    """Holds the memory as `values`, zero past each length, and its projection as `keys`."""

    def __init__(
        self,
        query_layer: Any,
        memory: Any,
        probability_fn: Callable[[Any, Any], Any],
        memory_sequence_length: Any = None,
        memory_layer: Any = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Any = None,
        custom_key_value_fn: Callable[[Any, Any], tuple[Any, Any]] | None = None,
        name: str | None = None,
    ) -> None:
        self._query_layer, self._memory_layer, self._name = query_layer, memory_layer, name
        with tf.name_scope(name, "BaseAttentionMechanismInit"):
            values = tf.convert_to_tensor(memory)
            if check_inner_dims_defined and not values.shape[2:].is_fully_defined():
                raise ValueError(f"The depth of `memory` must be known, but its shape is {values.shape}.")
            self.dtype, mask = values.dtype, None
            if memory_sequence_length is not None:
                mask = tf.sequence_mask(memory_sequence_length, tf.shape(values)[1])
                values *= tf.cast(mask, self.dtype)[(..., *[None] * (values.shape.ndims - 2))]
            keys = memory_layer(values) if memory_layer else values
            self._keys, self._values = (
                custom_key_value_fn(keys, values) if custom_key_value_fn else (keys, values)
            )
            self._batch_size, self._alignments_size = sizes(self._keys)[:2]

        def probabilities(score: Any, previous: Any) -> Any:
            if mask is not None:
                outside = tf.cast(-math.inf if score_mask_value is None else score_mask_value, self.dtype)
                score = tf.where_v2(mask, score, outside)
            return probability_fn(score, previous)

        self._probability_fn = probabilities

    # Subclasses in users' code set and read the private names.
    query_layer = property(lambda self: self._query_layer)
    memory_layer = property(lambda self: self._memory_layer)
    keys = property(lambda self: self._keys)
    values = property(lambda self: self._values)
    batch_size = property(lambda self: self._batch_size)
    alignments_size = property(lambda self: self._alignments_size)
    state_size = property(lambda self: self._alignments_size)

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Any:
        return tf.zeros([batch_size, self._alignments_size], dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> Any:
        return self.initial_alignments(batch_size, dtype)


def luong_score(query: Any, keys: Any, scale: Any) -> Any:
    """The dot products, times `scale` if there is one."""
    if not query.shape[-1:].is_compatible_with(keys.shape[-1:]):
        raise ValueError(
            f"The query {query.shape} and the keys {keys.shape} must have one depth: `num_units`."
        )
    score = tf.matmul(query[:, None], keys, transpose_b=True)[:, 0]
    return score if scale is None else scale * score


def bahdanau_score(
    processed_query: Any, keys: Any, attention_v: Any, attention_g: Any = None, attention_b: Any = None
) -> Any:
    """`v . tanh(keys + query)`. With `attention_g`, `v` is weight-normalized and there is a bias."""
    hidden = keys + processed_query[:, None]
    if attention_g is not None and attention_b is not None:
        attention_v = attention_g * attention_v * tf.rsqrt(tf.reduce_sum(tf.square(attention_v)))
        hidden += attention_b
    return tf.reduce_sum(attention_v * tf.tanh(hidden), 2)


class _Scored(MemoryAttention):
    """Projects the memory to `num_units`, and scores it in a variable scope of its own."""

    _scope: str

    def _set_up(self, arguments: dict[str, Any], *, additive: bool) -> None:
        """`arguments` are those of the subclass' constructor."""
        self._num_units, dtype = arguments["num_units"], arguments["dtype"] or tf.float32
        dense = functools.partial(v1.layers.Dense, self._num_units, use_bias=False, dtype=dtype)
        shared = ("memory", "memory_sequence_length", "score_mask_value", "custom_key_value_fn", "name")
        super().__init__(
            dense(name="query_layer") if additive else None,
            probability_fn=self._probabilities(arguments),
            memory_layer=dense(name="memory_layer"),
            **{name: arguments[name] for name in shared if name in arguments},
        )

    def _probabilities(self, arguments: dict[str, Any]) -> Callable[[Any, Any], Any]:
        normalize = arguments["probability_fn"] or tf.nn.softmax
        return lambda score, _: normalize(score)

    def _multiplicative(self, query: Any, scale: bool) -> Any:
        gain = tf.get_variable("attention_g", (), query.dtype, v1.ones_initializer()) if scale else None
        return luong_score(query, self._keys, gain)

    def _additive(self, query: Any, normalize: bool) -> Any:
        query, units = self._query_layer(query), self._num_units
        variables = [tf.get_variable("attention_v", [units], query.dtype)]
        if normalize:
            variables.append(
                tf.get_variable("attention_g", (), query.dtype, v1.constant_initializer(units**-0.5))
            )
            variables.append(tf.get_variable("attention_b", [units], query.dtype, v1.zeros_initializer()))
        return bahdanau_score(query, self._keys, *variables)

    def _score(self, query: Any) -> Any:
        raise NotImplementedError

    def __call__(self, query: Any, state: Any) -> tuple[Any, Any]:
        with tf.variable_scope(None, self._scope, [query]):
            score = self._score(query)
        alignments = self._probability_fn(score, state)
        return alignments, alignments


class LuongAttention(_Scored):
    """Multiplicative attention (Luong et al. 2015). The query must have `num_units` elements."""

    _scope = "luong_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Callable[[Any], Any] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "LuongAttention",
    ) -> None:
        self._scale = scale
        self._set_up(locals(), additive=False)

    def _score(self, query: Any) -> Any:
        return self._multiplicative(query, self._scale)


class BahdanauAttention(_Scored):
    """Additive attention (Bahdanau et al. 2015)."""

    _scope = "bahdanau_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Callable[[Any], Any] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "BahdanauAttention",
    ) -> None:
        self._normalize = normalize
        self._set_up(locals(), additive=True)

    def _score(self, query: Any) -> Any:
        return self._additive(query, self._normalize)


def hardmax(logits: Any, name: str | None = None) -> Any:
    logits = tf.convert_to_tensor(logits)
    return tf.one_hot(tf.argmax(logits, -1), tf.shape(logits)[-1], dtype=logits.dtype, name=name)


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> Any:
    """`tf.cumprod` of values in [0, 1], through logarithms, so that its gradient is finite at 0."""
    x = tf.convert_to_tensor(x)
    return tf.exp(
        tf.cumsum(tf.log(tf.clip_by_value(x, np.finfo(x.dtype.as_numpy_dtype).tiny, 1)), *args, **kwargs)
    )


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> Any:
    """Where a scan that starts at the last position stops, if it stops at each with `p_choose_i`."""
    p, previous = tf.convert_to_tensor(p_choose_i), tf.convert_to_tensor(previous_attention)
    if mode == "recursive":
        passed = tf.concat([tf.ones_like(p[:, :1]), 1 - p[:, :-1]], 1)
        columns = tf.transpose(passed), tf.transpose(previous)
        return p * tf.transpose(
            tf.scan(lambda reach, c: c[0] * reach + c[1], columns, tf.zeros_like(p[:, 0]))
        )
    if mode == "parallel":
        passed = safe_cumprod(1 - p, axis=1, exclusive=True)
        return p * passed * tf.cumsum(previous / tf.clip_by_value(passed, 1e-10, 1), 1)
    if mode == "hard":
        p *= tf.cumsum(previous, 1)
        return p * tf.cumprod(1 - p, 1, exclusive=True)
    raise ValueError(f"Invalid `mode`: {mode!r}. Use one of: hard, parallel, recursive.")


class _Monotonic(_Scored):
    """Attention that only moves forward (Raffel et al. 2017)."""

    _score_bias_init: float

    def _probabilities(self, arguments: dict[str, Any]) -> Callable[[Any, Any], Any]:
        noise, seed, mode = (arguments[name] for name in ("sigmoid_noise", "sigmoid_noise_seed", "mode"))

        def probabilities(score: Any, previous: Any) -> Any:
            if noise > 0:
                score += noise * tf.random_normal(tf.shape(score), dtype=score.dtype, seed=seed)
            chosen = tf.cast(score > 0, score.dtype) if mode == "hard" else tf.sigmoid(score)
            return monotonic_attention(chosen, previous, mode)

        return probabilities

    def _biased(self, score: Any) -> Any:
        return score + tf.get_variable(
            "attention_score_bias", dtype=score.dtype, initializer=self._score_bias_init
        )

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Any:
        return tf.one_hot(tf.zeros([batch_size], tf.int32), self._alignments_size, dtype=dtype)


class BahdanauMonotonicAttention(_Monotonic):
    _scope = "bahdanau_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        self._normalize, self._score_bias_init = normalize, score_bias_init
        self._set_up(locals(), additive=True)

    def _score(self, query: Any) -> Any:
        return self._biased(self._additive(query, self._normalize))


class LuongMonotonicAttention(_Monotonic):
    _scope = "luong_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        self._scale, self._score_bias_init = scale, score_bias_init
        self._set_up(locals(), additive=False)

    def _score(self, query: Any) -> Any:
        return self._biased(self._multiplicative(query, self._scale))
