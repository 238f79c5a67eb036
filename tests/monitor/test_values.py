"""What the monitor logs, against values worked out independently."""

import backprop
import keras
import numpy as np
import pytest
from helpers import BACKEND, compiled, data, fit, mlp, read_events, scalars_at, to_numpy
from hypothesis import given
from hypothesis import strategies as st
from keras import layers, ops
from scipy.special import expit, softmax

from keras_initkit.signal import backends
from keras_initkit.signal.histograms import histograms

MODES = [{"jit_compile": False}, {"run_eagerly": True}, {"steps_per_execution": 2}]
if BACKEND != "torch":  # torch.compile has a test of its own, as it takes half a minute
    MODES += [{"jit_compile": True}, {"jit_compile": True, "steps_per_execution": 3}]


def without(prefix, scalars):
    return {tag: value for tag, value in scalars.items() if not tag.startswith(prefix)}


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_every_scalar_of_every_step_matches_numpy(tmp_path, mode):
    model, (x, y) = mlp(**mode), data(rows=56)
    model.layers[0].bias.assign([-50, -50, 0, 0, 0, 0, 0, 0.5])
    weights = model.get_weights()
    fit(model, tmp_path, x, y, batch_size=16)
    for step in range(4):  # The last batch is short.
        batch = slice(16 * step, 16 * step + 16)
        expected, _, weights = backprop.step(weights, x[batch], y[batch])
        assert scalars_at(tmp_path, step) == pytest.approx(expected, rel=1e-3)
    assert expected["dead_fraction/first"] >= 0.25
    assert expected["saturated_fraction/second"] > 0
    for actual, weight in zip(model.get_weights(), weights, strict=True):
        np.testing.assert_allclose(actual, weight, atol=1e-5)


def test_histograms_follow_the_tensors(tmp_path):
    model, (x, y) = mlp(), data(rows=2048)
    _, tensors, _ = backprop.step(model.get_weights(), x, y)
    fit(model, tmp_path, x, y, batch_size=2048)
    events = read_events(tmp_path)
    for tag, tensor in tensors.items():
        left, right, counts = events[tag][0].T
        assert counts.sum() == pytest.approx(tensor.size)
        assert tensor.min() - 1e-5 <= left[0] <= right[-1] <= tensor.max() + 1e-5
        if tensor.any():
            below = np.mean(tensor.reshape(-1, 1) <= right + 1e-4 * tensor.std(), axis=0)
            np.testing.assert_allclose(counts.cumsum() / tensor.size, below, atol=0.08, err_msg=tag)


@given(st.lists(st.floats(width=32), min_size=1, max_size=40))
def test_a_histogram_holds_every_finite_value_and_nothing_else(values):
    picks = np.float32([values])
    finite = picks[np.isfinite(picks)]
    (buckets,) = histograms(picks, np.array([finite.size]))
    assert np.isfinite(buckets).all()
    assert buckets[:, 2].sum() == pytest.approx(finite.size)
    if finite.size:
        assert buckets[0, 0] == finite.min()


def test_large_weights_and_a_tiny_variance_on_a_large_mean(tmp_path):
    x = 1000 + 0.01 * data(rows=300, features=200)[0]
    model = keras.Sequential(
        [keras.Input((200,)), layers.Identity(name="same"), layers.Dense(100, name="wide")]
    )
    compiled(model, keras.optimizers.SGD(1e-6), loss="mse")
    before = model.get_weights()[0]
    fit(model, tmp_path, x, np.zeros((300, 100)), batch_size=300)
    scalars, change = scalars_at(tmp_path), model.get_weights()[0] - before
    assert scalars["activation_variance/same"] == pytest.approx(np.float64(x).var(), rel=1e-2)
    assert scalars["weight_variance/wide/kernel"] == pytest.approx(before.var(), rel=1e-4)
    assert scalars["update_ratio/wide/kernel"] == pytest.approx(
        np.linalg.norm(change) / np.linalg.norm(before), 1e-4
    )


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: keras.optimizers.SGD(0.1, clipnorm=1e-3),
        lambda: keras.optimizers.Adam(loss_scale_factor=512.0),
        lambda: keras.optimizers.SGD(0.1, gradient_accumulation_steps=2),
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)),
    ],
)
def test_gradients_come_before_scaling_clipping_and_accumulation(tmp_path, optimizer):
    model, (x, y) = mlp(optimizer()), data()
    before = model.get_weights()
    fit(model, tmp_path, x, y)
    scalars, expected = scalars_at(tmp_path), backprop.step(before, x, y)[0]
    assert without("update", scalars) == pytest.approx(without("update", expected), rel=1e-3)
    change = np.linalg.norm(model.get_weights()[0] - before[0]) / np.linalg.norm(before[0])
    accumulating = model.optimizer.gradient_accumulation_steps
    ratio = scalars.get("update_ratio/first/kernel")
    assert ratio == (None if accumulating else pytest.approx(change, rel=1e-3))


@pytest.mark.parametrize(("policy", "tolerance"), [("mixed_float16", 0.03), ("mixed_bfloat16", 0.2)])
def test_mixed_precision(tmp_path, policy, tolerance):
    keras.config.set_dtype_policy(policy)
    model, (x, y) = mlp(), data()
    expected = backprop.step(model.get_weights(), x, y)[0]
    fit(model, tmp_path, x, y)
    variances = {tag: value for tag, value in scalars_at(tmp_path).items() if "variance" in tag}
    assert variances == pytest.approx({tag: expected[tag] for tag in variances}, rel=tolerance)
    assert len(variances) == 18


def test_a_variance_beyond_float16(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    model = keras.Sequential([keras.Input((6,)), layers.Rescaling(1e3, name="big"), layers.Dense(3)])
    x, y = data()
    fit(compiled(model), tmp_path, x, y)
    assert scalars_at(tmp_path)["activation_variance/big"] == pytest.approx(x.var() * 1e6, rel=1e-2)


def test_a_step_that_the_loss_scaler_skips_is_no_finding(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    model = mlp(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.01), initial_scale=2.0**24))
    monitor = fit(model, tmp_path, *data(rows=512))
    events = read_events(tmp_path)
    assert monitor.report.findings == []
    assert list(events["activation_variance/first"]) == list(range(16))
    assert 0 < min(events["gradient_variance/first"]) < 15
    assert np.isfinite(list(events["gradient_variance/first"].values())).all()


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_the_loss_still_reads_the_logits(tmp_path, activation, separate):
    def build():
        dense = layers.Dense(3, None if separate else activation, name="dense" if separate else "out")
        model = keras.Sequential(
            [keras.Input((3,)), dense, *[layers.Activation(activation, name="out")][:separate]]
        )
        dense.kernel.assign(np.eye(3))
        return compiled(model, loss="categorical_crossentropy" if activation == "softmax" else "bce")

    x, labels = data(features=3)
    x[0], y = [30, -30, 0], np.eye(3, dtype="float32")[labels]  # beyond where probabilities are clipped
    y[0] = [0, 1, 0]
    plain, watched = build().fit(x, y, verbose=0, shuffle=False).history, build()
    fit(watched, tmp_path, x, y)
    assert watched.history.history["loss"] == pytest.approx(plain["loss"])
    if BACKEND == "tensorflow":  # The others' losses read the probabilities.
        gradient = (softmax(x, 1) - y) / 32 if activation == "softmax" else (expit(x) - y) / 96
        assert scalars_at(tmp_path)["gradient_variance/out"] == pytest.approx(gradient.var(), rel=1e-3)
    else:
        assert scalars_at(tmp_path)["gradient_variance/out"] > 0


def test_padding_is_left_out(tmp_path):
    def scalars(tokens, folder):
        keras.utils.set_random_seed(0)
        model = keras.Sequential(
            [
                keras.Input((None,), dtype="int32"),
                layers.Embedding(20, 6, mask_zero=True, embeddings_initializer="he_normal", name="embedding"),
                layers.Dense(16, "relu", bias_initializer="random_normal", name="relu"),
                layers.Dense(
                    5, "tanh", kernel_initializer=keras.initializers.RandomNormal(0, 3), name="tanh"
                ),
                layers.LSTM(3, name="lstm"),
            ]
        )
        fit(compiled(model), tmp_path / folder, tokens, data()[1])
        return scalars_at(tmp_path / folder)

    tokens = np.random.default_rng(0).integers(1, 20, (32, 2))
    expected = scalars(tokens, "short")
    assert scalars(np.pad(tokens, [(0, 0), (0, 6)]), "padded") == pytest.approx(expected, rel=1e-3, abs=1e-12)
    assert expected["weight_gradient_variance/embedding/embeddings"] > 0


def test_padding_is_left_out_of_a_recurrent_layers_sequences(tmp_path):
    def variances(x, folder):
        keras.utils.set_random_seed(0)
        both = layers.Bidirectional(layers.GRU(4, return_sequences=True, name="gru"), name="both")
        model = keras.Sequential(
            [keras.Input((None, 3)), layers.Masking(), both, layers.GlobalMaxPooling1D()]
        )
        fit(compiled(model), tmp_path / folder, x, data()[1])
        names = ("both", "both/forward_gru", "both/backward_gru")
        return [scalars_at(tmp_path / folder)[f"activation_variance/{name}"] for name in names]

    x = data()[0].reshape(32, 2, 3)
    assert variances(np.pad(x, [(0, 0), (0, 6), (0, 0)]), "padded") == pytest.approx(
        variances(x, "short"), 1e-4
    )


def test_an_embeddings_sparse_gradient_counts_every_row(tmp_path):
    model = keras.Sequential([keras.Input((), dtype="int32"), layers.Embedding(50, 2, name="table")])
    compiled(model, loss=lambda y, out: ops.sum(out, axis=-1))
    fit(model, tmp_path, np.array([1, 1, 1, 7]), np.zeros(4))
    expected = np.bincount([1, 1, 1, 7], minlength=50).var() / 16
    assert scalars_at(tmp_path)["weight_gradient_variance/table/embeddings"] == pytest.approx(
        expected, rel=1e-4
    )


def test_an_identity_gets_only_the_gradient_that_flows_through_it(tmp_path):
    inputs = keras.Input((6,))
    h = layers.Dense(2, name="dense")(inputs)
    model = keras.Model(inputs, 2 * layers.Identity(name="same")(h) + h)
    y = data(features=2)[0]
    fit(compiled(model, loss=lambda y, out: ops.sum(y * out, axis=-1)), tmp_path, data()[0], y)
    scalars = scalars_at(tmp_path)
    assert scalars["gradient_variance/same"] == pytest.approx((2 * y / 32).var(), rel=1e-4)
    assert scalars["gradient_variance/dense"] == pytest.approx((3 * y / 32).var(), rel=1e-4)


def test_dead_units_are_channels_in_either_layout(tmp_path):
    x = np.abs(np.random.default_rng(0).normal(size=(8, 4, 3, 3))).astype("float32")
    x[:, :3] *= -1
    pool = layers.ZeroPadding2D(0, data_format="channels_first")
    model = keras.Sequential(
        [keras.Input((4, 3, 3)), pool, layers.ReLU(name="relu"), layers.Flatten(), layers.Dense(3)]
    )
    fit(compiled(model), tmp_path, x, data(8)[1])
    assert scalars_at(tmp_path)["dead_fraction/relu"] == 0.75


def test_moving_statistics_are_logged_as_the_step_found_them(tmp_path):
    model = compiled(
        keras.Sequential([layers.BatchNormalization(momentum=0.5, name="norm"), layers.Dense(3)])
    )
    x, y = data(rows=64)
    fit(model, tmp_path, x, y)
    series = read_events(tmp_path)["weight_variance/norm/moving_mean"]
    assert series == pytest.approx({0: 0, 1: (x[:32].mean(0) / 2).var()}, rel=1e-3)
    assert to_numpy(model.layers[0].moving_mean).any()


def test_padding_is_left_out_inside_attention_and_after_a_recurrent_layer(tmp_path):
    def activations(tokens, folder):
        keras.utils.set_random_seed(0)
        inputs = keras.Input((None,), dtype="int32")
        h = layers.Embedding(20, 6, mask_zero=True, embeddings_initializer="he_normal", name="embed")(inputs)
        h = layers.MultiHeadAttention(2, 3, dropout=1e-9, name="mha")(h, h)
        h = layers.Dense(3, name="after")(layers.GRU(4, return_sequences=True, name="gru")(h))
        model = compiled(keras.Model(inputs, h), loss=lambda y, out: ops.sum(out[:, 0], axis=-1))
        fit(model, tmp_path / folder, tokens, data()[1])
        scalars = scalars_at(tmp_path / folder)
        return [value for tag, value in scalars.items() if tag.startswith("activation_variance")]

    tokens = np.random.default_rng(0).integers(1, 20, (32, 3))
    expected = activations(tokens, "short")
    assert len(expected) == 10
    assert activations(np.pad(tokens, [(0, 0), (0, 9)]), "padded") == pytest.approx(expected, rel=1e-3)


@pytest.mark.backends("tensorflow", "torch")
@pytest.mark.parametrize("discarded", [False, True])
def test_a_loss_that_is_differentiated_in_parts(tmp_path, discarded):
    def loss(y, outputs):
        return ops.mean(ops.sparse_categorical_crossentropy(y, outputs, from_logits=True))

    def tensorflow_gradients(model, x, y):
        import tensorflow as tf

        with tf.GradientTape(persistent=True) as tape:
            outputs = model(x)
            losses = [share * loss(y, outputs) for share in shares]
        passes = [tape.gradient(part, model.trainable_weights) for part in losses]
        return [sum(parts[discarded:]) for parts in zip(*passes, strict=True)]

    def torch_gradients(model, x, y):
        outputs = model(x)
        for index, share in enumerate(shares):
            if index == discarded:
                model.zero_grad()
            (share * loss(y, outputs)).backward(retain_graph=True)
        return [weight.value.grad for weight in model.trainable_weights]

    class InParts(keras.Sequential):
        def train_step(self, batch):
            gradients = (torch_gradients if BACKEND == "torch" else tensorflow_gradients)(self, *batch)
            with backends.load().eagerly():
                self.optimizer.apply(gradients, self.trainable_weights)
            return {}

    shares = [5.0, 0.75, 0.25] if discarded else [0.75, 0.25]
    model, (x, y) = compiled(InParts([keras.Input((6,)), *mlp().layers])), data()
    expected = backprop.step(model.get_weights(), x, y)[0]
    fit(model, tmp_path, x, y)
    assert scalars_at(tmp_path) == pytest.approx(expected, rel=1e-3)
