"""What a rule returns when it finds something."""

from typing import NamedTuple

from keras_initkit.signal.layout import Array


class Symptom(NamedTuple):
    row: int
    evidence: str
    cause: str
    fix: str
    backward: bool = False  # It shows only in the backward pass.


def first(flags: Array) -> int | None:
    return int(flags.argmax()) if flags.any() else None
