"""Marks: notes in a run that tie a model's weights to a step, so that a checkpoint can be placed.

Only the optimizer's count of updates is saved with a model, and it misses the steps that a loss
scaler skipped and those before a new `compile`. Nor does it tell one model from another.
"""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import backends
from keras_initkit_reports import reading

KIND = "state"  # of the note
_FIRST_KIND = "mark"  # In these notes of release 0.1, the checksum is of the last trainable weight alone.
_LONGEST_MARK = 400  # bytes, so that a search for marks can skip every sample


class Mark(NamedTuple):
    step: int  # the next one to run
    updates: int
    architecture: int  # a checksum of the weights' shapes
    weights: int  # and one of their values


def mark_of(model: Any) -> Mark:
    """A mark with no step yet. Where processes share out the weights, all must call this together."""
    shapes = sorted(tuple(weight.shape) for weight in model.weights)
    values = [weight.value for weight in model.weights if "float" in weight.dtype or "int" in weight.dtype]
    sums = sorted(backends.load().bit_sums(values)) if values else []  # Freezing a weight changes the order.
    return Mark(0, _updates(model), _checksum(shapes), _checksum(sums))


def read_marks(filesystem: Any, run: str, model: Any, now: Mark) -> Iterator[Mark]:
    """The marks in `run` that could be those of `model`, which stands at `now`."""
    last_weight = untrained = None
    for note in map(reading.note_in, reading.events(filesystem, run, _LONGEST_MARK)):
        fields = note.get(KIND) or note.get(_FIRST_KIND)
        if not fields or (mark := Mark(*fields)).architecture != now.architecture:
            continue
        if _FIRST_KIND in note:
            if untrained is None:
                last_weight, untrained = _last_weight_checksum(model), mark.weights
            # One weight is little to go by: the updates must agree too, or training must have moved it.
            vouched = now.updates == mark.updates > 0 or (not now.updates and last_weight != untrained)
            if mark.weights == last_weight and vouched:
                mark = mark._replace(weights=now.weights)
        yield mark


def matching(marks: list[Mark], now: Mark) -> Mark | None:
    """The mark with the weights of `now`. They tell the step even if loaded without their optimizer."""
    same = [mark for mark in marks if mark.weights == now.weights]
    exact = [mark for mark in same if mark.updates == now.updates]
    return next(reversed(exact or same), None)


def optimizers(model: Any) -> list[Any]:
    return [value for value in vars(model).values() if isinstance(value, keras.optimizers.Optimizer)]


def _updates(model: Any) -> int:
    """The least of the counts, since a GAN's critic may be updated several times a step."""
    return min(filter(None, map(_keras_private.update_count, optimizers(model))), default=0)


def _checksum(numbers: list[Any]) -> int:
    return zlib.crc32(repr(numbers).encode())


def _last_weight_checksum(model: Any) -> int | None:
    if isinstance(keras.distribution.distribution(), keras.distribution.ModelParallel):
        return None  # One process alone can't read a sharded weight.
    last = [keras.ops.convert_to_numpy(weight).tobytes() for weight in model.trainable_weights[-1:]]
    return zlib.crc32(b"".join(last))
