"""Activations, normalization, cross-entropies and fused cells."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat.convert.ops import bounds
from tf1_compat.convert.ops.division import exact_divide
from tf1_compat.convert.ops.gradients import gradient_of, straight_through
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Tensor, dtype_of

_SELU_SCALE = 1.0507009873554805


def selu(x: Any) -> Any:
    """At 0, TensorFlow has the slope from above, and the other backends that from below."""
    y = keras.activations.selu(x)
    if keras.backend.backend() == "tensorflow":
        return y
    return ops.where(ops.equal(x, 0), _SELU_SCALE * x, y)


# A scope's layer shows the one that it ends in as its `activation`, as Keras' own layers do.
ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "Elu": keras.activations.elu,
    "Gelu": keras.activations.gelu,
    "GeluTanh": functools.partial(keras.activations.gelu, approximate=True),
    "LogSoftmax": keras.activations.log_softmax,
    "Relu": keras.activations.relu,
    "Relu6": keras.activations.relu6,
    "Selu": selu,
    "Sigmoid": keras.activations.sigmoid,
    "Softmax": keras.activations.softmax,
    "Softplus": keras.activations.softplus,
    "Softsign": keras.activations.softsign,
    "Tanh": keras.activations.tanh,
}


def _activation(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def apply(x: Tensor) -> Any:
        return function(x)

    return apply


for op_type, function in ACTIVATIONS.items():
    if op_type in ("Sigmoid", "Tanh") and keras.backend.backend() == "torch":
        function = operator.methodcaller(op_type.lower())  # no checks: a cell runs it at every step
    lowers(op_type)(_activation(function))


@lowers("Relu6")
def relu6(x: Tensor) -> Any:
    return ops.cast(ops.relu6(x), dtype_of(x))  # JAX makes floats of integers.


@lowers("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Any:
    if keras.backend.backend() == "jax":
        return ops.where(x > 0, x, alpha * x)  # JAX's own has a slope of 1 at 0.
    return ops.leaky_relu(x, alpha)


@lowers("BiasAdd", "BiasAddV1")
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Any:
    if data_format.startswith("NC"):
        bias = ops.reshape(bias, (-1, *[1] * (len(x.shape) - 2)))
    # On TensorFlow, ops.add picks BiasAdd, which fuses with the product before it.
    return ops.add(x, bias) if keras.backend.backend() == "tensorflow" else x + bias


@lowers("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> Any:
    """Also gives the statistics for the moving averages, whose variance is Bessel-corrected.

    No gradient flows back through those, or into the statistics that it is given.
    """
    axis = 1 if data_format.startswith("NC") else -1
    dtype, x = dtype_of(x), ops.cast(x, dtype_of(scale))
    statistics = mean, variance = ops.stop_gradient(mean), ops.stop_gradient(variance)
    if is_training:
        axes = [other for other in range(len(x.shape)) if other != axis % len(x.shape)]
        mean, variance = ops.moments(x, axes)
        sizes = ops.shape(x)
        count = ops.cast(math.prod(sizes[other] for other in axes), dtype_of(x))
        fresh, rate = [mean, variance * (count / ops.maximum(count - 1, 1))], exponential_avg_factor
        if rate != 1:
            fresh = [old * (1 - rate) + new * rate for old, new in zip(statistics, fresh, strict=True)]
        statistics = ops.stop_gradient(fresh[0]), ops.stop_gradient(fresh[1])
    y = ops.batch_normalization(x, mean, variance, axis, offset, scale, epsilon)
    return [ops.cast(y, dtype), *statistics]


@lowers("LayerNorm")
def layer_norm(x: Tensor, scale: Tensor, offset: Tensor, *, epsilon: float) -> Any:
    return ops.layer_normalization(x, scale, offset, epsilon=epsilon)


@lowers("Attention")
def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor = None, *, scale: float) -> Any:
    """The last two axes are positions and features. torch has a fused kernel, and XLA makes its own."""
    if keras.backend.backend() == "torch" and query.ndim == 4 and key.shape == value.shape:
        scores = (*query.shape[:3], key.shape[2])
        fits = bias is None or np.broadcast_shapes(bias.shape, scores) == scores
        if fits and query.shape[:2] == key.shape[:2] and not _hides_a_row(bias):
            bias = None if bias is None else ops.broadcast_to(bias, scores)
            heads = (ops.swapaxes(x, 1, 2) for x in (query, key, value))
            return ops.swapaxes(ops.dot_product_attention(*heads, bias, scale=scale), 1, 2)
    logits = (query * scale) @ ops.swapaxes(key, -1, -2)
    return ops.softmax(logits if bias is None else logits + bias) @ value


def _hides_a_row(bias: Any) -> bool:
    """torch's fused kernel gives wrong gradients for a row whose every score is pushed far down."""
    return bias is not None and not bias.is_meta and bool(bias.amax(-1).min() < -100)


@lowers("LRN")
def local_response_norm(x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Any:
    squares = ops.pad(ops.square(x), [(0, 0)] * 3 + [(depth_radius, depth_radius)])
    width = 2 * depth_radius
    nearby = sum(squares[..., start : start - width or None] for start in range(width + 1))
    return x * (bias + alpha * nearby) ** -beta


@lowers("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(
    x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool, by_reciprocal: bool = False
) -> Any:
    """The range is nudged so that 0 is a level. Gradients go to `x` inside it, and to the bounds outside."""
    first, last = int(narrow_range), 2**num_bits - 1
    step = exact_divide(high - low, last - first)
    step = ops.where(step > 0, step, 1)
    zero = ops.floor(ops.clip(first - exact_divide(low, step), first, last) + 0.5)
    bottom, top = (first - zero) * step, (last - zero) * step
    shifted = ops.clip(x, bottom, top) - bottom
    # A value halfway between two levels goes by the last bit, and the op with a fixed range multiplies.
    position = shifted * (1 / step) if by_reciprocal else exact_divide(shifted, step)
    levels = ops.floor(position + 0.5) * step + bottom
    is_set = high > low
    slopes = ops.where(is_set & (x < bottom), low, ops.where(is_set & (x > top), high, x))
    return straight_through(ops.where(is_set, levels, 0), slopes)


@lowers("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Tensor, labels: Tensor) -> Any:
    """TF1's gradient is `softmax(logits) - labels`, even for labels that don't sum to 1."""
    shifted = logits - ops.stop_gradient(ops.max(logits, -1, keepdims=True))
    log_total = ops.log(ops.sum(ops.exp(shifted), -1, keepdims=True))
    return ops.sum(labels * (ops.stop_gradient(log_total) - shifted), -1) + gradient_of(log_total[:, 0])


@lowers("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(logits: Tensor, labels: Tensor) -> Any:
    return -bounds.take(ops.log_softmax(logits), labels, 1, batch_dims=1, fill=math.nan)


@lowers("LSTMBlockCell")
def lstm_block_cell(
    x: Tensor,
    cell: Tensor,
    hidden: Tensor,
    kernel: Tensor,
    input_peephole: Tensor,
    forget_peephole: Tensor,
    output_peephole: Tensor,
    bias: Tensor,
    *,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> Any:
    i, candidate, f, o = ops.split(ops.concatenate([x, hidden], 1) @ kernel + bias, 4, 1)
    if use_peephole:
        i, f = i + cell * input_peephole, f + cell * forget_peephole
    i, candidate, f = ops.sigmoid(i), ops.tanh(candidate), ops.sigmoid(f + forget_bias)
    cell = candidate * i + cell * f
    if cell_clip > 0:
        cell = straight_through(ops.clip(cell, -cell_clip, cell_clip), cell)  # TF1's gradient ignores it.
    o, squashed = ops.sigmoid(o + cell * output_peephole if use_peephole else o), ops.tanh(cell)
    return [i, cell, f, o, candidate, squashed, squashed * o]
