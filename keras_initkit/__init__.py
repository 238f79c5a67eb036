"""Initialize Keras 3 models, and see what happens to the signal from layer to layer."""

from keras_initkit import activations, callbacks, initializers, layers
from keras_initkit.gains import gain
from keras_initkit.initialization.initialize import initialize
from keras_initkit.moment_map import fixed_point, variance_map
from keras_initkit.signal.diagnose import diagnose
from keras_initkit_reports.report import Finding, LayerStats, Report, WeightStats

__version__ = "0.1.0"

__all__ = [
    "Finding",
    "LayerStats",
    "Report",
    "WeightStats",
    "activations",
    "callbacks",
    "diagnose",
    "fixed_point",
    "gain",
    "initialize",
    "initializers",
    "layers",
    "variance_map",
]
