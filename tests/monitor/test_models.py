"""Every kind of model is covered, and trains as it would without the monitor."""

import re

import keras
import numpy as np
import pytest
from gan import GAN
from helpers import BACKEND, compiled, data, fit, layers_with, logged_steps, mlp, scalars_at
from keras import layers, ops

X, Y = data(rows=64)
TOKENS = np.random.default_rng(0).integers(0, 9, (64, 5))


class Block(layers.Layer):
    def build(self, shape):  # Its sublayer does not exist until the first call.
        self.proj = layers.Dense(6, "gelu", name="proj")

    def call(self, x):
        return x + self.proj(x)


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [Block(name="encoder"), Block(name="decoder")]
        self.twins = [layers.Dense(6, name="twin"), layers.Dense(3, name="twin")]

    def call(self, x):
        for layer in [*self.blocks, *self.twins]:
            x = layer(x)
        return x


def subclassed():
    return (
        compiled(Subclassed()),
        X,
        Y,
        {"encoder", "encoder/proj", "decoder", "decoder/proj", "twin", "twin_1"},
    )


def unbuilt_sequential():
    stack = [layers.Dense(8, name="a"), layers.BatchNormalization(name="b"), layers.Dropout(0.5, name="c")]
    return compiled(keras.Sequential([*stack, layers.Dense(3, name="d")])), X, Y, set("abcd")


def residual_with_bare_operations():
    inputs = keras.Input((6,))
    h = layers.Dense(3, name="stem")(inputs)
    model = keras.Model(inputs, h + ops.relu(layers.Dense(3, name="branch")(h)))
    return compiled(model), X, Y, {"stem", "branch", "relu", "add"}


def shared_towers_with_two_outputs():
    tower = keras.Sequential([keras.Input((6,)), layers.Dense(4, name="proj")], name="tower")
    inputs = {name: keras.Input((6,), name=name) for name in "lr"}
    outputs = [layers.Dense(3, name=f"{name}_head")(tower(inputs[name])) for name in "lr"]
    names = {"tower", "tower/proj", "tower/call_1", "tower/proj/call_1", "l_head", "r_head"}
    return (
        compiled(keras.Model(inputs, outputs), loss=["mse", "mae"]),
        {"l": X, "r": -X},
        [X[:, :3]] * 2,
        names,
    )


def attention_with_a_mask():
    inputs = keras.Input((5,), dtype="int32")
    h = layers.Embedding(9, 4, mask_zero=True, name="embed")(inputs)
    h = layers.GlobalAveragePooling1D(name="pool")(
        layers.MultiHeadAttention(2, 2, dropout=0.1, name="mha")(h, h)
    )
    parts = {f"mha/{part}" for part in ("query", "key", "value", "attention_output", "softmax", "dropout")}
    return compiled(keras.Model(inputs, h), loss="mse"), TOKENS, X[:, :4], {"embed", "mha", "pool", *parts}


def recurrent():
    inputs = keras.Input((5,), dtype="int32")
    h = layers.Embedding(9, 4, mask_zero=True, name="embed")(inputs)
    h = layers.Bidirectional(layers.GRU(2, return_sequences=True, name="gru"), name="both")(h)
    h = layers.TimeDistributed(keras.Sequential([layers.Dense(4)]), name="each")(h)
    output, _, cell = layers.LSTM(3, return_state=True, name="lstm")(h)
    names = {"embed", "both", "both/forward_gru", "both/backward_gru", "each", "lstm", "add"}
    return compiled(keras.Model(inputs, output + cell)), TOKENS, Y, names | {"lstm/output_1", "lstm/output_2"}


def rematerialized():
    class Recomputed(layers.Layer):
        def build(self, shape):
            self.inner = layers.Dense(6, "tanh", name="inner")
            self.inner.build(shape)

        def call(self, x):
            return keras.remat(lambda h: self.inner(h))(x)

    # On TensorFlow, Keras itself can't train under a RematScope.
    with keras.RematScope(mode=None if BACKEND == "tensorflow" else "full"):
        model = keras.Sequential([keras.Input((6,)), Recomputed(name="block"), layers.Dense(3, name="head")])
    return compiled(model), X, Y, {"block", "head"}


def in_a_loop():
    class Looped(layers.Layer):
        def build(self, shape):
            self.inner = layers.Dense(6, "tanh", name="inner")
            self.inner.build(shape)

        def call(self, x):
            return ops.fori_loop(0, 2, lambda _, h: self.inner(h), x)

    model = keras.Sequential([keras.Input((6,)), Looped(name="loop"), layers.Dense(3, name="head")])
    eager = {"loop/inner", "loop/inner/call_1"} if BACKEND == "torch" else set()
    return compiled(model), X, Y, {"loop", "head", *eager}


def awkward_calls():
    class Split(layers.Layer):
        def call(self, x):
            return {"z": 2 * x, "a": x}

    class Awkward(keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.split = layers.Dense(4, name="first"), Split(name="split")
            self.idle, self.mapped = layers.Dense(8, name="idle"), layers.Activation("tanh", name="mapped")
            self.last = layers.Dense(3, name="last")

        def call(self, x):
            h = ops.concatenate(
                list(self.split(self.first(x)).values()), axis=-1
            )  # relies on the dict's order
            h = h + ops.sum(self.idle(h[:0]))  # an expert that gets no tokens
            return self.last(ops.vectorized_map(self.mapped, h))

    return compiled(Awkward()), X, Y, {"first", "split", "split/output_1", "last"}


def gan():
    calls = {"gen": 2, "gen/g": 2, "critic": 4, "critic/c": 4, "critic/out": 4}
    return GAN(), X, None, {f"{name}/call_{n}" if n else name for name in calls for n in range(calls[name])}


@pytest.mark.parametrize(
    "case",
    [
        subclassed,
        unbuilt_sequential,
        residual_with_bare_operations,
        shared_towers_with_two_outputs,
        attention_with_a_mask,
        recurrent,
        rematerialized,
        in_a_loop,
        awkward_calls,
        gan,
    ],
)
def test_every_layer_is_logged_and_training_is_unchanged(tmp_path, case):
    def build():
        keras.backend.clear_session(free_memory=False)
        keras.utils.set_random_seed(1)
        return case()

    plain, x, y, _ = build()
    plain.fit(x, y, batch_size=16, shuffle=False, verbose=0)
    watched, x, y, names = build()
    fit(watched, tmp_path, x, y, batch_size=16, every=2)

    for actual, expected in zip(watched.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert logged_steps(tmp_path) == [0, 2]
    scalars = scalars_at(tmp_path)
    assert layers_with("activation_variance", scalars) == names
    # Not among them: an LSTM state that nothing uses, and the generator while the critic learns.
    assert layers_with("gradient_variance", scalars) >= names - {"lstm/output_1", "gen", "gen/g"}
    assert len(layers_with("weight_variance", scalars)) == len(watched.weights)
    assert len(layers_with("weight_gradient_variance", scalars)) == len(watched.trainable_weights)
    assert np.isfinite(list(scalars.values())).all()


def test_each_of_a_gans_gradients_loses_its_own_optimizers_scale(tmp_path):
    fit(GAN(), tmp_path / "plain", X)
    fit(GAN(scales=(8.0, 512.0)), tmp_path / "scaled", X)
    expected = scalars_at(tmp_path / "plain")
    assert scalars_at(tmp_path / "scaled") == pytest.approx(expected, rel=1e-3, abs=1e-12)


def test_a_frozen_trunk_has_activations_and_weights_but_no_gradients(tmp_path):
    model = mlp()
    model.layers[0].trainable = False
    fit(compiled(model), tmp_path, X, Y)
    fields = {tag.split("/")[0] for tag in scalars_at(tmp_path) if "/first" in tag}
    assert fields == {"activation_mean", "activation_variance", "dead_fraction", "weight_variance"}


def test_a_quantized_layer_is_seen_though_it_bypasses_call(tmp_path):
    model = mlp()
    model.layers[0].quantize("int8")
    fit(compiled(model), tmp_path, X, Y)
    assert scalars_at(tmp_path)["activation_variance/first"] > 0


@pytest.mark.backends("tensorflow")
def test_methods_under_their_own_tf_function(tmp_path):
    import tensorflow as tf

    class Decorated(Subclassed):
        @tf.function
        def train_step(self, data):
            return super().train_step(data)

        @tf.function
        def call(self, x):
            if tf.reduce_sum(x) > 1e9:  # needs AutoGraph
                x = -x
            return super().call(x)

    model = compiled(Decorated())
    Subclassed.call(model, tf.constant(X))  # builds the layers
    model.fit(X, Y, verbose=0)
    fit(model, tmp_path, X, Y)
    assert scalars_at(tmp_path, step=2)["gradient_variance/encoder/proj"] > 0


@pytest.mark.backends("jax")
def test_forward_mode_differentiation_inside_the_model(tmp_path):
    import jax

    class Slope(Block):
        def call(self, x):
            return jax.jvp(self.proj, (x,), (x,))[1]

    fit(compiled(keras.Sequential([keras.Input((6,)), Slope(name="slope")])), tmp_path, X, Y)
    assert scalars_at(tmp_path)["gradient_variance/slope"] > 0


@pytest.mark.backends("torch")
def test_torch_compile(tmp_path):
    plain, watched = mlp(), mlp(jit_compile=True)
    plain.fit(X, Y, batch_size=16, shuffle=False, verbose=0)
    fit(watched, tmp_path, X, Y, batch_size=16, every=2)
    assert logged_steps(tmp_path) == [0, 2]
    np.testing.assert_allclose(watched.get_weights()[0], plain.get_weights()[0], atol=1e-5)


@pytest.mark.parametrize(
    ("layers_argument", "names"),
    [
        ("*coder/proj", {"encoder/proj", "decoder/proj"}),
        ("proj", {"encoder/proj", "decoder/proj"}),
        (re.compile("^enc"), {"encoder", "encoder/proj"}),
        (Block, {"encoder", "decoder"}),
        (lambda layer: getattr(layer, "units", None) == 3, {"twin_1"}),
        (["decoder", "twin_1"], {"decoder", "twin_1"}),
    ],
)
def test_layers_picks_by_pattern_class_or_predicate(tmp_path, layers_argument, names):
    fit(compiled(Subclassed()), tmp_path, X, Y, layers=layers_argument)
    scalars = scalars_at(tmp_path)
    assert layers_with("activation_variance", scalars) == names
    weights = layers_with("weight_variance", scalars)
    assert {path.split("/")[0] for path in weights} == {name.split("/")[0] for name in names}
