"""The statistics of one tensor, computed on its device."""

from typing import Any

import numpy as np
from keras import ops

from keras_initkit.signal import backends
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.behaviour import Behaviour

# Moments cover every element. Histograms are drawn from this many, since binning a whole tensor
# costs more than the layer that made it.
PICKS = 512

_PAIRS = np.arange(PICKS) // 2
_GOLDEN = (_PAIRS * 40503) % 65536  # 65536ths of the width, by the golden ratio: even, with no period


def _rows(height: Any) -> Any:
    return height * (2 * _PAIRS + 1) // PICKS


def _columns(width: Any) -> Any:
    """Picks come in pairs of neighbouring units, which shows whether the units are all alike."""
    return (width * _GOLDEN // 65536 + np.arange(PICKS) % 2) % width


def summarize(x: Tensor, mask: Tensor | None = None) -> dict[str, Tensor]:
    """The `total` of the unmasked elements, the `scatter` (sum of squared deviations) and `picks`.

    `count` is included unless the shape tells it. Two passes, because the one-pass formula cancels
    when the variance is small beside the mean, which is just when it matters.
    """
    backend = backends.load()
    matrix, keep = _rows_to_keep(x, mask)
    size = ops.size(matrix) if None in matrix.shape else matrix.shape[0] * matrix.shape[1]
    picks = backend.pick(matrix, _rows, _columns)
    if keep is None:
        count = size if isinstance(size, int) else ops.cast(size, matrix.dtype)
        total = backend.total(matrix)
        deviations = matrix - total / count
    else:
        count = backend.total(ops.cast(keep, matrix.dtype)) * ops.cast(ops.shape(matrix)[1], matrix.dtype)
        total = backend.total(ops.where(keep, matrix, 0))
        deviations = ops.where(keep, matrix - total / count, 0)
        picks = ops.where(backend.pick(ops.cast(keep, "float32"), _rows, _columns) > 0, picks, np.nan)
    summary = {"total": total, "scatter": backend.sum_of_squares(deviations), "picks": picks}
    return summary if isinstance(count, int) else {**summary, "count": count}


def summarize_activation(
    x: Tensor, mask: Tensor | None, *, behaviour: Behaviour | None, channels_first: bool
) -> dict[str, Tensor]:
    """`summarize`, with the count of `saturated` elements and the units' `peaks`, where they apply."""
    if behaviour is None:
        return summarize(x, mask)
    if channels_first and mask is None and len(x.shape) > 2:
        x = ops.moveaxis(x, 1, -1)
    summary = summarize(x, mask)
    matrix, keep = _rows_to_keep(x, mask)
    if behaviour.rectifies:
        summary["peaks"] = backends.load().peaks(matrix if keep is None else ops.where(keep, matrix, 0))
    if behaviour.live_range is not None:
        low, high = behaviour.live_range
        outside = (matrix < low) | (matrix > high)
        summary["saturated"] = ops.sum(ops.cast(outside if keep is None else outside & keep, "float32"))
    return summary


def squared_distance(a: Tensor, b: Tensor) -> Tensor:
    backend = backends.load()
    return backend.sum_of_squares(backend.as_matrix(a) - backend.as_matrix(b))


def _rows_to_keep(x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """`x` as a matrix, and a column that says which of its rows are not padding."""
    if mask is None:
        return backends.load().as_matrix(x), None
    if len(mask.shape) == len(x.shape):
        x = ops.expand_dims(x, -1)
    mask = mask[(...,) + (None,) * (len(x.shape) - 1 - len(mask.shape))]
    keep = ops.broadcast_to(ops.cast(mask, "bool"), ops.shape(x)[:-1])
    return backends.load().as_matrix(x), ops.reshape(keep, (-1, 1))


def mask_fits(x: Tensor, mask: Any) -> bool:
    """Whether `mask` covers the leading axes of `x`. Some layers pass on a mask that no longer does."""
    return (
        ops.is_tensor(mask)
        and len(mask.shape) <= len(x.shape)
        and all(m in (None, 1, n) or n is None for m, n in zip(mask.shape, x.shape, strict=False))
    )
