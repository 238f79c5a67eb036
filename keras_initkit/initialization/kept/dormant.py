"""Finds, by their gradients, the constants that training could never move.

The wiring settles most zeros and large biases. This is for the rest, such as one before a concatenation.
"""

from typing import Any

import keras
import numpy as np

from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.kept.verdicts import Verdict
from keras_initkit.initializers import sampling
from keras_initkit.signal.diagnose import diagnose

_STEP = 0.1  # how far a constant is taken to have moved, once it has had a gradient


def never_moving(
    model: Any, x: Any, draft: Draft, suspects: dict[str, Verdict], sound: list[Verdict]
) -> list[Verdict]:
    """Those of the `suspects`, by path, that have no gradient even after all that have one have moved.

    A zero kernel at the output hides every gradient for one step, which is why it takes several rounds.
    """
    waiting, moved = dict(suspects), list(sound)
    while waiting:
        state = [*draft.values.values(), *((verdict.variable, _moved(verdict, draft)) for verdict in moved)]
        with keras.StatelessScope(state):
            report = diagnose(model, x)
        still = {
            f"{layer.name}/{name}"
            for layer in report.layers
            for name, weight in layer.weights.items()
            if weight.weight_gradient_variance == 0
        }
        if still.issuperset(waiting):
            break
        moved += [waiting.pop(path) for path in list(waiting) if path not in still]
    return list(waiting.values())


def _moved(verdict: Verdict, draft: Draft) -> Any:
    variable, values = verdict.variable, verdict.values
    deviation = _STEP / np.sqrt(values.size / values.shape[-1])
    dtype, seed = sampling.working_dtype(variable.dtype), draft.seed_for(variable)
    return (values + sampling.draw("truncated_normal", values.shape, deviation, dtype, seed)).astype(
        variable.dtype
    )
