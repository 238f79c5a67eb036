"""If one of these fails after an upgrade, Keras has moved something that `_keras_private` names."""

import keras
import pytest
from helpers import data, mlp

from keras_initkit import _keras_private as private


def test_sublayers_and_own_weights():
    lstm = keras.layers.LSTM(2)
    lstm.build((None, 3, 4))
    assert private.sublayers(lstm) == [lstm.cell]
    assert (private.own_weights(lstm), len(private.own_weights(lstm.cell))) == ([], 3)


def test_einsum_labels():
    layer = keras.layers.EinsumDense("...x,xy->...y", 3)
    layer.build((None, 2))
    inputs, kernel, output = private.einsum_labels(layer)
    assert (inputs[1:], kernel, output) == ("x", "xy", inputs[0] + "y")


def test_optimizer_internals():
    model = mlp(keras.optimizers.SGD(gradient_accumulation_steps=2))
    model.fit(*data(), batch_size=8, verbose=0)
    assert private.update_count(model.optimizer) == 4
    assert len(private.optimized_variables(model.optimizer)) == 6


def test_masks():
    x = keras.layers.Masking()(keras.ops.ones((1, 2, 1)))
    assert tuple(private.get_mask(x).shape) == (1, 2)
    private.set_mask(x, None)
    assert private.get_mask(x) is None


def test_hook_points(monkeypatch):
    heard = []
    build = getattr(*private.BUILD_ON_FIRST_CALL)
    monkeypatch.setattr(*private.BUILD_ON_FIRST_CALL, lambda *args: heard.append(build(*args)))
    monkeypatch.setattr(*private.REMAT, lambda function: heard.append(function) or function)
    with keras.RematScope():
        layer = keras.layers.Dense(1)
    layer(keras.ops.ones((1, 1)))
    assert len(heard) == 2
    assert getattr(layer, private.REMAT_MODE)


@pytest.mark.backends("tensorflow")
def test_logits():
    x = keras.ops.ones((1, 2))
    assert getattr(keras.activations.softmax(x), private.LOGITS) is x


def test_full_precision_and_mask_arguments():
    class Reader(keras.layers.Dense):
        def call(self, inputs):
            with private.full_precision(self):
                stored = self.kernel.value
            return stored, self.kernel.value

    read = Reader(1, dtype="mixed_float16")(keras.ops.ones((1, 1)))
    assert [keras.backend.standardize_dtype(value.dtype) for value in read] == ["float32", "float16"]
    assert (private.takes_mask(keras.layers.GRU(2)), private.takes_mask(Reader(1))) == (True, False)
