"""A converted model is an ordinary Keras model."""

import sys

import keras
import numpy as np
import pytest
from convert.convnet import LOSS, X, Y, changed, convnet, values_of
from convert.graphs import check, normal
from helpers import BACKEND, fit, scalars_at, to_numpy

import keras_initkit as initkit
import tf1_compat
import tf1_compat.v1 as tf
from keras_initkit._keras_private import LayerWithoutNameScope
from tf1_compat.convert.program import walk

needs_tensorflow = pytest.mark.needs_tensorflow


@needs_tensorflow
def test_the_summary_has_a_row_for_each_scope(model):
    lines = []
    model.summary(print_fn=lambda text, **_: lines.extend(text.splitlines()))
    rows = [[cell.strip() for cell in line.split("│")[1:-1]] for line in lines if "ScopeLayer" in line]
    assert rows == [
        ["trunk/conv (ScopeLayer)", "(None, 4, 4, 8)", "152"],
        ["trunk/norm (ScopeLayer)", "(None, 4, 4, 8)", "32"],
        ["hidden (ScopeLayer)", "(None, 32)", "4,128"],
        ["logits (ScopeLayer)", "(None, 3)", "99"],
    ]
    assert (model.input_shape, model.output_shape) == ((None, 6, 6, 2), (None, 3))
    assert model.get_layer("hidden").activation is keras.activations.tanh
    with pytest.raises(ValueError, match="can't be called alone"):
        model.get_layer("hidden")(X)


@needs_tensorflow
def test_the_monitor_measures_each_scope(tmp_path):
    def mlp(x):
        return tf.layers.dense(tf.layers.dense(x, 8, tf.nn.relu, name="block/first"), 3, name="second")

    model, x = tf1_compat.from_function(mlp, keras.Input((5,))), normal(16, 5)
    weights = values_of(model)
    model.compile("sgd", "mse")
    fit(model, tmp_path, x, np.zeros((16, 3)))
    hidden = np.maximum(x @ weights["block/first/kernel"], 0)
    slope = 2 * hidden @ weights["second/kernel"] / 48 @ weights["second/kernel"].T
    logged = scalars_at(tmp_path)
    assert logged["activation_variance/block/first"] == pytest.approx(hidden.var(), rel=1e-4)
    assert logged["gradient_variance/block/first"] == pytest.approx(slope.var(), rel=1e-4)
    assert logged["weight_variance/second/kernel"] == pytest.approx(weights["second/kernel"].var(), rel=1e-4)
    assert "dead_fraction/block/first" in logged


@needs_tensorflow
def test_each_call_of_a_scope_is_measured_at_its_end():
    def fn(x):
        shared = tf.layers.Dense(6, name="shared")
        return tf.contrib.layers.layer_norm(shared(shared(x))[:, None], scope="norm")

    report = initkit.diagnose(tf1_compat.from_function(fn, keras.Input((6,))), normal(32, 6))
    assert [layer.name for layer in report.layers] == ["shared", "shared/call_1", "norm"]
    assert report.layers[-1].activation_variance == pytest.approx(1, rel=1e-4)


@needs_tensorflow
def test_initialize_cures_what_diagnose_finds():
    def deep(x):
        for _ in range(12):  # At the root, each kernel starts a layer.
            kernel = tf.Variable(tf.truncated_normal([32, 32], stddev=0.01))
            x = tf.nn.relu(tf.matmul(x, kernel) + tf.Variable(tf.zeros([32])))
        return x

    model, x = tf1_compat.from_function(deep, keras.Input((32,))), normal(64, 32)
    assert [len(layer.weights) for layer in model.layers] == [2] * 12
    assert "vanishing_activations" in {finding.kind for finding in initkit.diagnose(model, x).findings}
    initkit.initialize(model, x, seed=0)
    assert 0.02 < to_numpy(model(x)).var() < 20


@needs_tensorflow
def test_training_follows_the_flag(model):
    before = values_of(model)
    np.testing.assert_array_equal(to_numpy(model(X)), to_numpy(model(X, training=False)))
    assert not changed(before, model)
    assert not np.array_equal(to_numpy(model(X, training=True)), to_numpy(model(X, training=True)))
    assert changed(before, model) == {"trunk/norm/moving_mean", "trunk/norm/moving_variance"}


@needs_tensorflow
@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
def test_it_trains_as_a_block_of_a_larger_model(policy):
    keras.config.set_dtype_policy(policy)
    block = tf1_compat.from_function(convnet, [keras.Input(X.shape[1:])])
    block.get_layer("trunk/norm").trainable = False
    whole = keras.Sequential([keras.Input(X.shape[1:]), keras.layers.Dense(2), block, keras.layers.Dense(3)])
    before, first = values_of(whole), to_numpy(whole.layers[0].kernel).copy()
    whole.compile("sgd", LOSS, jit_compile=BACKEND != "torch")
    whole.fit(X, Y, batch_size=5, verbose=0)
    assert changed(before, whole) == {name for name in before if "norm" not in name}
    assert not np.array_equal(first, to_numpy(whole.layers[0].kernel))
    assert len(whole.losses) == 1


@needs_tensorflow
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_it_multiplies_in_the_precision_of_its_policy(policy, tmp_path):
    def fn(x):
        x = tf.layers.conv2d_transpose(
            tf.layers.conv2d(x, 1, 1, kernel_initializer="ones"), 1, 1, kernel_initializer="ones"
        )
        return tf.layers.dense(x[:, 0, 0], 1, kernel_initializer="ones") + 2**-20

    keras.config.set_dtype_policy(policy)
    model, x = (
        tf1_compat.from_function(fn, keras.Input((1, 1, 1))),
        np.full((1, 1, 1, 1), 1 + 2**-14, "float32"),
    )
    model.save(tmp_path / "model.keras")
    keras.config.set_dtype_policy("float32")
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert to_numpy(model(x)) == 1 + 2**-20
    model.dtype_policy = "float32"
    assert to_numpy(model(x)) == 1 + 2**-14 + 2**-20
    model.dtype_policy = policy
    model.compile("sgd", "mse")
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer) == (policy == "mixed_float16")
    losses = model.fit(x, np.full((1, 1), 0.9), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert {weight.dtype for weight in model.weights} == {"float32"}


@needs_tensorflow
def test_it_takes_its_shapes_from_the_model_round_it():
    def upsample(x):
        sizes = tf.shape(x)
        steps, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), x, dtype=tf.float32)
        return tf.reshape(tf.tile(steps, [1, 1, 2]), [sizes[0], sizes[1] * 2, 3])

    block = tf1_compat.from_function(upsample, keras.Input((None, 2)))
    assert block(keras.Input((7, 2))).shape == (None, 14, 3)
    assert block(keras.Input((None, 2))).shape == (None, None, 3)


@needs_tensorflow
def test_inputs_and_outputs_keep_their_structure():
    def fn(left, right):
        return {"sum": left + right, "parts": (left, right * 2)}

    by_key = tf1_compat.from_function(fn, {"left": keras.Input((2,)), "right": keras.Input((2,))})
    by_name = tf1_compat.from_function(fn, [keras.Input((2,), name=name) for name in ("b", "a")])
    a, b = normal(3, 2), normal(3, 2, seed=1)
    for outputs in (by_key({"right": b, "left": a}), by_name([a, b]), by_name({"a": b, "b:0": a})):
        np.testing.assert_array_equal(to_numpy(outputs["parts"][1]), 2 * b)
    with pytest.raises(ValueError, match=r"takes 2 input\(s\), \['b', 'a'\], but got 1"):
        by_name(a)
    with pytest.raises(ValueError, match=r"'a' must have the shape \(None, 2\), but has \(3, 1\)"):
        by_name([a, b[:, :1]])


@needs_tensorflow
def test_an_activity_loss_is_added_at_each_call():
    model = tf1_compat.from_function(
        lambda x: tf.layers.dense(x, 2, activity_regularizer=tf.nn.l2_loss), keras.Input((3,))
    )
    y = to_numpy(model(normal(4, 3)))
    assert [to_numpy(loss) for loss in model.losses] == [pytest.approx(np.square(y).sum() / 2 / 4)]


@needs_tensorflow
def test_attention_has_the_right_gradient_where_a_whole_row_is_masked():
    def attend(x):
        mask = tf.constant([[-1e9] * 3, [0, 0, -1e9], [0, 0, 0]])
        return tf.matmul(tf.nn.softmax(tf.matmul(x, x, transpose_b=True) + mask), x)

    check(attend, normal(2, 2, 3, 4))


@needs_tensorflow
@pytest.mark.backends("jax", "torch")
def test_a_constant_is_not_narrowed_to_another_number():
    model = tf1_compat.from_function(lambda x: tf.minimum(x, 2**40), keras.Input((1,), dtype="int64"))
    with pytest.raises(ValueError, match="needs 64 bits"):
        model(np.ones((1, 1), "int32"))


@needs_tensorflow
def test_a_constraint_holds_after_each_step():
    def clipped(x):
        return tf.layers.dense(x, 2, kernel_constraint=lambda kernel: tf.clip_by_norm(kernel, 0.1))

    model = tf1_compat.from_function(clipped, keras.Input((3,)))
    model.compile("sgd", "mse")
    model.train_on_batch(normal(4, 3), normal(4, 2))
    assert np.linalg.norm(values_of(model)["dense/kernel"]) == pytest.approx(0.1)


@needs_tensorflow
def test_a_flag_that_was_meant_to_be_a_tensor_works_too():
    model = tf1_compat.from_function(
        lambda x, training: tf.cond(training, lambda: -x, lambda: x), keras.Input((1,))
    )
    assert [to_numpy(model(np.ones((1, 1)), training=flag)).item() for flag in (True, False)] == [-1, 1]


@needs_tensorflow
def test_a_gradient_of_its_own_is_kept_or_stops_training():
    def binary(x):
        with tf.get_default_graph().gradient_override_map({"Sign": "Identity"}):
            return tf.nn.swish(tf.sign(x))

    x = keras.ops.array([[-0.3, 2.0]])
    slopes = keras.ops.grad(tf1_compat.from_function(binary, keras.Input((2,))))(x)
    np.testing.assert_allclose(to_numpy(slopes), [[0.07233, 0.92767]], atol=1e-5)  # swish' at -1 and 1

    model = tf1_compat.from_function(tf.custom_gradient(lambda x: (x + 1, lambda dy: -dy)), keras.Input((2,)))
    np.testing.assert_allclose(to_numpy(model(x)), [[0.7, 3.0]])
    with pytest.raises(ValueError, match="gradient of its own"):
        model(x, training=True)


@needs_tensorflow
def test_unseeded_variables_differ_and_follow_the_global_seed():
    def draw():
        def fn(x):
            return (
                x * tf.get_variable("a", [4]) * tf.Variable(tf.random_normal([4])) * tf.get_variable("b", [4])
            )

        return np.stack(tf1_compat.from_function(fn, keras.Input((4,))).get_weights())

    first, second = draw(), draw()
    keras.utils.set_random_seed(0)
    np.testing.assert_array_equal(draw(), first)
    assert len(np.unique([first, second])) == 24


@needs_tensorflow
def test_random_ops_keep_their_distributions():
    def fn(x):
        shape = tf.shape(x)
        return [
            tf.random_uniform(shape, 1, 3),
            tf.random_normal(shape, 1, 2),
            tf.truncated_normal(shape),
            tf.random_uniform(shape, 2, 5, tf.int32),
            tf.multinomial(tf.log([[0.2, 0.8]]), 20000),
            tf.nn.dropout(x, 0.8),
            tf.nn.dropout(x, 0.8, noise_shape=[1, 20000]),
            tf.random_shuffle(tf.cumsum(x[0]) / 20000)[:10000],
        ]

    model = tf1_compat.from_function(fn, keras.Input((20000,)), training_in_inference=True)
    outputs = model.predict_on_batch(np.ones((1, 20000)))
    expected = [(2, 0.577), (1, 2), (0, 0.88), (3, 0.816), (0.8, 0.4), (1, 0.5), (1, 0.5), (0.5, 0.289)]
    np.testing.assert_allclose([(x.mean(), x.std()) for x in outputs], expected, atol=0.04)


@needs_tensorflow
def test_constants_are_folded_and_known_patterns_fused():
    def fn(x, is_training):
        x = tf.contrib.layers.layer_norm(x * (tf.sqrt(2.0) + tf.reduce_sum(tf.range(4.0))))
        return tf.nn.dropout(x * 0.5 * (1 + tf.erf(x / np.sqrt(2))), 0.9 if is_training else 1.0)

    blueprint = tf1_compat.from_function(fn, keras.Input((4,))).blueprint
    for program, last in ((blueprint.inference, []), (blueprint.training, ["Dropout"])):
        ops = [node.op for node in walk(program.nodes) if node.op not in ("Const", "Variable")]
        assert ops == ["Mul", "LayerNorm", "Gelu", *last]


@needs_tensorflow
@pytest.mark.backends("torch")
def test_a_deep_graph_needs_no_recursion(tmp_path):
    depth = sys.getrecursionlimit() + 100

    def deep(x):
        for index in range(depth):
            x = x + tf.Variable([1.0], name=f"layer_{index}/step")
        return x

    tf1_compat.from_function(deep, keras.Input((1,))).save(tmp_path / "deep.keras")
    assert to_numpy(keras.saving.load_model(tmp_path / "deep.keras")(np.zeros((1, 1)))) == depth


def test_keras_still_lets_a_layer_s_name_hold_slashes():
    class Named(LayerWithoutNameScope):
        def call(self, x):
            return x

    (layer := Named()).name = "outer/inner"
    assert to_numpy(layer(np.ones(1))) == 1
