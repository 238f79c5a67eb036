"""What a frozen graph or a checkpoint doesn't record is worked out, or is an error."""

import keras
import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import to_numpy

import keras_initkit as initkit
import tf1_compat
import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

X = normal(8, 4)


@pytest.fixture
def checkpoint(tmp_path):
    def save(fn):
        with session_with(lambda x: tf.identity(fn(x), "y"), [X]) as (session, _, _):
            return tf.train.Saver().save(session, str(tmp_path / "m"))

    return save


@pytest.mark.parametrize(
    "normalize",
    [
        lambda x, a, b, c, d: tf.nn.batch_normalization(x, a, b, c, d, 1e-3),
        lambda x, a, b, c, d: d * (x - a) / tf.sqrt(b + 1e-3) + c,
    ],
)
def test_a_frozen_graph_s_statistics_are_told_by_their_use(normalize, tmp_path):
    def fn(x):
        return tf.identity(normalize(x, *(tf.Variable(tf.ones([4]), name=name) for name in "abcd")), "y")

    with session_with(fn, [X]) as (session, _, _):
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    (tmp_path / "frozen.pb").write_bytes(frozen.SerializeToString())
    model = tf1_compat.from_frozen_graph(tmp_path / "frozen.pb")
    assert {name for name, weight in model.named_weights.items() if weight.trainable} == {"c", "d"}


def test_a_batch_norm_whose_updates_were_frozen_away_does_not_train_in_silence(exports):
    path, expected = exports / "classifier/frozen.pb", np.load(exports / "classifier/expected.npz")
    with pytest.raises(ValueError, match=r"Freezing took the updates.*--exclude norm/moving_mean"):
        tf1_compat.from_frozen_graph(path, feeds={"keep_prob": 1})(expected["x"], training=True)
    for options, result in (
        ({"feeds": {"keep_prob": 1}, "exclude": "norm/moving_mean"}, "in_training"),
        ({"feeds": {"keep_prob": 1, "phase": False}}, "y"),
    ):
        outputs = tf1_compat.from_frozen_graph(path, **options)(expected["x"], training=True)
        np.testing.assert_allclose(to_numpy(outputs), expected[result], atol=1e-4)


def test_the_bias_of_a_tf1_cell_is_not_loaded_into_keras_gates(checkpoint):
    path = checkpoint(lambda x: tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(3), x[:, None], dtype="float32")[0])
    model = keras.Sequential([keras.Input((1, 4)), keras.layers.LSTM(3)])
    with pytest.raises(ValueError, match="orders its gates differently"):
        tf1_compat.load_checkpoint(model, path, names=lambda x: "rnn/lstm_cell/bias" if "bias" in x else None)


def trunk(x):
    return tf.layers.dense(
        x,
        4,
        kernel_initializer=tf.random_normal_initializer(),
        bias_initializer=tf.random_normal_initializer(),
    )


def test_a_new_head_does_not_get_the_weights_of_a_converted_layer_of_its_name(checkpoint):
    head = keras.layers.Dense(4, name="dense")
    model = keras.Sequential([keras.Input((4,)), tf1_compat.from_function(trunk, keras.Input((4,))), head])
    with pytest.warns(UserWarning, match="left as they were: 'dense/kernel'"):
        tf1_compat.load_checkpoint(model, checkpoint(trunk))
    assert not to_numpy(head.bias).any()


def test_a_layer_that_the_checkpoint_knows_in_part_is_not_taken_for_a_new_one(checkpoint):
    path = checkpoint(lambda x: tf.layers.dense(trunk(x), 2, use_bias=False, name="head"))
    block = tf1_compat.from_function(trunk, keras.Input((4,)))
    model = keras.Sequential([keras.Input((4,)), block, keras.layers.Dense(2, name="head")])
    with pytest.raises(ValueError, match="'head/bias' is missing"):
        tf1_compat.load_checkpoint(model, path)


@pytest.mark.parametrize("from_code", [False, True])
def test_initialize_keeps_loaded_weights_that_look_like_draws(checkpoint, from_code):
    path = checkpoint(trunk)
    if from_code:
        tf1_compat.load_checkpoint(block := tf1_compat.from_function(trunk, keras.Input((4,))), path)
    else:
        block = tf1_compat.from_checkpoint(path, outputs="y")
    model = keras.Sequential([keras.Input((4,)), block, keras.layers.Dense(2)])
    before = model.get_weights()
    initkit.initialize(model, X, seed=0)
    assert [np.array_equal(*pair) for pair in zip(before, model.get_weights(), strict=True)][:3] == [
        True,
        True,
        False,
    ]
