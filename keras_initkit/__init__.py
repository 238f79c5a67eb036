"""Initialize Keras 3 models, and see what happens to the signal from layer to layer."""

from keras_initkit import initializers
from keras_initkit.gains import gain

__all__ = ["gain", "initializers"]
