"""Every layer and initializer. One line here gets it every check in this folder."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
from conformance import references as ref
from helpers import to_numpy
from keras import layers

from keras_initkit import activations, initializers
from keras_initkit.layers import (
    Highway,
    LayerNormGRUCell,
    LayerNormLSTMCell,
    LayerNormSimpleRNNCell,
    WeightNormalization,
)


@dataclass
class LayerCase:
    make: Callable
    shape: tuple[int, ...]  # of one example
    reference: Callable
    masks: str | None = None  # "passes" a mask on, or "skips" masked steps

    def inputs(self, rows=4):
        return np.random.default_rng(0).normal(size=(rows, *self.shape)).astype("float32")

    def model(self):
        """A model of this layer, with every weight moved off its first value."""
        model = keras.Sequential([keras.Input(self.shape), self.make()])
        rng = np.random.default_rng(1)
        model.set_weights([w + rng.normal(0, 0.2, w.shape) for w in model.get_weights()])
        return model

    def expected(self, model, x):
        return self.reference({w.name: to_numpy(w).astype("float64") for w in model.weights}, x)


def cell(kind, reference):
    return LayerCase(
        lambda: layers.RNN(kind(6, dropout=0.1, recurrent_dropout=0.1)), (5, 3), reference, "skips"
    )


def wrapped(make, shape, reference, masks=None, **summed_axes):
    return LayerCase(
        lambda: WeightNormalization(make()), shape, ref.normalized(reference, **summed_axes), masks
    )


def wrapped_rnn(kind, reference):
    return wrapped(lambda: kind(4), (5, 3), reference, "skips", kernel=0, recurrent_kernel=0)


LAYERS = {
    "highway": LayerCase(lambda: Highway("tanh", gate_bias=-1), (5, 3), ref.highway, "passes"),
    "scaled_sigmoid": LayerCase(
        lambda: layers.Dense(4, activations.scaled_sigmoid), (5, 3), ref.scaled_sigmoid, "passes"
    ),
    "ln_rnn": cell(LayerNormSimpleRNNCell, ref.layer_norm_rnn),
    "ln_gru": cell(LayerNormGRUCell, ref.layer_norm_gru),
    "ln_lstm": cell(LayerNormLSTMCell, ref.layer_norm_lstm),
    "wn_dense": wrapped(lambda: layers.Dense(4, "tanh"), (5, 3), ref.dense, "passes", kernel=0),
    "wn_data_init": LayerCase(
        lambda: WeightNormalization(layers.Dense(4, "tanh"), data_init=True),
        (5, 3),
        ref.calibrated_dense,
        "passes",
    ),
    "wn_einsum": wrapped(
        lambda: layers.EinsumDense("abc,dce->abde", (5, 2, 4), bias_axes="de"),
        (5, 3),
        ref.einsum_dense,
        kernel=1,
    ),
    "wn_conv1d": wrapped(lambda: layers.Conv1D(4, 2), (5, 3), ref.convolution, kernel=(0, 1)),
    "wn_grouped": wrapped(lambda: layers.Conv2D(6, 2, groups=2), (3, 4, 4), ref.two_groups, kernel=(0, 1, 2)),
    "wn_conv3d": wrapped(lambda: layers.Conv3D(4, 2), (3, 3, 3, 2), ref.convolution, kernel=(0, 1, 2, 3)),
    "wn_transposed": wrapped(
        lambda: layers.Conv2DTranspose(4, 3, strides=2), (3, 2, 5), ref.transposed_by_2, kernel=(0, 1, 3)
    ),
    "wn_depthwise": wrapped(
        lambda: layers.DepthwiseConv2D(2, depth_multiplier=2), (4, 4, 3), ref.depthwise, kernel=(0, 1)
    ),
    "wn_separable": wrapped(
        lambda: layers.SeparableConv1D(4, 3, depth_multiplier=2),
        (5, 3),
        ref.separable,
        depthwise_kernel=0,
        pointwise_kernel=(0, 1),
    ),
    "wn_rnn": wrapped_rnn(layers.SimpleRNN, ref.simple_rnn),
    "wn_gru": wrapped_rnn(layers.GRU, ref.gru),
    "wn_lstm": wrapped_rnn(layers.LSTM, ref.lstm),
}

INITIALIZERS = [getattr(initializers, name) for name in initializers.__all__]


def lowest_rank(kind):
    """Of the kernels that an initializer takes."""
    return 3 if kind.__name__ == "DeltaOrthogonal" else 2
