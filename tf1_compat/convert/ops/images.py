"""Resizing, and moving pixels between space, channels and the batch."""

import math
from typing import Any

from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.convolution import with_channels_last
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Sizes, Static, Tensor


def _scale(source: Any, target: Any, align_corners: bool) -> Any:
    old, new = ops.cast(source, "float32"), ops.cast(target, "float32")
    return ops.where((new > 1) & align_corners, (old - 1) / ops.maximum(new - 1, 1), old / new)


def _centres(source: Any, target: Any, align_corners: bool, half_pixel: bool) -> Any:
    """Where each new pixel lies in the old ones, in TensorFlow's own float32 arithmetic."""
    return (ops.cast(ops.arange(target), "float32") + 0.5 * half_pixel) * _scale(
        source, target, align_corners
    )


def _pixels(x: Any, positions: Any, axis: int) -> Any:
    return ops.take(x, ops.clip(ops.cast(positions, "int32"), 0, ops.shape(x)[axis] - 1), axis)


@lowers("ResizeNearestNeighbor")
def resize_nearest(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    for axis, size in enumerate(sizes, 1):
        source = ops.shape(x)[axis]
        if isinstance(size, int) and isinstance(source, int) and not (align_corners or size % source):
            x = ops.repeat(x, size // source, axis)
        else:
            centres = _centres(source, size, align_corners, half_pixel_centers)
            x = _pixels(x, ops.floor(centres + 0.5 * align_corners), axis)
    return x


@lowers("ResizeBilinear")
def resize_bilinear(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    x = ops.cast(x, "float32")
    for axis, size in enumerate(sizes, 1):
        centres = _centres(ops.shape(x)[axis], size, align_corners, half_pixel_centers)
        centres -= 0.5 * half_pixel_centers
        below = ops.floor(centres)
        low, high = _pixels(x, below, axis), _pixels(x, below + 1, axis)
        x = low + (high - low) * ops.reshape(centres - below, (-1, *[1] * (3 - axis)))
    return x


@lowers("ResizeBicubic")
def resize_bicubic(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    """Keys' kernel, at the nearest of the 1,024 offsets in TensorFlow's table."""
    x, a = ops.cast(x, "float32"), -0.5 if half_pixel_centers else -0.75
    for axis, size in enumerate(sizes, 1):
        source = ops.shape(x)[axis]
        centres = _centres(source, size, align_corners, half_pixel_centers) - 0.5 * half_pixel_centers
        below, taps = ops.floor(centres)[:, None], ops.arange(-1, 3, dtype="float32")
        d = abs(ops.round((centres[:, None] - below) * 1024) / 1024 - taps)
        weights = ops.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
        if half_pixel_centers:  # Pixels beyond the edge don't count.
            weights *= ops.cast((below + taps >= 0) & (below + taps < ops.cast(source, "float32")), "float32")
            weights /= ops.sum(weights, 1, keepdims=True)
        x = _weighted(x, below + taps, weights, axis)
    return x


@lowers("ResizeArea")
def resize_area(x: Tensor, sizes: Sizes, *, align_corners: bool) -> Any:
    x = ops.cast(x, "float32")
    for axis, size in enumerate(sizes, 1):
        source = ops.shape(x)[axis]
        scale, starts = (
            _scale(source, size, align_corners),
            _centres(source, size, align_corners, False)[:, None],
        )
        pixels = ops.floor(starts) + ops.cast(ops.arange(source // values.larger(size - 1, 1) + 2), "float32")
        overlaps = ops.minimum(pixels + 1, starts + scale) - ops.maximum(pixels, starts)
        x = _weighted(x, pixels, ops.maximum(overlaps, 0) / scale, axis)
    return x


def _weighted(x: Any, positions: Any, weights: Any, axis: int) -> Any:
    """Each row of `positions` and `weights` makes one new pixel."""
    return ops.sum(_pixels(x, positions, axis) * weights[:, :, *[None] * (3 - axis)], axis + 1)


@lowers("DepthToSpace")
def depth_to_space(x: Tensor, *, block_size: int, data_format: str) -> Any:
    def spread(x: Any) -> Any:
        batch, height, width, channels = ops.shape(x)
        depth = channels // block_size**2
        x = ops.swapaxes(ops.reshape(x, (batch, height, width, block_size, block_size * depth)), 2, 3)
        return ops.reshape(x, (batch, height * block_size, width * block_size, depth))

    return with_channels_last(spread, x, data_format)


@lowers("SpaceToDepth")
def space_to_depth(x: Tensor, *, block_size: int, data_format: str) -> Any:
    def gather(x: Any) -> Any:
        batch, height, width, channels = ops.shape(x)
        rows, columns = height // block_size, width // block_size
        x = ops.swapaxes(ops.reshape(x, (batch, rows, block_size, columns, block_size * channels)), 2, 3)
        return ops.reshape(x, (batch, rows, columns, block_size**2 * channels))

    return with_channels_last(gather, x, data_format)


def _blocks_first(count: int, rank: int) -> list[int]:
    """Takes (batch, outer, block, outer, block, ..., rest) to (blocks..., batch, outers..., rest)."""
    end = 2 * count + 1
    return [*range(2, end, 2), 0, *range(1, end, 2), *range(end, rank + count)]


@lowers("SpaceToBatchND")
def space_to_batch(x: Tensor, blocks: Static, widths: Sizes) -> Any:
    count, rank = len(blocks), len(x.shape)
    x = ops.pad(x, [(0, 0), *widths, *[(0, 0)] * (rank - count - 1)])
    batch, *sizes = ops.shape(x)
    outer, rest = [size // block for size, block in zip(sizes, blocks, strict=False)], sizes[count:]
    x = ops.reshape(x, (batch, *[size for pair in zip(outer, blocks, strict=True) for size in pair], *rest))
    return ops.reshape(ops.transpose(x, _blocks_first(count, rank)), (-1, *outer, *rest))


@lowers("BatchToSpaceND")
def batch_to_space(x: Tensor, blocks: Static, crops: Sizes) -> Any:
    batch, *sizes = ops.shape(x)
    batch //= math.prod(blocks)
    order = _blocks_first(len(blocks), len(x.shape))
    x = ops.transpose(ops.reshape(x, (*blocks, batch, *sizes)), [order.index(i) for i in range(len(order))])
    whole = [size * block for size, block in zip(sizes, blocks, strict=False)]
    x = ops.reshape(x, (batch, *whole, *sizes[len(blocks) :]))
    return x[:, *(slice(before, size - after) for size, (before, after) in zip(whole, crops, strict=True))]


@lowers("ExtractImagePatches")
def extract_image_patches(
    x: Tensor, *, ksizes: list[int], strides: list[int], rates: list[int], padding: str
) -> Any:
    widths, windows = [], []
    for size, window, step, rate in list(zip(ops.shape(x), ksizes, strides, rates, strict=True))[1:3]:
        reach = (window - 1) * rate + 1
        last = ((size - 1) if padding == "SAME" else (size - reach)) // step * step
        extra = values.larger(last + reach - size, 0)
        widths.append((extra // 2, extra - extra // 2))
        windows.append([slice(start, start + last + 1, step) for start in range(0, reach, rate)])
    x = ops.pad(x, [(0, 0), *widths, (0, 0)])
    return ops.concatenate([x[:, rows, columns] for rows in windows[0] for columns in windows[1]], -1)
