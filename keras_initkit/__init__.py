"""Initialize Keras 3 models, and see what happens to the signal from layer to layer."""

from keras_initkit import callbacks, initializers
from keras_initkit.gains import gain
from keras_initkit.signal.diagnose import diagnose
from keras_initkit.signal.report import Finding, LayerStats, Report

__all__ = ["Finding", "LayerStats", "Report", "callbacks", "diagnose", "gain", "initializers"]
