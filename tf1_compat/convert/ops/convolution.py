"""Convolutions. All run with channels last, the one layout that every device has."""

from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Sizes, Tensor

CHANNELS_LAST = "channels_last"


def with_channels_last(function: Callable[[Any], Any], x: Any, data_format: str) -> Any:
    if data_format.startswith("NC"):
        return ops.moveaxis(function(ops.moveaxis(x, 1, -1)), -1, 1)
    return function(x)


def spatial(per_axis: Sequence[Any], data_format: str) -> tuple[Any, ...]:
    return tuple(per_axis[2:] if data_format.startswith("NC") else per_axis[1:-1])


def _pairs(flat: Sequence[int]) -> list[tuple[int, int]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _convolution(convolve: Callable[..., Any], *, dilates: bool = True) -> Callable[..., Any]:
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
        steps, rates = spatial(strides, data_format), spatial(dilations, data_format) if dilates else 1
        return with_channels_last(
            lambda x: convolve(x, kernel, steps, padding.lower(), CHANNELS_LAST, rates), x, data_format
        )

    return apply


lowers("Conv2D", "Conv3D")(_convolution(ops.conv))
# 1.15 takes this op's dilations and ignores them. tf.nn.depthwise_conv2d dilates with SpaceToBatchND.
lowers("DepthwiseConv2dNative")(_convolution(ops.depthwise_conv, dilates=False))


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
    targets = tuple(sizes) if len(sizes) == 2 else spatial(sizes, data_format)
    steps, rates = spatial(strides, data_format), spatial(dilations, data_format)

    def convolve(x: Any) -> Any:
        sources = ops.shape(x)[1:-1]
        known = all(isinstance(size, int) for size in (*sources, *targets))
        if (
            known
            and padding == "SAME"
            and targets == tuple(n * s for n, s in zip(sources, steps, strict=True))
        ):
            return ops.conv_transpose(x, kernel, steps, "same", None, CHANNELS_LAST, rates)
        # Any other size is a window on the whole result, which zeros may have to extend.
        whole = ops.conv_transpose(x, kernel, steps, "valid", None, CHANNELS_LAST, rates)
        whole = ops.pad(whole, [(0, 0), *[(0, step) for step in steps], (0, 0)])
        starts = [0] * len(steps)
        if padding == "EXPLICIT":
            starts = [before for before, _ in spatial(_pairs(explicit_paddings), data_format)]
        elif padding == "SAME":
            axes = zip(sources, steps, kernel.shape[:-2], rates, targets, strict=True)
            starts = [values.larger((n - 1) * s + (k - 1) * r + 1 - m, 0) // 2 for n, s, k, r, m in axes]
        return ops.slice(whole, [0, *starts, 0], [ops.shape(x)[0], *targets, kernel.shape[-2]])

    return with_channels_last(convolve, x, data_format)
