"""Callbacks for `fit`."""

from keras_initkit.callbacks.variance_monitor import VarianceMonitor

__all__ = ["VarianceMonitor"]
