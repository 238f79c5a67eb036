"""What `initialize` does for each kind of layer."""

import keras
import numpy as np
import pytest
from helpers import to_numpy
from keras import layers, ops

import keras_initkit as initkit

LINEAR = {
    "dense": (lambda: layers.Dense(50), (64,)),
    "einsum": (lambda: layers.EinsumDense("abc,cde->abde", (None, 4, 8), bias_axes="de"), (5, 64)),
    "einsum over tokens": (lambda: layers.EinsumDense("btc,tu->buc", (24, 8), bias_axes="u"), (32, 8)),
    "einsum by head": (lambda: layers.EinsumDense("bhd,hde->bhe", (4, 16)), (4, 32)),
    "grouped": (lambda: layers.Conv2D(32, 3, groups=8), (6, 6, 32)),
    "3d": (lambda: layers.Conv3D(8, 2, 2), (4, 4, 4, 8)),
    "depthwise": (lambda: layers.DepthwiseConv2D(3, depth_multiplier=2), (6, 6, 32)),
    "separable": (lambda: layers.SeparableConv2D(24, 3, depth_multiplier=2), (6, 6, 32)),
    "transposed": (lambda: layers.Conv2DTranspose(8, 1), (6, 6, 32)),
    "strided transposed": (lambda: layers.Conv2DTranspose(64, 2, 2), (6, 6, 32)),
    "time distributed": (lambda: layers.TimeDistributed(layers.Dense(20)), (3, 64)),
    "weight normalized": (lambda: initkit.layers.WeightNormalization(layers.Dense(20)), (64,)),
}


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def alone(layer, shape, dtype=None):
    inputs = keras.Input(shape, dtype=dtype)
    return keras.Model(inputs, layer(inputs))


def mean_square(y):
    return float(np.square(to_numpy(y).astype("float32")).mean())


@pytest.mark.parametrize("name", LINEAR)
def test_each_linear_layer_gets_the_right_scale_from_data_theory_and_scheme(name):
    make, shape = LINEAR[name]
    model, x = alone(make(), shape), noise(32, *shape)
    for scheme in ("auto", "lsuv"):
        assert not initkit.initialize(model, 40 * x, scheme=scheme, seed=0).left_alone
        assert mean_square(model(40 * x)) == pytest.approx(1, rel=0.01)
    for scheme, variance in [("auto", 1), ("lecun", 1), ("he", 2)]:
        initkit.initialize(model, scheme=scheme, seed=0)
        assert mean_square(model(x)) == pytest.approx(variance, rel=0.2)


def test_glorot_and_orthogonal_are_plain():
    model = alone(layers.Dense(300, bias_initializer="random_normal"), (100,))
    initkit.initialize(model, 9 * noise(8, 100), scheme="glorot")
    kernel, bias = model.get_weights()
    assert (kernel.var(), np.abs(kernel).max()) == pytest.approx((2 / 400, (6 / 400) ** 0.5), rel=0.03)
    assert not bias.any()
    initkit.initialize(model, scheme="orthogonal")
    np.testing.assert_allclose(model.get_weights()[0] @ model.get_weights()[0].T, np.eye(100), atol=1e-5)


def test_lsuv_gives_each_layer_unit_variance_before_its_activation():
    model = keras.Sequential([layer for _ in range(5) for layer in (layers.Dense(20), layers.ReLU())])
    report = initkit.initialize(model, noise(64, 7) + 3, scheme="lsuv")
    assert [row.activation_variance for row in report.layers[::2]] == pytest.approx([1] * 5, rel=1e-3)


@pytest.mark.backends("jax", "torch")  # TensorFlow has no such convolution on a CPU.
def test_channels_first():
    options = {"padding": "same", "data_format": "channels_first", "activation": "relu"}
    model = keras.Sequential([layers.Conv2D(8, 3, **options) for _ in range(14)])
    x = noise(16, 3, 5, 5) + np.float32([5, -3, 9])[:, None, None]
    report = initkit.initialize(model, x, seed=0)
    assert report.layers[0].gradient_variance == pytest.approx(report.layers[-2].gradient_variance, rel=0.3)
    assert report.layers[-2].activation_variance == pytest.approx(0.34, rel=0.2)


@pytest.mark.parametrize(
    "attention", [lambda: layers.MultiHeadAttention(4, 8), lambda: layers.GroupQueryAttention(8, 4, 2)]
)
def test_attention_gets_different_kernels_from_one_seed(attention):
    inputs, x = keras.Input((6, 32)), 5 * noise(32, 6, 32)
    model = keras.Model(inputs, attention()(inputs, inputs))
    report = initkit.initialize(model, x, seed=0)
    assert [row.activation_variance for row in report.layers if row.type == "EinsumDense"] == pytest.approx(
        [1] * 4, rel=0.05
    )
    assert len({weight.tobytes() for weight in model.get_weights() if weight.ndim == 3}) == 4


@pytest.mark.parametrize(
    ("make", "gates", "shape"),
    [
        (lambda: layers.LSTM(24), 4, (5, 40)),
        (lambda: layers.Bidirectional(layers.GRU(24)), 3, (5, 40)),
        (lambda: layers.SimpleRNN(24, return_state=True), 1, (5, 40)),
        (lambda: layers.RNN([layers.LSTMCell(24), layers.LSTMCell(24)]), 4, (5, 40)),
        (lambda: layers.RNN(initkit.layers.LayerNormLSTMCell(24)), 4, (5, 40)),
        (lambda: layers.ConvLSTM1D(24, 3, padding="same"), 4, (2, 5, 40)),
    ],
)
def test_recurrent_layers_gate_by_gate(make, gates, shape):
    model = alone(make(), shape)
    assert not initkit.initialize(model, 10 * noise(16, *shape), seed=0).left_alone
    kernel = to_numpy(model.weights[0])
    assert np.square(10 * kernel).sum() / kernel.shape[-1] == pytest.approx(1, rel=0.1)
    recurrent = [to_numpy(weight) for weight in model.weights if weight.name == "recurrent_kernel"]
    blocks = [block.reshape(-1, 24) for weight in recurrent for block in np.split(weight, gates, axis=-1)]
    for block in blocks:
        np.testing.assert_allclose(block.T @ block, np.eye(24), atol=1e-5)
    assert len({block.tobytes() for block in blocks}) == len(blocks)
    if gates == 4:
        assert to_numpy(model.weights[2]).reshape(4, -1).mean(axis=1) == pytest.approx([0, 1, 0, 0], abs=0.05)


@pytest.mark.parametrize("kind", [layers.Attention, layers.AdditiveAttention])
def test_the_scale_of_attention_scores(kind):
    inputs = keras.Input((5, 64))
    model = keras.Model(inputs, kind(use_scale=True)([inputs, inputs]))
    model.set_weights([model.get_weights()[0] + 9])
    assert not initkit.initialize(model, seed=0, layers="*").left_alone
    assert np.square(model.get_weights()[0]).sum() == pytest.approx(1, rel=0.4)


def test_padding_does_not_count():
    model = keras.Sequential([layers.Masking(), layers.Dense(16)])
    x = noise(32, 8, 16) * (np.arange(8) < 2)[:, None]
    initkit.initialize(model, x)
    assert mean_square(model(x)[:, :2]) == pytest.approx(1, rel=0.01)


class Tied(keras.Model):
    def __init__(self):
        super().__init__()
        self.table, self.norm = layers.Embedding(200, 64), layers.LayerNormalization()

    def call(self, ids):
        return ops.matmul(self.norm(self.table(ids)), ops.transpose(self.table.embeddings))


def test_an_embedding_has_unit_variance_unless_it_also_makes_the_logits():
    ids = np.random.default_rng(0).integers(200, size=(16, 9))
    plain, tied = alone(layers.Embedding(200, 64), (None,)), Tied()
    initkit.initialize(plain)
    initkit.initialize(tied, ids)
    assert mean_square(plain(ids)) == pytest.approx(1, rel=0.1)
    assert mean_square(tied(ids)) < 2


def test_normalizations_and_slopes_start_afresh():
    norms = [layers.BatchNormalization(), layers.GroupNormalization(2), layers.RMSNormalization()]
    model = keras.Sequential([keras.Input((6,)), *norms, layers.LayerNormalization(), layers.PReLU()])
    fresh = model.get_weights()
    model.set_weights([weight + 3 for weight in fresh])
    assert not initkit.initialize(model, noise(16, 6) + 2, layers="*").left_alone
    assert all(map(np.array_equal, model.get_weights(), fresh))


def test_a_highway_stack_starts_near_the_identity():
    model, x = keras.Sequential([initkit.layers.Highway() for _ in range(60)]), noise(32, 16)
    initkit.initialize(model, x)
    assert np.corrcoef(to_numpy(model(x)).ravel(), x.ravel())[0, 1] > 0.9
    assert mean_square(model(x)) > 0.4


class Mine(layers.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def build(self, shape):
        self.w = self.add_weight((shape[-1], shape[-1]), "ones", name="w")
        self.b = self.add_weight((shape[-1],), "ones")
        self.temperature = self.add_weight((), "ones", name="temperature")

    def call(self, x):
        return self.function(x, ops.matmul(x, self.w) * self.temperature + self.b)


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [
        (lambda x, z: ops.relu(z), 0.95, 1.05),
        (lambda x, z: ops.gelu(z) / 50, 0.95, 1.05),
        (lambda x, z: ops.tanh(z), 0.3, 0.5),
        (lambda x, z: x + z, 9, 18),
        (lambda x, z: ops.normalize(z), 0.031, 0.032),
    ],
    ids=["relu", "scaled", "bounded", "residual", "normalized"],
)
def test_a_custom_layer_is_scaled_by_measurement(function, low, high):
    model, x = keras.Sequential([Mine(function) for _ in range(12)]), 3 * noise(64, 32)
    report = initkit.initialize(model, x, seed=0)
    assert low < mean_square(model(x)) < high
    assert list(report.left_alone) == [f"{layer.name}/temperature" for layer in model.layers]
    assert f"Left alone (no rule for it, and measuring gives no scale): {model.layers[0].name}/" in str(
        report
    )


@pytest.mark.backends("tensorflow")
def test_a_converted_model_starts_afresh_with_its_normalizations():
    import tf1_compat
    import tf1_compat.v1 as tf

    def network(x, is_training):
        for _ in range(3):
            x = tf.nn.relu(tf.layers.batch_normalization(tf.layers.dense(x, 16), training=is_training))
        return tf.layers.dense(x, 16)

    models = [tf1_compat.from_function(network, [keras.Input((8,))]) for _ in range(2)]
    models[1].set_weights([weight + noise(*weight.shape) ** 2 for weight in models[1].get_weights()])
    for model in models:
        assert not initkit.initialize(model, noise(64, 8), seed=0, layers="*").left_alone
    assert all(map(np.array_equal, *(model.get_weights() for model in models)))
    assert mean_square(models[1](noise(64, 8), training=True)) == pytest.approx(1, rel=0.02)


def test_a_lone_gamma_is_no_normalization():
    class Gain(layers.Layer):
        def build(self, shape):
            self.gamma = self.add_weight(shape[-1:], keras.initializers.Constant(1e-4), name="gamma")

        def call(self, x):
            return x * self.gamma

    assert list(initkit.initialize(alone(Gain(name="gain"), (4,))).left_alone) == ["gain/gamma"]


def test_a_subclass_of_dense_is_not_taken_for_one():
    class Doubled(layers.DepthwiseConv1D):
        def call(self, x):
            return 2 * super().call(x) + 0.0 * x[:, :1]

    model, x = alone(Doubled(3), (9, 32)), noise(16, 9, 32)
    initkit.initialize(model, x)
    assert mean_square(model(x)) == pytest.approx(1, rel=0.02)


def test_a_layer_that_is_applied_to_its_own_output_stays_finite_and_alive():
    h = inputs = keras.Input((64,))
    shared = layers.Dense(64, "relu")
    for _ in range(16):
        h = shared(h)
    model, x = keras.Model(inputs, h), noise(64, 64)
    initkit.initialize(model, x, seed=0)
    assert 0.01 < mean_square(model(x)) < 100
