"""Deep models keep their activations and gradients level, however they are written."""

import keras
import numpy as np
import pytest
from helpers import BACKEND, compiled, to_numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers, ops
from sklearn.datasets import load_digits

import keras_initkit as initkit

# The choices are made on the host, and TensorFlow and JAX would spend minutes on these deep models.
one_backend = pytest.mark.backends("torch")
with_and_without_data = pytest.mark.parametrize("measured", [True, False], ids=["measured", "theory"])


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def spread(report, kind, field):
    """The largest value over the smallest, among the layers of one kind before the head."""
    values = [getattr(layer, field) for layer in report.layers[:-1] if layer.type == kind]
    assert len(values) > 2
    return max(values) / min(values)


def assert_level(model, x, kind, *, measured=True, activations=2.0, gradients=5.0):
    initkit.initialize(model, x if measured else None, seed=0)
    report = initkit.diagnose(model, x)
    assert spread(report, kind, "activation_variance") < activations
    assert spread(report, kind, "gradient_variance") < gradients
    assert not report.findings


def stack(shape, depth, block):
    body = [layer for _ in range(depth) for layer in keras.tree.flatten(block())]
    return keras.Sequential([keras.Input(shape), *body, layers.Flatten(), layers.Dense(10)])


def snake(z):
    return z + ops.square(ops.sin(z))


@one_backend
@with_and_without_data
@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "gelu", "mish", "selu", "softplus", snake])
def test_a_plain_mlp(activation, measured):
    model = stack((33,), 24, lambda: layers.Dense(33, activation))
    assert_level(model, noise(128, 33), "Dense", measured=measured)


@one_backend
@with_and_without_data
def test_sigmoids_without_biases(measured):
    model = stack((32,), 24, lambda: layers.Dense(32, "sigmoid", use_bias=False))
    assert_level(model, noise(128, 32), "Dense", measured=measured)


@one_backend
@with_and_without_data
@pytest.mark.parametrize("activation", [None, "tanh"])
def test_a_stack_of_gated_units_starts_out_linear(activation, measured):
    h = inputs = keras.Input((32,))
    for _ in range(20):
        h = layers.Dense(32, activation)(h) * layers.Dense(32, "sigmoid")(h)
    model, x = keras.Model(inputs, layers.Dense(32)(h)), noise(256, 32)
    initkit.initialize(model, x if measured else None, seed=0)
    y = to_numpy(model(x))
    assert 0.3 < y.var() < 3
    assert (y - x @ np.linalg.lstsq(x, y)[0]).var() < 0.5 * y.var()


@one_backend
@settings(max_examples=15)
@given(st.integers(13, 150), st.integers(16, 70), st.sampled_from(["silu", "elu", "exponential", "softsign"]))
def test_any_depth_and_width(depth, width, activation):
    model = stack((width,), depth, lambda: layers.Dense(width, activation))
    assert_level(model, noise(128, width), "Dense", gradients=10)


@one_backend
@pytest.mark.parametrize(
    "between",
    [
        lambda: layers.LeakyReLU(0.1),
        lambda: layers.PReLU(),
        lambda: layers.Lambda(lambda z: ops.maximum(z, 0)),
        lambda: [layers.BatchNormalization(), layers.ReLU()],
        lambda: [layers.ReLU(), layers.LayerNormalization()],
    ],
)
def test_activations_and_normalizations_as_layers(between):
    assert_level(stack((32,), 30, lambda: [layers.Dense(32), between()]), noise(128, 32), "Dense")


@one_backend
@with_and_without_data
@pytest.mark.parametrize(
    "convolution",
    [
        lambda: layers.Conv1D(16, 3, padding="same", activation="relu"),
        lambda: layers.Conv1D(16, 2, padding="causal", dilation_rate=2, activation="relu"),
        lambda: layers.Conv1D(16, 3, padding="same", groups=2, activation="gelu"),
        lambda: layers.Conv1D(16, 4, padding="same", activation="sigmoid"),
        lambda: layers.SeparableConv1D(16, 3, padding="same", activation="relu"),
        lambda: layers.Conv1DTranspose(16, 3, padding="same", activation="relu"),
        lambda: layers.Conv1DTranspose(16, 2, padding="same", activation="relu"),
    ],
)
def test_a_plain_cnn(convolution, measured):
    model = stack((6, 16), 16, convolution)
    assert_level(model, noise(64, 6, 16), type(model.layers[0]).__name__, measured=measured)


@pytest.mark.parametrize("width", [2, 3])
def test_the_narrowest_relu_stacks_stay_alive(width):
    assert_level(stack((width,), 8, lambda: layers.Dense(width, "relu")), noise(64, width), "Dense")


def test_mirrored_pairs_get_through_pooling_and_flattening():
    def stage():
        return [
            *(layers.Conv2D(8, 3, padding="same", activation="relu") for _ in range(7)),
            layers.AveragePooling2D(2),
        ]

    model, x = stack((8, 8, 2), 2, stage), noise(16, 8, 8, 2)
    initkit.initialize(model, seed=0)
    np.testing.assert_allclose(
        to_numpy(model(x - x[::-1])), to_numpy(model(x) - model(x[::-1].copy())), atol=1e-4
    )


def native_relu(z):
    """The backend's own function, which leaves no trace in Keras."""
    module = __import__(BACKEND)
    return (module if BACKEND == "torch" else module.nn).relu(z)


class Subclass(keras.Model):
    def __init__(self, count, step):
        super().__init__()
        self.stem, self.head, self.step = layers.Dense(32), layers.Dense(10), step
        self.hidden = [layers.Dense(32) for _ in range(count)]

    def call(self, x):
        h = self.stem(x)
        for first, second in zip(self.hidden[::2], self.hidden[1::2], strict=True):
            h = self.step(h, first, second)
        self.__dict__["stream"] = h
        return self.head(native_relu(h))


@with_and_without_data
def test_a_subclass_that_uses_its_backend_directly(measured):
    model, x = Subclass(24, lambda h, f, g: g(native_relu(f(native_relu(h))))), noise(128, 32)
    model(x)
    assert_level(model, x, "Dense", measured=measured)


@with_and_without_data
@pytest.mark.parametrize(
    "step",
    [
        lambda h, f, g: h + g(native_relu(f(native_relu(h)))),
        lambda h, f, g: native_relu(h + g(native_relu(f(h)))),
        lambda h, f, g: h + ops.tanh(f(h)) + ops.tanh(g(h)),
        lambda h, f, g: h + ops.silu(f(h)) * g(h),
    ],
    ids=["pre-activation", "post-activation", "parallel", "gated"],
)
def test_a_residual_stream_in_a_subclass_stays_level(step, measured):
    model, x = Subclass(40, step), noise(128, 32)
    model(x)
    initkit.initialize(model, x if measured else None, seed=0)
    model(x)
    assert 0.3 < to_numpy(ops.mean(ops.square(model.stream))) < 2
    assert all(to_numpy(layer.kernel).any() for layer in model.hidden)


@pytest.mark.parametrize("normalized", [False, True])
def test_a_projection_shortcut_is_not_shrunk_with_the_branches(normalized):
    def convolve(h, filters, strides=1, name=None):
        h = layers.Conv1D(filters, 3, strides, "same", name=None if normalized else name)(h)
        return layers.BatchNormalization(name=name)(h) if normalized else h

    inputs = keras.Input((8, 3))
    h = layers.ReLU()(convolve(inputs, 16))
    for block, (filters, strides) in enumerate([(16, 1), (16, 1), (32, 2), (32, 1)]):
        branch = convolve(layers.ReLU()(convolve(h, filters, strides)), filters, name=f"end_{block}")
        h = layers.ReLU()(branch + (convolve(h, filters, strides, "shortcut") if strides > 1 else h))
    report = initkit.initialize(keras.Model(inputs, layers.Dense(3)(h)), noise(64, 8, 3), seed=0)
    squares = {row.name: row.activation_variance + row.activation_mean**2 for row in report.layers}
    assert squares["shortcut"] == pytest.approx(1, rel=0.02)
    for block in range(4):
        assert squares[f"end_{block}"] == pytest.approx(1 / 4 if normalized else 1 / 16, rel=0.02)


def test_a_post_norm_transformer_keeps_its_tokens_apart():
    inputs = keras.Input((12,), dtype="int32")
    h = layers.Embedding(50, 16)(inputs)
    for _ in range(6):
        h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 8)(h, h))
        h = layers.LayerNormalization()(h + layers.Dense(16)(layers.Dense(32, "gelu")(h)))
    model, x = keras.Model(inputs, h), np.random.default_rng(0).integers(50, size=(32, 12))
    initkit.initialize(model, x, seed=0)
    assert to_numpy(model(x)).var(axis=1).mean() > 0.75


@one_backend
def test_dropout_is_made_up_for():
    model = stack((64,), 20, lambda: [layers.Dense(64, "relu"), layers.Dropout(0.2)])
    assert_level(model, noise(256, 64), "Dense")


@one_backend
@pytest.mark.parametrize("activation", ["gelu", "sigmoid"])
def test_a_deep_network_learns_real_data_where_the_default_does_not(activation):
    x, y = load_digits(return_X_y=True)
    x = ((x - x.mean()) / x.std()).astype("float32")
    model = compiled(stack((64,), 25, lambda: layers.Dense(32, activation)), keras.optimizers.SGD(3e-3, 0.9))
    default = min(model.fit(x, y, epochs=2, verbose=0).history["loss"])
    initkit.initialize(model, x, seed=0)
    assert min(model.fit(x, y, epochs=2, verbose=0).history["loss"]) < default / 2


def test_a_narrowing_first_layer_keeps_the_datas_main_axes_but_does_not_chase_noise():
    def kept(x, train):
        model = stack((64,), 14, lambda: layers.Dense(16, "tanh"))
        initkit.initialize(model, x[:train], seed=0)
        basis = np.linalg.qr(to_numpy(model.layers[0].kernel))[0]
        return (x[:train] @ basis).var(axis=0).sum() / x[:train].var(axis=0).sum()

    assert kept(load_digits().data, 256) > 0.7
    assert kept(noise(64, 64), 64) == pytest.approx(16 / 64, rel=0.15)
