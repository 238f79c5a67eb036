"""Max and average pooling."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.convolution import CHANNELS_LAST, spatial, with_channels_last
from tf1_compat.convert.ops.gradients import gradient_of
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Static, Tensor

_TIE = 1e-5  # MaxPool3D's gradient takes an element this close to the maximum for the maximum.


def _is_spatial(ksize: list[int], strides: list[int], data_format: str) -> bool:
    channel = 1 if data_format.startswith("NC") else -1
    return all(sizes[axis] == 1 for sizes in (ksize, strides) for axis in (0, channel))


def _is_maxout(ksize: list[int], strides: list[int], data_format: str) -> bool:
    return data_format == "NHWC" and ksize[:-1] == [1, 1, 1] and ksize[-1] > 1 and strides == ksize


def can_pool(op: str, ksize: list[int], strides: list[int], data_format: str) -> bool:
    window = ksize, strides, data_format
    return _is_spatial(*window) or (op == "MaxPool" and _is_maxout(*window))


def _pooling(pool: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Tensor, *, ksize: list[int], strides: list[int], padding: str, data_format: str) -> Any:
        if not _is_spatial(ksize, strides, data_format):
            raise ValueError(
                "it pools over the batch or the channels. Reshape, and reduce that axis instead."
            )
        window, steps = spatial(ksize, data_format), spatial(strides, data_format)
        return with_channels_last(
            lambda x: pool(x, window, steps, padding.lower(), CHANNELS_LAST), x, data_format
        )

    return apply


def _max_pool_with_ties(
    x: Any, window: Sequence[int], steps: Sequence[int], padding: str, data_format: str
) -> Any:
    """In three dimensions, TF1 gives the whole gradient to each maximum of a window, not to the first."""
    result = maxima = ops.max_pool(ops.stop_gradient(x), window, steps, padding, data_format)
    widths, spans = [], []
    axes = zip(ops.shape(x)[1:-1], ops.shape(maxima)[1:-1], window, steps, strict=True)
    for size, count, width, step in axes:
        reach = (count - 1) * step + 1
        extra = values.larger(reach + width - 1 - size, 0)
        widths.append((extra // 2, extra - extra // 2))
        spans.append([slice(start, start + reach, step) for start in range(width)])
    elements, slopes = (ops.pad(y, [(0, 0), *widths, (0, 0)]) for y in (ops.stop_gradient(x), gradient_of(x)))
    for span in itertools.product(*spans):
        is_maximum = abs(elements[:, *span] - maxima) < _TIE
        result = result + ops.where(is_maximum, slopes[:, *span], 0)
    return result


lowers("AvgPool", "AvgPool3D")(_pooling(ops.average_pool))
lowers("MaxPool3D")(_pooling(_max_pool_with_ties))
_max_pool_in_space = _pooling(ops.max_pool)


@lowers("MaxPool")
def max_pool(x: Tensor, *, ksize: list[int], strides: list[int], padding: str, data_format: str) -> Any:
    """TF1 pools over space, or else over whole groups of channels, as maxout does."""
    if _is_maxout(ksize, strides, data_format):
        *sizes, channels = ops.shape(x)
        return ops.max(ops.reshape(x, (*sizes, channels // ksize[-1], ksize[-1])), -1)
    return _max_pool_in_space(x, ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@lowers("MaxPoolV2")
def max_pool_v2(x: Tensor, window: Static, strides: Static, *, padding: str, data_format: str) -> Any:
    return max_pool(x, ksize=window, strides=strides, padding=padding, data_format=data_format)
