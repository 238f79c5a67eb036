"""Resizing, and moving pixels between space, channels and the batch."""

import math
from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.convolution import with_channels_last
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Sizes, Static, Tensor


class _Axis:
    """One axis of a resize, in TensorFlow's own float32 arithmetic.

    That runs in NumPy if both sizes are known, as a compiler may round otherwise and pick another pixel.
    """

    def __init__(self, x: Any, axis: int, size: Any, align_corners: bool) -> None:
        self.axis, self.source, self.size = axis, ops.shape(x)[axis], size
        self.is_known = isinstance(self.source, int) and isinstance(size, int)
        self.xp = xp = np if self.is_known else ops
        old, new = self.floats(self.source), self.floats(size)
        self.scale = xp.where((new > 1) & align_corners, (old - 1) / xp.maximum(new - 1, 1), old / new)

    def floats(self, x: Any) -> Any:
        return np.asarray(x, "float32") if self.is_known else ops.cast(x, "float32")

    def positions(self, offset: float) -> Any:
        """Where the point `offset` into each new pixel lies in the old ones."""
        return (self.floats(self.xp.arange(self.size)) + offset) * self.scale

    def pixels(self, x: Any, positions: Any) -> Any:
        return ops.take(x, ops.clip(ops.cast(positions, "int32"), 0, self.source - 1), self.axis)

    def spread(self, weights: Any) -> Any:
        """`weights`, made to broadcast over the later axes of an image."""
        return ops.convert_to_tensor(weights[..., *[None] * (3 - self.axis)])

    def weighted(self, x: Any, positions: Any, weights: Any) -> Any:
        """Each row of `positions` and `weights` makes one new pixel."""
        return ops.sum(self.pixels(x, positions) * self.spread(weights), self.axis + 1)


@lowers("ResizeNearestNeighbor")
def resize_nearest(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    for index, size in enumerate(sizes, 1):
        axis = _Axis(x, index, size, align_corners)
        nearest = axis.xp.floor(axis.positions(0.5 * half_pixel_centers) + 0.5 * align_corners)
        times = size // axis.source
        if axis.is_known and np.array_equal(nearest, np.arange(axis.source).repeat(times)):
            x = ops.repeat(x, times, index)
        else:
            x = axis.pixels(x, nearest)
    return x


@lowers("ResizeBilinear")
def resize_bilinear(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    x, offset = ops.cast(x, "float32"), 0.5 * half_pixel_centers
    for index, size in enumerate(sizes, 1):
        axis = _Axis(x, index, size, align_corners)
        centres = axis.positions(offset) - offset
        below = axis.xp.floor(centres)
        low, high = axis.pixels(x, below), axis.pixels(x, below + 1)
        x = low + (high - low) * axis.spread(centres - below)
    return x


@lowers("ResizeBicubic")
def resize_bicubic(x: Tensor, sizes: Sizes, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    """Keys' kernel, at the nearest of the 1,024 offsets in TensorFlow's table."""
    x, offset, a = ops.cast(x, "float32"), 0.5 * half_pixel_centers, -0.5 if half_pixel_centers else -0.75
    for index, size in enumerate(sizes, 1):
        axis = _Axis(x, index, size, align_corners)
        xp, centres = axis.xp, (axis.positions(offset) - offset)[:, None]
        below, taps = xp.floor(centres), xp.arange(-1, 3, dtype="float32")
        d = abs(xp.round((centres - below) * 1024) / 1024 - taps)
        weights = xp.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
        if half_pixel_centers:  # Pixels beyond the edge don't count.
            weights *= axis.floats((below + taps >= 0) & (below + taps < axis.floats(axis.source)))
            weights /= xp.sum(weights, 1, keepdims=True)
        x = axis.weighted(x, below + taps, weights)
    return x


@lowers("ResizeArea")
def resize_area(x: Tensor, sizes: Sizes, *, align_corners: bool) -> Any:
    x = ops.cast(x, "float32")
    for index, size in enumerate(sizes, 1):
        axis = _Axis(x, index, size, align_corners)
        xp, starts = axis.xp, axis.positions(0)[:, None]
        pixels = xp.floor(starts) + axis.floats(xp.arange(axis.source // values.larger(size - 1, 1) + 2))
        overlaps = xp.minimum(pixels + 1, starts + axis.scale) - xp.maximum(pixels, starts)
        x = axis.weighted(x, pixels, xp.maximum(overlaps, 0) / axis.scale)
    return x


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
