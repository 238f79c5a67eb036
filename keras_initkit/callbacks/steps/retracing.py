"""Traces a step a second time, and makes sure that this gives the program that the model trains with.

A trace bakes in what Python held at the time: a dropout rate, a `trainable` flag, a draw from NumPy.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from keras_initkit.signal import python_state
from keras_initkit.signal.python_state import PythonState

Trace = TypeVar("Trace")

_TRACES_AT_FIRST_CALL = 2  # If the first creates variables, TensorFlow runs the second.


def retrace(
    model: Any, start: PythonState, expected: object, fresh: Callable[[], object], tapped: Callable[[], Trace]
) -> Trace | None:
    """`tapped()`, or None if it would not be the model's own step. Python's state is left as it is.

    Args:
        start: Python's state before the model's own step was traced, if that was just now.
        expected: The fingerprint of that step.
        fresh: Traces the step anew, and gives the fingerprint of that.
        tapped: Traces the step with taps.
    """
    end = PythonState(model)
    with python_state.watching_global_generators() as drawn:
        found = fresh()
    moved = (end.moved() - python_state.GLOBAL_GENERATORS) | drawn
    if not moved:
        return tapped() if found == expected else None
    try:
        start.restore(moved)
        for _ in range(_TRACES_AT_FIRST_CALL):
            attempt = PythonState(model)
            if fresh() == expected:
                attempt.restore(moved)
                return tapped()
        return None
    finally:
        end.restore(moved)
