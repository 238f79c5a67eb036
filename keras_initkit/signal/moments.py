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


def _places(height: Any, width: Any) -> Any:
    """Picks come in pairs of neighbouring units, which shows whether the units are all alike."""
    rows = height * (2 * _PAIRS + 1) // PICKS
    return rows * width + (width * _GOLDEN // 65536 + np.arange(PICKS) % 2) % width


def summarize(x: Tensor, mask: Tensor | None = None) -> dict[str, Tensor]:
    """The `total` of the unmasked elements, their `scatter` (sum of squared deviations) and `picks`.

    Their `count` is included unless the shape tells it.
    """
    backend = backends.load()
    matrix, keep = _rows_to_keep(x, mask)
    summary = {"picks": backend.pick(matrix, _places)}
    if keep is None:
        summary["total"], summary["scatter"] = backend.total_and_scatter(matrix)
        return summary | ({"count": backend.count(matrix)} if None in tuple(x.shape) else {})
    kept = ops.cast(keep, matrix.dtype)
    repeats = backend.count(matrix[:1]) if keep.shape[1] == 1 else 1.0  # elements for each entry of `keep`
    count = backend.total(kept) * ops.cast(repeats, matrix.dtype)
    total = backend.total(ops.where(keep, matrix, 0))
    scatter = backend.sum_of_squares(ops.where(keep, matrix - total / count, 0))
    picks = ops.where(backend.pick(kept, _places) > 0, summary["picks"], np.nan)
    return {"count": count, "total": total, "scatter": scatter, "picks": picks}


def summarize_alike(tensors: list[Tensor], later: list[Tensor] | None, *, pick: bool) -> dict[str, Tensor]:
    """`summarize` for each of `tensors`, which share a shape, and its squared `change` by `later`.

    Most weights are so small that starting an operation on one costs more than finishing it.
    """
    backend, summary = backends.load(), {}
    if len(tensors) == 1:
        x = backend.reshape(tensors[0], (-1, (1, *tensors[0].shape)[-1]))  # Widening it would be a copy.
        summary["total"], summary["scatter"] = backend.total_and_scatter(x)
    else:
        shape = (len(tensors), -1, (1, *tensors[0].shape)[-1])
        x = backend.reshape(backend.as_matrix(backend.stack(tensors)), shape)
        summary["total"] = total = backend.total(x, (1, 2))
        deviations = x - backend.reshape(total / float(x.shape[1] * x.shape[2]), (-1, 1, 1))
        summary["scatter"] = backend.total(deviations * deviations, (1, 2))
    if pick:
        summary["picks"] = backend.pick(x, _places)
    if later and len(later) == 1:
        summary["change"] = backend.squared_distance(tensors[0], later[0])
    elif later:
        change = backend.reshape(backend.as_matrix(backend.stack(later)), shape) - x
        summary["change"] = backend.total(change * change, (1, 2))
    return summary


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


def _rows_to_keep(x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """`x` as a matrix, and which of its rows are not padding, or which elements for a mask of full rank."""
    matrix = backends.load().as_matrix(x)
    if mask is None:
        return matrix, None
    mask = ops.cast(mask, "bool")
    if len(mask.shape) == len(x.shape):
        return matrix, ops.reshape(ops.broadcast_to(mask, ops.shape(x)), ops.shape(matrix))
    mask = mask[(...,) + (None,) * (len(x.shape) - 1 - len(mask.shape))]
    return matrix, ops.reshape(ops.broadcast_to(mask, ops.shape(x)[:-1]), (-1, 1))


def mask_fits(x: Tensor, mask: Any) -> bool:
    """Whether `mask` covers the leading axes of `x`. Some layers pass on a mask that no longer does."""
    return (
        ops.is_tensor(mask)
        and 0 < len(mask.shape) < len(x.shape)
        and all(m in (1, n) for m, n in zip(mask.shape[1:], x.shape[1:], strict=False))
        and (None in (mask.shape[0], x.shape[0]) or mask.shape[0] in (1, x.shape[0]))
    )
