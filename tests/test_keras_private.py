"""If one of these fails after an upgrade, Keras has moved something that `_keras_private` names."""

import keras
import numpy as np
import pytest
from helpers import data, mlp, to_numpy

import keras_initkit as initkit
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


@pytest.mark.parametrize("kind", [keras.layers.LSTM, keras.layers.GRU])
def test_both_directions_are_seen_where_a_gpu_would_fuse_them(kind, monkeypatch):
    both = keras.layers.Bidirectional(kind(4, name="rnn"), name="both")
    model, x = keras.Sequential([keras.Input((3, 40)), both]), np.random.normal(0, 10, (16, 3, 40))
    monkeypatch.setattr(both, f"_call_fused_{kind.__name__.lower()}", lambda *_: keras.ops.ones((16, 8)))
    assert (to_numpy(model(x)) == 1).all()
    report = initkit.initialize(model, x, seed=0)
    assert [layer.name for layer in report.layers[:3]] == ["both/forward_rnn", "both/backward_rnn", "both"]
    assert 40 * 100 * model.get_weights()[0].var() == pytest.approx(1, rel=0.2)


def test_the_parts_of_a_train_function():
    model = mlp(steps_per_execution=2)
    model.fit(*data(), verbose=0)
    parts = {"jax": [private.JAX_STEP], "torch": [private.TORCH_STEP]}
    for name in parts.get(keras.backend.backend(), [private.TF_STEP, private.TF_LOOP]):
        assert callable(private.train_function_part(model.train_function, name))
        assert private.train_function_part(lambda *args: None, name) is None


def test_seed_state():
    assert private.is_seed_state(keras.random.SeedGenerator(0).state)
