"""A model's losses, updates and constraints carry over from every source, or the user is asked."""

import keras
import numpy as np
import pytest
from convert.graphs import normal
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

X = normal(4, 3) + 2
KERNEL = normal(3, 2)
HIDDEN = X @ KERNEL
DECAY = np.square(KERNEL).sum()
INITIAL = tf.constant_initializer(KERNEL)
layers, regularizers = tf.keras.layers, tf.keras.regularizers


@pytest.fixture(params=["function", "session", "checkpoint", "SavedModel"])
def convert(request, tmp_path):
    """Converts `net`. In a graph, `train(y)` is built too."""

    def run(net, train=None, shape=(None, 3), **options):
        if request.param == "function":
            return tf1_compat.from_function(net, keras.Input(batch_shape=shape), **options)
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return from_graph(net, train, shape, request.param, folder, **options)

    return run


def from_graph(net, train=None, shape=(None, 3), kind="session", folder=None, **options):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, shape, "x")
        y = tf.identity(net(x), "y")
        if train:
            train(y)
        session.run(tf.global_variables_initializer())
        if kind == "session":
            graph.finalize()
            return tf1_compat.from_session(session, x, y, **options)
        if kind == "checkpoint":
            return tf1_compat.from_checkpoint(
                tf.train.Saver().save(session, f"{folder}/m"), "x", "y", **options
            )
        tf.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
        return tf1_compat.from_saved_model(folder, **options)


def dense(x):
    return x @ tf.get_variable("kernel", initializer=KERNEL)


def task(y):
    return tf.losses.mean_squared_error(tf.placeholder(tf.float32, y.shape), y)


def minimize(y, *penalties):
    return tf.train.AdamOptimizer().minimize(tf.add_n([task(y), *penalties]))


def loss_of(model):
    model(X, training=True)
    return sum(map(to_numpy, model.losses), 0.0)


def value(model, suffix):
    (found,) = (x for name, x in model.named_weights.items() if name.endswith(suffix))
    return to_numpy(found)


class Penalized(layers.Layer):
    def call(self, x):
        self.add_loss(0.25 * tf.reduce_max(x))
        return 1.0 * x


def test_the_losses_and_updates_of_keras_layers_carry_over(convert):
    made = []

    def net(x):
        first = layers.Dense(
            2,
            kernel_initializer=INITIAL,
            kernel_regularizer=regularizers.l2(0.1),
            activity_regularizer=regularizers.l1(0.5),
            kernel_constraint=tf.keras.constraints.NonNeg(),
        )
        inner = tf.keras.Sequential([first, Penalized(), layers.BatchNormalization(momentum=0.75)])
        made.append(inner)
        return inner(x)

    def train(y):
        made[-1].losses  # noqa: B018  Each look builds the regularizers again.
        minimize(
            y,
            *made[-1].get_losses_for(None),
            *made[-1].get_losses_for(tf.get_default_graph().get_tensor_by_name("x:0")),
        )

    model = convert(net, train)
    assert loss_of(model) == pytest.approx(0.1 * DECAY + 0.5 * abs(HIDDEN).sum() / 4 + 0.25 * HIDDEN.max())
    model(X)
    np.testing.assert_allclose(value(model, "moving_mean"), HIDDEN.mean(0) / 4, rtol=1e-5)
    model.compile("sgd", "mse")
    model.train_on_batch(X, HIDDEN)
    assert KERNEL.min() < 0 == value(model, "kernel").min()


def test_a_regularizer_that_no_one_has_called_carries_over_from_a_session():
    layer = layers.Dense(2, kernel_initializer=INITIAL, kernel_regularizer=regularizers.l2(0.1))
    assert loss_of(from_graph(layer)) == pytest.approx(0.1 * DECAY)


def test_a_keras_layer_that_was_frozen_stays_so():
    def net(x):
        y = layers.Dense(1, name="head")((trunk := layers.Dense(2))(x))
        trunk.trainable = False
        return y

    assert [x.path.split("/")[-2] for x in from_graph(net).trainable_weights] == ["head", "head"]


def test_a_stateful_rnn_keeps_its_state_in_inference_too(convert):
    def net(x):
        return layers.SimpleRNN(1, None, False, "ones", "ones", stateful=True)(x)

    model, x = convert(net, minimize, (2, 3, 1)), np.ones((2, 3, 1))
    assert [model.predict_on_batch(x)[0, 0] for _ in range(2)] == [3, 6]
    assert len(model.trainable_weights) == 2


@pytest.mark.parametrize("collection", ["mine", None])
def test_updates_carry_over_from_any_collection_or_none(convert, collection):
    def net(x):
        flag = tf.placeholder_with_default(False, [], "phase")
        y = tf.contrib.layers.batch_norm(dense(x), 0.75, is_training=flag, updates_collections="mine")
        if collection is None:
            tf.get_default_graph().clear_collection("mine")
        return y

    model = convert(net, minimize)
    model(X, training=True)
    np.testing.assert_allclose(value(model, "moving_mean"), HIDDEN.mean(0) / 4, rtol=1e-5)


def decayed(x):
    y = dense(x)
    tf.add_to_collection("losses", tf.nn.l2_loss(tf.trainable_variables()[0]) * 0.2)
    return y


def test_weight_decay_is_told_from_the_task_loss_and_from_the_total(convert):
    def train(y):
        task(y)
        tf.add_to_collection("losses", total := tf.add_n(tf.get_collection("losses")))
        tf.add_to_collection("total_loss", total)
        tf.train.AdamOptimizer().minimize(total)

    assert loss_of(convert(decayed, train)) == pytest.approx(0.1 * DECAY)
    assert loss_of(convert(decayed, train, exclude="losses")) == 0


def test_a_loss_has_the_weight_that_the_objective_gives_it():
    model = from_graph(decayed, lambda y: minimize(y, 0.5 * tf.add_n(tf.get_collection("losses"))))
    assert loss_of(model) == pytest.approx(0.05 * DECAY)

    def scheduled(y):
        minimize(y, tf.placeholder(tf.float32, [], "decay") * tf.add_n(tf.get_collection("losses")))

    with pytest.raises(ValueError, match="also needs 'decay:0'"):
        from_graph(decayed, scheduled)
    assert loss_of(from_graph(decayed, scheduled, feeds={"decay": 3})) == pytest.approx(0.3 * DECAY)


def test_the_decay_that_each_tower_adds_counts_once():
    def train(y):
        first = task(y) + tf.get_collection("losses")[0]
        with tf.variable_scope("", reuse=True):
            other = decayed(tf.placeholder(tf.float32, [None, 3]))
        tf.train.AdamOptimizer().minimize((first + (tf.get_collection("losses")[-1] + task(other))) / 2)

    assert loss_of(from_graph(decayed, train)) == pytest.approx(0.1 * DECAY)


def test_another_tower_on_the_same_input_keeps_its_updates_and_losses():
    def net(x):
        for training in (True, False):
            with tf.variable_scope("net", reuse=not training):
                y = tf.layers.batch_normalization(dense(x), training=training, name="norm")
                tf.add_to_collection("losses", tf.reduce_sum(y))
        return y

    model = from_graph(net)
    assert loss_of(model) == pytest.approx(HIDDEN.sum(), rel=1e-3)
    assert not value(model, "moving_mean").any()


def test_metrics_summaries_and_averages_of_weights_are_not_the_model_s():
    def train(y):
        tf.metrics.mean(y)
        tf.add_to_collection("norms", norm := tf.global_norm(tf.trainable_variables()))
        tf.summary.scalar("norm", norm)
        with tf.control_dependencies([minimize(y)]):
            tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())
        tf.trainable_variables()[0].assign(tf.placeholder(tf.float32, [3, 2]))

    model = from_graph(dense, train)
    assert (list(model.named_weights), loss_of(model), model.blueprint.training) == (["kernel"], 0, None)


def test_a_step_that_the_model_reads_is_counted():
    def net(x):
        return dense(x) * tf.cast(tf.Variable(0, False, name="step"), tf.float32)

    def train(y):
        tf.train.AdamOptimizer().minimize(task(y), tf.global_variables()[1])

    model = from_graph(net, train)
    for training in (True, False, True):
        model(X, training=training)
    assert value(model, "step") == 2


def test_clipping_that_nothing_runs_needs_the_user_s_word(convert):
    def net(x):
        y, (kernel,) = dense(x), tf.trainable_variables()
        tf.assign(kernel, tf.clip_by_value(kernel, -0.1, 0.1), name="clip")
        return y

    with pytest.raises(ValueError, match=r"'clip' assigns to 'kernel'.*exclude=\['clip'\], --exclude clip"):
        convert(net)
    for options, largest in (({"include": "cl*"}, 0.1), ({"exclude": ["clip"]}, abs(KERNEL).max())):
        (model := convert(net, **options)).compile("sgd", "mse")
        model.train_on_batch(X, HIDDEN)
        assert abs(value(model, "kernel")).max() == pytest.approx(largest)
    with pytest.raises(ValueError, match="`exclude`: 'clop'"):
        convert(net, exclude="clop")


def test_a_regularizer_that_needs_labels_is_not_left_behind_in_silence():
    def train(y):
        distance = tf.reduce_sum(y - tf.placeholder(tf.float32, [None, 2]), name="center")
        tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, distance)

    with pytest.raises(ValueError, match=r"'center' is a loss.*needs a tensor that is no input"):
        from_graph(dense, train)
    assert loss_of(from_graph(dense, train, exclude="center")) == 0


def test_an_autoencoder_s_own_loss_needs_the_user_s_word(convert):
    def net(x):
        tf.losses.mean_squared_error(x[:, :2], y := dense(x))
        return y

    with pytest.raises(ValueError, match="may be the task's own"):
        convert(net)
    assert loss_of(convert(net, include="losses")) == pytest.approx(np.square(X[:, :2] - HIDDEN).mean())


@pytest.mark.parametrize("nesterov", [False, True])
def test_a_constraint_inside_a_step_of_keras_2_carries_over(nesterov):
    def train(y):
        (kernel,) = tf.trainable_variables()
        stepped = kernel - 0.1 * (gradient := tf.gradients(task(y), kernel)[0])
        kernel.assign(tf.clip_by_value(stepped, -0.1, 0.1) if not nesterov else stepped - 0.01 * gradient)

    constraint = from_graph(dense, train).named_weights["kernel"].constraint
    assert constraint is None if nesterov else to_numpy(constraint(KERNEL)).max() == pytest.approx(0.1)


def test_an_average_that_corrects_its_bias_is_an_update():
    def net(x):
        average = tf.train.ExponentialMovingAverage(0.5, zero_debias=True)
        average.apply([mean := tf.reduce_mean(y := dense(x), 0)])
        return y - average.average(mean)

    (model := from_graph(net))(X, training=True)
    np.testing.assert_allclose(to_numpy(model(X)), HIDDEN - HIDDEN.mean(0), atol=1e-5)


def test_a_keras_model_that_was_built_on_its_own_input_counts_once(convert):
    def net(x):
        first = layers.Dense(
            2, kernel_initializer=INITIAL, activity_regularizer=regularizers.l1(1.0), input_shape=(3,)
        )
        return tf.keras.Sequential([first, layers.BatchNormalization(momentum=0.75)])(x)

    model = convert(net)
    assert loss_of(model) == pytest.approx(abs(HIDDEN).sum() / 4)
    np.testing.assert_allclose(value(model, "moving_mean"), HIDDEN.mean(0) / 4, rtol=1e-5)


def collecting(key, make):
    def net(x):
        tf.add_to_collection(key, make(y := dense(x), *tf.trainable_variables()))
        return y

    return net


def test_a_collection_s_name_need_not_say_that_it_holds_weight_decay():
    assert loss_of(from_graph(collecting("mine", lambda y, w: tf.nn.l2_loss(w)))) == pytest.approx(DECAY / 2)


@pytest.mark.parametrize(
    "make", [lambda y, w: tf.reduce_mean(y), lambda y, w: w.assign(w * tf.reduce_mean(y))]
)
def test_what_else_a_collection_holds_needs_the_user_s_word(make):
    with pytest.raises(ValueError, match="would leave something of its training behind"):
        from_graph(collecting("mine", make))
    assert loss_of(from_graph(collecting("mine", make), exclude="mine")) == 0


def test_an_objective_without_labels_is_no_penalty():
    net = collecting("generator_loss", lambda y, w: tf.reduce_mean(y))
    model = from_graph(net, lambda y: tf.train.AdamOptimizer().minimize(*tf.get_collection("generator_loss")))
    assert loss_of(model) == 0


def regularized(x):
    return x @ tf.get_variable("kernel", initializer=KERNEL, regularizer=lambda w: tf.reduce_sum(w * w))


def errors(y):
    return tf.reduce_sum(tf.square(y - tf.placeholder(tf.float32, y.shape)), 1)


def reconstruction(y):
    return tf.losses.mean_squared_error(tf.get_default_graph().get_tensor_by_name("x:0")[:, :2], y)


OBJECTIVES = {
    "inside the mean": lambda y, r: tf.reduce_mean(errors(y) + 0.25 * r),
    "a mean of terms": lambda y, r: task(y) + tf.reduce_mean([r, 0.0, 0.0, 0.0]),
    "less a likelihood": lambda y, r: 0.25 * r - tf.reduce_mean(-errors(y)),
    "maximized": lambda y, r: -(tf.reduce_mean(-errors(y)) - 0.25 * r),
    "in another precision": lambda y, r: tf.cast(task(y), tf.float64) + 0.25 * tf.cast(r, tf.float64),
    "beside one that is only reported": lambda y, r: (task(y) + r, task(y) + 0.25 * r)[1],
    "an autoencoder's": lambda y, r: reconstruction(y) + 0.25 * r,
    "a generator's": lambda y, r: 0.25 * r + -tf.reduce_mean(tf.layers.dense(y, 1)),
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_regularizer_s_weight_is_read_from_any_objective(name):
    def train(y):
        tf.train.AdamOptimizer().minimize(OBJECTIVES[name](y, tf.losses.get_regularization_loss()))

    assert loss_of(from_graph(regularized, train)) == pytest.approx(0.25 * DECAY)


def test_the_loss_that_an_autoencoder_minimizes_is_its_task():
    assert loss_of(from_graph(dense, lambda y: tf.train.AdamOptimizer().minimize(reconstruction(y)))) == 0


@pytest.mark.parametrize("key", [tf.GraphKeys.REGULARIZATION_LOSSES, "weight_decay"])
def test_weights_that_are_listed_for_decay_are_no_loss_themselves(key):
    def train(y):
        tf.add_to_collection(key, tf.trainable_variables()[0].value())
        minimize(y, tf.contrib.layers.apply_regularization(tf.nn.l2_loss, tf.get_collection(key)))

    assert loss_of(from_graph(dense, train)) == pytest.approx(DECAY / 2)


def test_a_penalty_in_the_task_loss_does_not_stay_behind_in_silence():
    def train(y):
        minimize(y, tf.nn.l2_loss(tf.trainable_variables()[0], name="decay"))

    with pytest.warns(UserWarning, match="penalties on weights.*decay.*include=") as caught:
        assert loss_of(from_graph(dense, train)) == 0
    assert caught.pop(UserWarning).filename == __file__
    assert loss_of(from_graph(dense, train, include="decay")) == pytest.approx(DECAY / 2)


def test_a_metric_among_the_updates_is_not_looked_for_in_a_checkpoint(tmp_path):
    def train(y):
        tf.metrics.mean(y, updates_collections=[tf.GraphKeys.UPDATE_OPS])

    assert list(from_graph(dense, train, kind="checkpoint", folder=tmp_path).named_weights) == ["kernel"]


@pytest.mark.parametrize(
    ("key", "make"),
    [
        ("sparsity", lambda y, w: tf.nn.zero_fraction(y)),
        ("weight_decay_net/end_points", lambda y, w: y),
        ("regression", lambda y, w: tf.reshape(y, tf.placeholder_with_default([-1], [None]))),
    ],
)
def test_counts_and_outputs_in_collections_are_no_losses(key, make):
    assert loss_of(from_graph(collecting(key, make))) == 0
