"""Histograms of many tensors at once, from their picks."""

import numpy as np

from keras_initkit.signal.layout import Array

BUCKETS = 24


@np.errstate(all="ignore")
def histograms(picks: Array, counts: Array) -> Array:
    """For each row of `picks`, BUCKETS rows of left edge, right edge and count.

    Counts are scaled up to the `counts` elements that the picks stand for. Values that are not
    finite are left out, so that one NaN does not ruin the rest.
    """
    low, high = picks.min(axis=1), picks.max(axis=1)
    gaps = np.flatnonzero(~np.isfinite(high - low))
    if gaps.size:
        picks = picks.copy()
        finite = np.isfinite(picks[gaps])
        picks[gaps] = np.where(finite, picks[gaps], np.nan)
        low[gaps], high[gaps] = (np.nan_to_num(f.reduce(picks[gaps], axis=1)) for f in (np.fmin, np.fmax))
    width = (high.astype(float) - low) / BUCKETS

    # A gap goes to an extra bucket, and so does nothing else: the highest value stays in the last.
    places = picks - low[:, None]
    places /= np.maximum(width * 1.00001, 1e-37, dtype=np.float32)[:, None]
    places[gaps] = np.fmin(places[gaps], BUCKETS)
    buckets = places.astype(np.intp)
    buckets += np.arange(len(picks))[:, None] * (BUCKETS + 1)
    tallies = np.bincount(buckets.ravel(), minlength=len(picks) * (BUCKETS + 1))
    tallies = tallies.reshape(-1, BUCKETS + 1)[:, :BUCKETS]

    edges = low[:, None] + width[:, None] * np.arange(BUCKETS + 1)
    scaled = tallies * (counts / np.maximum(tallies.sum(axis=1), 1))[:, None]
    return np.stack([edges[:, :-1], edges[:, 1:], scaled], axis=-1)
