"""What `initialize` promises: seeds, frozen layers, errors that lose nothing, and the report."""

import functools
import pickle

import keras
import numpy as np
import pytest
from helpers import compiled, data, mlp, to_numpy
from keras import layers, ops

import keras_initkit as initkit

X, Y = data(64)
SCHEMES = ["auto", "glorot", "he", "lecun", "orthogonal", "lsuv"]


def state(model):
    return [to_numpy(variable).copy() for variable in model.variables]


def same(first, second):
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))


def unnamed():
    body = [layers.Dense(8, "relu"), layers.Dropout(0.5), layers.Dense(8), layers.BatchNormalization()]
    return keras.Sequential([keras.Input((6,)), *body, layers.Dense(8), layers.Dense(8)])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_seed_fixes_the_weights_whatever_the_names_and_the_old_values(scheme):
    first, second, third = unnamed(), unnamed(), unnamed()
    second.set_weights([np.full_like(weight, np.nan) for weight in second.get_weights()])
    for model, seed in [(first, 3), (second, np.int64(3)), (third, 4)]:
        initkit.initialize(model, X, seed=seed, scheme=scheme)
    assert same(first.get_weights(), second.get_weights())
    kernels = [weight for model in (first, third) for weight in model.get_weights() if weight.shape == (8, 8)]
    assert np.abs(np.corrcoef(np.reshape(kernels, (6, -1))) - np.eye(6)).max() < 0.6


def test_without_a_seed_each_call_is_fresh_and_follows_the_keras_seed():
    model, draws = mlp(), []
    for reseed in (True, False, True):
        if reseed:
            keras.utils.set_random_seed(5)
        initkit.initialize(model, X)
        draws.append(model.get_weights())
    assert same(draws[0], draws[2])
    assert not same(draws[0], draws[1])


@pytest.mark.parametrize(
    ("depth", "scheme", "pinned"),
    [
        (2, "he", [0.42434, 0.3928, -0.70073]),
        (2, "auto", [0.42652, 0.39483, -0.70434]),
        (14, "auto", [0.44249, 0.40961, -0.73072]),
    ],
)
def test_seeded_weights_are_pinned_for_every_backend_and_release(depth, scheme, pinned):
    model = keras.Sequential([layers.Dense(8, "gelu") for _ in range(depth)])
    initkit.initialize(model, X, seed=7, scheme=scheme)
    assert to_numpy(model.layers[1].kernel)[0, :3] == pytest.approx(pinned, abs=1e-4)


def test_only_weights_change_and_the_model_is_as_it_was():
    model = compiled(unnamed())
    model.fit(X, Y, verbose=0)
    others = [*model.layers[1].variables, *model.optimizer.variables, *model.metrics_variables]
    before, config = [to_numpy(variable).copy() for variable in others], model.get_config()
    initkit.initialize(model, X)
    assert same(before, map(to_numpy, others))
    assert model.get_config() == config
    np.testing.assert_allclose(model.predict(X, verbose=0), to_numpy(model(X)), atol=1e-5)


@pytest.mark.parametrize("scheme", ["auto", "he"])
@pytest.mark.parametrize("frozen", [True, False])
def test_a_new_head_on_a_pretrained_trunk(frozen, scheme):
    trunk, head = unnamed(), layers.Dense(4, name="head")
    trunk.set_weights([weight + 0.3 for weight in trunk.get_weights()])
    trunk.trainable = not frozen
    model, before = keras.Sequential([keras.Input((6,)), trunk, head]), state(trunk)
    old_head = state(head)
    report = initkit.initialize(model, X, scheme=scheme, layers=None if frozen else "head")
    assert same(before, state(trunk))
    assert not same(old_head, state(head))
    assert list(report.left_alone.values()) == ["frozen" if frozen else "not in `layers`"] * 12
    if scheme == "auto":
        assert to_numpy(ops.mean(ops.square(model(X, training=True)))) == pytest.approx(1, rel=0.4)


def test_a_weight_normalized_trunk_runs_as_it_is():
    trunk = initkit.layers.WeightNormalization(layers.Dense(8))
    model = keras.Sequential([keras.Input((6,)), trunk, layers.Dense(4, name="head")])
    trunk.layer.kernel.assign(trunk.layer.kernel * 100)
    initkit.initialize(model, X, layers="head")
    assert to_numpy(model(X)).var() == pytest.approx(1, rel=0.05)


def test_a_single_frozen_weight_is_not_touched():
    model = keras.Sequential([keras.Input((6,)), layers.Dense(8, "sigmoid", bias_initializer="ones")])
    model.layers[0].bias.trainable = False
    report = initkit.initialize(model, X + 4)
    assert to_numpy(model.layers[0].bias).tolist() == [1] * 8
    assert list(report.left_alone.values()) == ["frozen"]


@pytest.mark.parametrize("adapt", [lambda layer: layer.enable_lora(2), lambda layer: layer.quantize("int8")])
def test_lora_and_quantized_layers_are_left_alone(adapt):
    model = mlp()
    adapt(model.layers[1])
    before = state(model.layers[1])
    report = initkit.initialize(model, X)
    assert same(before, state(model.layers[1]))
    assert set(report.left_alone.values()) == {"quantized, or adapted by LoRA"}


def test_inputs_as_a_dict_and_as_a_dataset():
    inputs = {"a": keras.Input((6,), name="a"), "flags": keras.Input((2,), name="flags")}
    model = keras.Model(inputs, layers.Dense(5)(inputs["a"]) * layers.Dense(5)(inputs["flags"]))
    batch = {"a": X, "flags": np.zeros((64, 2), "float32")}
    initkit.initialize(model, batch, seed=0)
    expected = model.get_weights()
    initkit.initialize(model, ((batch, Y) for _ in range(3)), seed=0)
    assert same(expected, model.get_weights())
    assert initkit.initialize(model).layers


@pytest.mark.parametrize("rows", [1, 2, 5000])
def test_any_number_of_examples(rows):
    model, (x, _) = keras.Sequential([layers.Dense(64)]), data(rows, features=30)
    initkit.initialize(model, x)
    assert to_numpy(ops.mean(ops.square(model(x)))) == pytest.approx(1, rel=0.05)


def test_a_model_that_is_tied_to_its_batch_size_keeps_its_state():
    model = keras.Sequential(
        [keras.Input((3, 6), batch_size=4), layers.GRU(8, stateful=True), layers.Dense(2)]
    )
    initkit.initialize(model, X[:12].reshape(4, 3, 6))
    assert not to_numpy(model.layers[0].states[0]).any()
    assert initkit.initialize(model).layers


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_gets_the_same_weights(policy):
    def initialized():
        model = keras.Sequential([keras.Input((6,)), *(layers.Dense(16, "sigmoid") for _ in range(14))])
        initkit.initialize(model, X, seed=0)
        return model

    single = initialized()
    keras.config.set_dtype_policy(policy)
    mixed = initialized()
    assert same(single.get_weights(), mixed.get_weights())
    assert {layer.dtype_policy.name for layer in mixed.layers} == {policy}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_weights_in_half_precision(dtype):
    model = keras.Sequential([layers.Dense(16, "relu", dtype=dtype) for _ in range(14)])
    initkit.initialize(model, X, seed=0)
    assert to_numpy(ops.mean(ops.square(ops.cast(model(X), "float32")))) == pytest.approx(0.5, rel=0.3)


def test_a_rematerialized_model():
    with keras.RematScope("full"):
        model = keras.Sequential([keras.Input((6,)), layers.Dense(16), layers.Dense(16)])
    initkit.initialize(model, 30 * X)
    assert (30 * X @ model.get_weights()[0]).var() == pytest.approx(1, rel=0.05)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("way", ["call", "method", "function", "partial"])
def test_a_tf_function_keeps_no_stale_weights(way):
    import tensorflow as tf

    def apply(dense, x):
        return dense(x) if tf.size(x) > 0 else tf.zeros_like(dense(x))

    helper = tf.function(functools.partial(apply) if way == "partial" else apply)

    class Compiled(keras.Model):
        def build(self, shape):
            self.dense = layers.Dense(16)
            self.dense.build(shape)

        @tf.function
        def method(self, x):
            return self.dense(x)

        def call(self, x):
            return self.method(x) if way == "method" else helper(self.dense, x)

    if way == "call":
        Compiled.call = Compiled.method
    model = Compiled()
    initkit.diagnose(model, 30 * X)
    initkit.initialize(model, 30 * X)
    assert to_numpy(model(30 * X)).var() == pytest.approx(1, rel=0.05)


def test_the_report_describes_the_new_weights_even_when_it_is_read_after_training():
    model = mlp()
    report = initkit.initialize(model, X, seed=0)
    expected = initkit.diagnose(model, X)
    model.fit(X, Y, verbose=0)
    trained = model.get_weights()
    assert isinstance(report, initkit.Report)
    assert report.to_dict() == expected.to_dict() == pickle.loads(pickle.dumps(report)).to_dict()
    assert same(trained, model.get_weights())


def test_a_plain_scheme_needs_no_input_at_all():
    class Pair(layers.Layer):
        def build(self, left_shape, right_shape):
            self.dense = layers.Dense(200, kernel_initializer="zeros")
            self.dense.build(left_shape)

        def call(self, left, right):
            return self.dense(left) + right

    layer = Pair()
    layer(X, X[:, :1])
    assert "No findings" in str(initkit.initialize(layer, scheme="he"))
    assert to_numpy(layer.dense.kernel).var() == pytest.approx(2 / 6, rel=0.15)
    with pytest.raises(ValueError, match=r"does not say what its input is. Pass a batch as `x`"):
        initkit.initialize(layer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.where(X > 2, np.nan, X)}, "`x` holds NaN or infinity"),
        ({"x": np.where(X > 2, np.inf, X), "scheme": "he"}, "`x` holds NaN or infinity"),
        ({"x": np.zeros((9, 6))}, "`x` is constant"),
        ({"x": np.tile(X[:1], (9, 1))}, "`x` is constant"),
        ({"x": X[:, :5]}, r"`x` of shape \(64, 5\) does not fit the model"),
        ({"x": X[:, :5], "scheme": "lsuv"}, r"`x` of shape \(64, 5\) does not fit the model"),
        ({"x": X[:, :5], "scheme": "glorot"}, r"`x` of shape \(64, 5\) does not fit the model"),
        ({"x": X[:0]}, "`x` holds no examples"),
        ({"x": -np.abs(X)}, "^The signal is NaN or infinite at 'last'"),
        ({"scheme": "lsuv"}, "Pass a batch as `x`"),
        ({"scheme": "He"}, "`scheme`: 'He'. Did you mean 'he'"),
        ({"layers": "absent"}, "`layers`: 'absent'. It picks no layer"),
        ({"seed": 0.5}, "`seed`: 0.5"),
    ],
)
def test_an_error_names_its_cause_and_changes_nothing(arguments, message):
    inputs = keras.Input((6,))
    h = layers.BatchNormalization()(layers.Dense(6)(inputs))
    model = keras.Model(inputs, layers.Dense(2, name="last")(h + ops.log(inputs)))
    before = state(model)
    with pytest.raises(ValueError, match=message):
        initkit.initialize(model, **arguments)
    assert same(before, state(model))
    assert "call" not in vars(model.get_layer("last"))


def test_an_unbuilt_model_needs_data():
    with pytest.raises(ValueError, match="has no weights yet"):
        initkit.initialize(keras.Sequential([layers.Dense(3)]))
