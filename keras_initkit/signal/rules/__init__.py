"""One small rule for each kind of finding. benchmarks/findings.py measures their limits."""

from collections.abc import Callable
from functools import partial

from keras_initkit.signal.rules import scale, units
from keras_initkit.signal.rules.depth import Depth
from keras_initkit.signal.rules.non_finite import non_finite
from keras_initkit.signal.rules.symptom import Symptom
from keras_initkit.signal.sample import Sample

# Of two symptoms at one layer, the earlier kind is more likely to be the cause of the other.
RULES: dict[str, Callable[[Sample, Depth], Symptom | None]] = {
    "symmetric_units": units.symmetric_units,
    "exploding_activations": scale.exploding_activations,
    "saturated_units": units.saturated_units,
    "dead_units": units.dead_units,
    "vanishing_activations": scale.vanishing_activations,
    "exploding_gradients": partial(scale.gradient_trouble, vanishing=False),
    "vanishing_gradients": partial(scale.gradient_trouble, vanishing=True),
    "non_finite": non_finite,
}
