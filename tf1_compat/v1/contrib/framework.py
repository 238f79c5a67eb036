"""TF1's `tf.contrib.framework`."""

from tf1_compat.v1 import _init_ops

convolutional_delta_orthogonal = _init_ops.ConvolutionDeltaOrthogonal
