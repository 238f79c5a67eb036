import keras
import numpy as np
import pytest
from helpers import to_numpy
from keras import layers

from keras_initkit.activations import scaled_sigmoid
from keras_initkit.layers import (
    Highway,
    LayerNormGRUCell,
    LayerNormLSTMCell,
    LayerNormSimpleRNNCell,
    WeightNormalization,
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Highway("rleu"), "`activation`: 'rleu'"),
        (lambda: Highway(64), "`activation`: 64. Highway takes no number of units"),
        (lambda: Highway(gate_bias=float("nan")), "`gate_bias`: nan"),
        (lambda: Highway(gate_initializer="glorot"), "`gate_initializer`: 'glorot'"),
        (lambda: Highway(kernel_regularizer=0.1), "`kernel_regularizer`: 0.1"),
        (lambda: Highway(units=3), "units"),
        (lambda: LayerNormLSTMCell(1), "`units`: 1"),
        (lambda: LayerNormLSTMCell(2.5), "`units`: 2.5"),
        (lambda: LayerNormLSTMCell(4, dropout=1), "`dropout`: 1"),
        (lambda: LayerNormLSTMCell(4, recurrent_activation="x"), "`recurrent_activation`: 'x'"),
        (lambda: LayerNormGRUCell(4, recurrent_dropout=-0.1), "`recurrent_dropout`: -0.1"),
        (lambda: LayerNormGRUCell(4, reset_after=True), "`reset_after`: True"),
        (lambda: LayerNormGRUCell(4, seed=0.5), "`seed`: 0.5"),
        (lambda: LayerNormSimpleRNNCell(4, epsilon=0), "`epsilon`: 0"),
        (lambda: LayerNormSimpleRNNCell(4, gamma_initializer="x"), "`gamma_initializer`: 'x'"),
        (lambda: WeightNormalization("dense"), "`layer`: 'dense'"),
        (lambda: WeightNormalization(layers.Dense), "`layer`: <class"),
        (lambda: WeightNormalization(layers.Dropout(0.1)), "`layer`: <Dropout"),
        (lambda: WeightNormalization(layers.TimeDistributed(layers.ReLU())), "`layer`: <TimeDistributed"),
        (lambda: WeightNormalization(layers.LSTMCell(2)), "`layer`: .*Wrap the RNN"),
        (lambda: WeightNormalization(layers.Dense(2), "yes"), "`data_init`: 'yes'"),
        (lambda: WeightNormalization(layers.ConvLSTM1D(2, 2), True), "`data_init`: True"),
    ],
)
def test_bad_arguments_fail_at_construction_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_highways_options_take_effect_and_survive_saving(tmp_path):
    layer = Highway(
        layers.PReLU(keras.initializers.Constant(0.3)),
        gate_bias=-5,
        kernel_initializer="ones",
        gate_initializer="identity",
        kernel_regularizer=keras.regularizers.L1(1.0),
        bias_constraint="non_neg",
    )
    model = keras.Sequential([keras.Input((3,)), layer])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert [float(to_numpy(loss)) for loss in loaded.losses] == [9, 3]
    assert isinstance(loaded.layers[0].bias.constraint, keras.constraints.NonNeg)
    expected = -1 + (0.3 * -3 + 1) / (1 + np.exp(6))
    np.testing.assert_allclose(to_numpy(loaded(-np.ones((1, 3)))), expected, rtol=1e-6)


def test_scaled_sigmoid_keeps_a_tiny_signal():
    np.testing.assert_allclose(to_numpy(scaled_sigmoid(np.float32([1e-9, -1e4]))), [1e-9, -2], rtol=1e-6)
