import keras
import numpy as np
import pytest
from helpers import to_numpy
from keras import layers

from keras_initkit.layers import LayerNormGRUCell, LayerNormLSTMCell, LayerNormSimpleRNNCell

pytestmark = pytest.mark.parametrize("kind", [LayerNormSimpleRNNCell, LayerNormGRUCell, LayerNormLSTMCell])
X = np.random.default_rng(0).normal(size=(8, 5, 3)).astype("float32")


def test_bidirectional_with_a_mask_and_dropout(kind):
    both = layers.Bidirectional(
        layers.RNN(kind(4, dropout=0.3, recurrent_dropout=0.3), return_sequences=True)
    )
    model = keras.Sequential([keras.Input((None, 3)), layers.Masking(), both])
    padded = np.pad(X, [(0, 0), (0, 2), (0, 0)])
    y = model.predict_on_batch(padded)
    np.testing.assert_allclose(y[:, :5], model.predict_on_batch(X), atol=1e-5)
    assert not y[:, 5:].any()
    model.compile(keras.optimizers.SGD(0.0), "mse")
    assert len({float(model.train_on_batch(padded, y)) for _ in range(3)} - {0.0}) == 3


@pytest.mark.backends("tensorflow", "torch")
@pytest.mark.parametrize("option", ["dropout", "recurrent_dropout"])
def test_dropout_drops_the_same_features_at_every_step(kind, option):
    cell = kind(16, seed=0, **{option: 0.5})
    x = np.random.default_rng(0).normal(size=(1, 6, 16))
    model = keras.Sequential([keras.Input((6, 16)), layers.RNN(cell)])
    kernel = cell.kernel if option == "dropout" else cell.recurrent_kernel
    before = to_numpy(kernel).copy()
    model.compile("sgd", "mse")
    model.train_on_batch(x, np.ones((1, 16)))
    assert 4 <= (to_numpy(kernel) == before).all(axis=1).sum() <= 12


@pytest.mark.backends("torch")
def test_stacked_and_without_a_bias(kind):
    layer = layers.RNN([kind(4, use_bias=False), kind(2, use_bias=False)])
    assert tuple(layer(X).shape) == (8, 2)
    assert not any("bias" in weight.name or "beta" in weight.name for weight in layer.weights)


@pytest.mark.backends("torch")
def test_a_long_run_of_unmasked_zeros_leaves_the_gradient_finite(kind):
    model = keras.Sequential([keras.Input((65, 3)), layers.RNN(kind(16))])
    model.compile("adam", "mse")
    model.train_on_batch(np.pad(X, [(0, 0), (60, 0), (0, 0)]), np.ones((8, 16)))
    assert all(np.isfinite(to_numpy(v)).all() for v in [*model.weights, *model.optimizer.variables])
