"""Convolution and pooling. All run with channels last, the one layout that every device has."""

from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Sizes, Static, Tensor

_LAST = "channels_last"


def with_channels_last(function: Callable[[Any], Any], x: Any, data_format: str) -> Any:
    if data_format.startswith("NC"):
        return ops.moveaxis(function(ops.moveaxis(x, 1, -1)), -1, 1)
    return function(x)


def _spatial(per_axis: Sequence[Any], data_format: str) -> tuple[Any, ...]:
    return tuple(per_axis[2:] if data_format.startswith("NC") else per_axis[1:-1])


def _pairs(flat: Sequence[int]) -> list[tuple[int, int]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _convolution(convolve: Callable[..., Any]) -> Callable[..., Any]:
    def apply(
        x: Tensor,
        kernel: Tensor,
        *,
        strides: list[int],
        padding: str,
        data_format: str,
        dilations: list[int],
        explicit_paddings: Sequence[int] = (),
    ) -> Any:
        if padding == "EXPLICIT":
            x, padding = ops.pad(x, _pairs(explicit_paddings)), "VALID"
        steps, rates = _spatial(strides, data_format), _spatial(dilations, data_format)
        return with_channels_last(
            lambda x: convolve(x, kernel, steps, padding.lower(), _LAST, rates), x, data_format
        )

    return apply


lowers("Conv2D", "Conv3D")(_convolution(ops.conv))
lowers("DepthwiseConv2dNative")(_convolution(ops.depthwise_conv))


@lowers("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def conv_transpose(
    sizes: Sizes,
    kernel: Tensor,
    x: Tensor,
    *,
    strides: list[int],
    padding: str,
    data_format: str,
    dilations: list[int],
    explicit_paddings: Sequence[int] = (),
) -> Any:
    targets = tuple(sizes) if len(sizes) == 2 else _spatial(sizes, data_format)
    steps, rates = _spatial(strides, data_format), _spatial(dilations, data_format)

    def convolve(x: Any) -> Any:
        sources = ops.shape(x)[1:-1]
        known = all(isinstance(size, int) for size in (*sources, *targets))
        if (
            known
            and padding == "SAME"
            and targets == tuple(n * s for n, s in zip(sources, steps, strict=True))
        ):
            return ops.conv_transpose(x, kernel, steps, "same", None, _LAST, rates)
        # Any other size is a window on the whole result, which zeros may have to extend.
        whole = ops.conv_transpose(x, kernel, steps, "valid", None, _LAST, rates)
        whole = ops.pad(whole, [(0, 0), *[(0, step) for step in steps], (0, 0)])
        starts = [0] * len(steps)
        if padding == "EXPLICIT":
            starts = [before for before, _ in _spatial(_pairs(explicit_paddings), data_format)]
        elif padding == "SAME":
            axes = zip(sources, steps, kernel.shape[:-2], rates, targets, strict=True)
            starts = [values.larger((n - 1) * s + (k - 1) * r + 1 - m, 0) // 2 for n, s, k, r, m in axes]
        return ops.slice(whole, [0, *starts, 0], [ops.shape(x)[0], *targets, kernel.shape[-2]])

    return with_channels_last(convolve, x, data_format)


def _pooling(pool: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Tensor, *, ksize: list[int], strides: list[int], padding: str, data_format: str) -> Any:
        window, steps = _spatial(ksize, data_format), _spatial(strides, data_format)
        return with_channels_last(lambda x: pool(x, window, steps, padding.lower(), _LAST), x, data_format)

    return apply


max_pool = lowers("MaxPool", "MaxPool3D")(_pooling(ops.max_pool))
lowers("AvgPool", "AvgPool3D")(_pooling(ops.average_pool))


@lowers("MaxPoolV2")
def max_pool_v2(x: Tensor, window: Static, strides: Static, *, padding: str, data_format: str) -> Any:
    return max_pool(x, ksize=window, strides=strides, padding=padding, data_format=data_format)
