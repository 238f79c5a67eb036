"""Conditions, loops and assignments, in TF1's form and in TensorFlow 2's."""

import importlib

import keras
import numpy as np
import pytest
from convert.graphs import check, normal, session_with
from helpers import BACKEND, to_numpy

import tf1_compat
import tf1_compat.v1 as tf
from tf1_compat.convert.program import walk

pytestmark = pytest.mark.needs_tensorflow

X, LENGTHS = normal(3, 5, 4), np.array([2, 4, 0], "int32")


@pytest.fixture(params=["v1", "v2"])
def version(request, monkeypatch):
    tf.Graph()  # The first one sets the switch.
    switches = importlib.import_module("tensorflow.python.ops.control_flow_util")
    monkeypatch.setattr(switches, "ENABLE_CONTROL_FLOW_V2", request.param == "v2")


def ops_of(program):
    return [node.op for node in walk(program.nodes)]


def nested_conditions(x):
    total = tf.reduce_sum(x)

    def positive():
        shared = tf.tanh(x)
        return tf.cond(x[0, 0, 0] > 0, lambda: shared * 2, lambda: -shared), shared

    a, b = tf.cond(total > 0, positive, lambda: (x * x, x))
    return tf.cond(total > 0, lambda: a + b, lambda: tf.cond(total > 0, lambda: a, lambda: a - b))


def early_exit(x):
    def step(i, value):
        return i + 1, value * 1.5

    return tf.while_loop(lambda i, value: tf.reduce_max(value) < 9, step, (0, x), maximum_iterations=12)


def nested_loops(x):
    def rows(row):
        scaled = tf.cond(row[0, 0] > 0, lambda: row * 2, lambda: row - 1)
        return tf.scan(lambda total, item: tf.tanh(total + item), scaled, tf.zeros([4]))

    return tf.map_fn(rows, x)


def counted(x):
    def step(t, total):
        return t + 2, total + x[:, t] * tf.cast(t, tf.float32)

    up = tf.while_loop(lambda t, _: t <= 4, step, (0, x[:, 0]))
    down = tf.while_loop(lambda t, _: t > 0, lambda t, y: (t - 1, tf.sin(y)), (tf.shape(x)[1], x))
    return up, down, tf.while_loop(lambda t, _: t < 0, step, (0, x[:, 0]))


def by_hand(x):
    items = tf.TensorArray(tf.float32, 3).write(0, x).write(2, x * 2).write(1, -x)
    return items.stack(), items.size()


def power_iteration(x):
    kernel = tf.get_variable("kernel", [4, 4])
    vector = tf.foldl(lambda v, _: tf.nn.l2_normalize(v @ kernel), tf.range(3), tf.ones([1, 4]))
    return x * vector


FLOWS = {
    "a loop over weights alone": (power_iteration, X),
    "nested conditions": (nested_conditions, X),
    "nested conditions, negative": (nested_conditions, -X),
    "case": (
        lambda x: tf.case([(x[0, 0, 0] > 9, lambda: x), (x[0, 0, 0] > -9, lambda: -x)], lambda: x * x),
        X,
    ),
    "a condition on a shape": (lambda x: tf.cond(tf.shape(x)[0] > 2, lambda: x + 1, lambda: x - 1), X),
    "early exit": (early_exit, X),
    "counted": (counted, X),
    "nested loops": (nested_loops, X),
    "an array outside a loop": (by_hand, X),
    "map_fn": (
        lambda x: tf.map_fn(lambda p: (p[0] * p[1], tf.argmax(p[0])), (x, -x), (tf.float32, tf.int64)),
        X,
    ),
    "scan": (lambda x: [tf.scan(lambda a, b: tf.tanh(a + b), x, reverse=r) for r in (False, True)], X),
    "folds": (lambda x: [fold(lambda a, b: tf.tanh(a) - b, x) for fold in (tf.foldl, tf.foldr)], X),
}


@pytest.mark.usefixtures("version")
@pytest.mark.parametrize("name", FLOWS)
def test_control_flow_matches_tensorflow(name):
    check(*FLOWS[name])


@pytest.mark.usefixtures("version")
@pytest.mark.parametrize("free_axes", [1, 2])
def test_stacked_cells_get_a_scan_and_a_layer_each(free_axes):
    def encoder(x, lengths):
        cells = tf.nn.rnn_cell
        cell = cells.MultiRNNCell([cells.LSTMCell(3), cells.ResidualWrapper(cells.GRUCell(3))])
        return tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)

    model = check(encoder, X, LENGTHS, free_axes=free_axes)
    assert ops_of(model.blueprint.inference).count("Scan") == 2
    names = ["rnn/multi_rnn_cell/cell_0/lstm_cell", "rnn/multi_rnn_cell/cell_1/gru_cell"]
    assert [layer.name for layer in model.layers] == names


@pytest.mark.usefixtures("version")
def test_a_loop_without_a_bound_runs():
    check(lambda x: tf.while_loop(lambda y: tf.reduce_max(y) < 50, lambda y: [y * 2], [x]), X, gradient=False)


def growing(x, steps=3, test=lambda *_: True):
    def step(last, tokens):
        return tf.tanh(tf.reduce_mean(tokens, 1, keepdims=True)), tf.concat([tokens, last], 1)

    shapes = tf.TensorShape([None, 1, 4]), tf.TensorShape([None, None, 4])
    return tf.while_loop(test, step, (x[:, :1], x), shapes, maximum_iterations=steps)[1]


@pytest.mark.usefixtures("version")
def test_a_state_may_grow_for_a_fixed_number_of_steps():
    assert check(growing, X).predict_on_batch(X).shape == (3, 8, 4)


def test_a_state_that_grows_for_as_long_as_the_data_says_is_explained():
    def test(_, tokens):
        return tf.reduce_sum(tf.abs(tokens)) < 50

    with pytest.raises(tf1_compat.UnsupportedOpError, match="grows the state of a loop whose end depends"):
        tf1_compat.from_function(lambda x: growing(x, 3, test), keras.Input((5, 4)))
    if BACKEND != "torch":
        model = tf1_compat.from_function(lambda x: growing(x, None, test), keras.Input((5, 4)))
        with pytest.raises(ValueError, match=r"goes from the shape \(3, 5, 4\) to \(3, 6, 4\)"):
            model.predict_on_batch(X)


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_dropout_mask_that_is_shared_stays_shared(in_loop):
    def variational(x):
        mask = tf.floor(0.5 + tf.random_uniform(tf.shape(x)))
        if in_loop:
            return tf.foldl(
                lambda total, sign: total + x / 0.5 * mask * sign, tf.constant([1.0, -1.0]), x * 0
            )
        return x / 0.5 * mask - (x + 0.0) / 0.5 * mask

    model = tf1_compat.from_function(variational, keras.Input((50,)), training_in_inference=True)
    np.testing.assert_array_equal(model.predict_on_batch(normal(2, 50)), 0)


def test_function_calls_are_inlined():
    inner = tf.function(lambda x: (tf.tanh(x), x + 1), autograph=False)
    check(tf.function(lambda x: inner(inner(x)[0])[1], autograph=False), X)


@pytest.mark.usefixtures("version")
def test_dropout_in_a_loop_draws_afresh_at_each_step_and_call():
    def noisy(x, is_training):
        return tf.map_fn(lambda row: tf.layers.dropout(row, 0.25, training=is_training), x)

    model = tf1_compat.from_function(noisy, keras.Input((2000,)))
    ones = np.ones((3, 2000), "float32")
    rows = np.concatenate([to_numpy(model(ones, training=True)) for _ in range(2)])
    np.testing.assert_allclose(rows.mean(1), 1, atol=0.06)
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(6), atol=0.1)
    np.testing.assert_array_equal(model.predict_on_batch(ones), ones)


def counter(x, resource):
    calls = tf.get_variable("calls", initializer=0.0, trainable=False, use_resource=resource)
    with tf.control_dependencies([tf.assign_add(calls, 1.0)]):
        doubled = tf.assign(calls, calls.read_value() * 2)
    with tf.control_dependencies([doubled]):
        return x * calls.read_value()


def peak(x, resource):
    seen = tf.get_variable("seen", initializer=0.0, trainable=False, use_resource=resource)
    now = tf.reduce_max(x)
    return x / tf.cond(now > seen, lambda: tf.identity(tf.assign(seen, now)), seen.read_value)


def centres(x, resource):
    table = tf.get_variable("table", initializer=normal(6, 5, 4), trainable=False, use_resource=resource)
    with tf.control_dependencies([tf.scatter_sub(table, [1, 4, 1], x)]):
        updated = tf.scatter_nd_update(table, [[0, 1]], x[:1, 0])
    with tf.control_dependencies([updated]):
        return table.read_value()[:3] + x


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("fn", [counter, peak, centres])
def test_assignments_keep_their_order_from_call_to_call(fn, resource):
    with session_with(lambda x: fn(x, resource), [X]) as (session, (x,), (y,)):
        model = tf1_compat.from_session(session, x, y)
        expected = [session.run(y, {x: X * scale}) for scale in (2, 1, 3)]
    for scale, wanted in zip((2, 1, 3), expected, strict=True):
        np.testing.assert_allclose(to_numpy(model(X * scale)), wanted, rtol=1e-5, atol=1e-6)
