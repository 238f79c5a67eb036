"""The command's check finds a wrong gradient, update or loss, and passes a right conversion."""

import dataclasses
import os
import signal

import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import BACKEND
from keras import ops

import tf1_compat.v1 as tf
from initkit_cli.tf1 import main
from tf1_compat import ConvertedModel
from tf1_compat.convert.ops import LOWERINGS

pytestmark = pytest.mark.needs_tensorflow
on_tensorflow = pytest.mark.backends("tensorflow")

X = normal(2, 6)


@pytest.fixture
def convert(tmp_path, capsys):
    def run(fn, *options, x=X, free_axes=1, strip=False):
        with session_with(lambda x: tf.identity(fn(x), "y"), [x], free_axes) as (session, _, _):
            tf.Variable(0).initializer.run(session=session)  # A Saver needs one.
            source = tf.train.Saver().save(session, str(tmp_path / "source/m"), strip_default_attrs=strip)
        status = main(["convert", source, "-o", str(tmp_path / "m.keras"), "--output", "y", *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def spoil(monkeypatch):
    def run(op, wrong):
        right = LOWERINGS[op].function
        lowering = dataclasses.replace(LOWERINGS[op], function=lambda *xs, **kw: wrong(right(*xs, **kw), *xs))
        monkeypatch.setitem(LOWERINGS, op, lowering)

    return run


def network(x):
    training = tf.placeholder(tf.bool, [], "phase")
    x = tf.layers.dense(x, 8, kernel_regularizer=lambda kernel: 1e-6 * tf.nn.l2_loss(kernel), name="first")
    x = tf.layers.batch_normalization(x[:, None, None], momentum=0.999, training=training, name="norm")
    return tf.layers.dense(tf.layers.dropout(tf.nn.softplus(x[:, 0, 0]), training=training), 3, tf.nn.softmax)


def recurrent(x):
    keep = tf.placeholder_with_default(0.7, [], "keep")
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(3, activation=tf.cos), keep)
    return tf.nn.dynamic_rnn(cell, tf.reshape(x, [-1, 3, 2]), dtype=tf.float32)[0]


def steeper(y, *_):
    return y + 0.05 * (y - ops.stop_gradient(y))


def assert_passes(result):
    status, text = result
    assert (status, "Not checked" in text) == (0, False), text


def assert_finds(result, fault):
    status, text = result
    assert (status, fault in text) == (1, True), text


def test_it_passes_a_right_conversion_and_finds_a_wrong_gradient(convert, spoil):
    assert_passes(convert(network))
    spoil("Cos", steeper)
    assert_finds(convert(lambda x: tf.cos(tf.layers.dense(x, 2))), "gradient of 'dense/kernel'")


@on_tensorflow
def test_it_follows_gradients_and_draws_through_a_loop(convert, spoil):
    assert_passes(convert(recurrent))
    spoil("Cos", steeper)
    assert_finds(convert(recurrent), "the gradient of 'rnn/lstm_cell/kernel'")


@on_tensorflow
def test_it_finds_a_wrong_update(convert, spoil):
    spoil("FusedBatchNormV3", lambda ys, *_: [ys[0], 1.1 * ys[1], *ys[2:]])
    assert_finds(convert(network), "the update of 'norm/moving_mean'")


@on_tensorflow
def test_it_finds_a_wrong_loss_however_small(convert, spoil):
    spoil("L2Loss", lambda y, _: 2 * y)
    assert_finds(convert(network), "the sum of the losses")


@on_tensorflow
def test_it_tries_both_signs(convert, spoil):
    spoil("Abs", lambda _, x: x)
    assert_finds(convert(tf.abs), "on other inputs")


@on_tensorflow
def test_it_tries_large_ids(convert, spoil):
    spoil("FloorMod", lambda y, x, _: ops.where(x < 2**31, y, 0))
    assert_finds(convert(lambda ids: ids % 10, x=np.ones((2, 6), "int64")), "up to 1,099,511,627,776")


@on_tensorflow
def test_it_tries_another_size_of_a_batch_that_was_fixed(convert, spoil):
    assert_passes(convert(tf.cos, free_axes=0))
    spoil("Cos", lambda y, x: y * (x.shape[0] or 2) / 2)
    assert_finds(convert(tf.cos, free_axes=0), "at twice the batch size")


@on_tensorflow
def test_rounding_that_a_batch_of_two_blows_up_is_no_fault(convert):
    def deep(x):
        for _ in range(6):
            x = tf.layers.dense(1e-2 * x + 3, 16)
            x = tf.nn.relu(
                tf.layers.batch_normalization(x, epsilon=1e-8, training=tf.keras.backend.learning_phase())
            )
        return x

    assert_passes(convert(deep, free_axes=0))


@on_tensorflow
def test_every_kind_of_draw_is_replayed(convert):
    def noisy(x):
        shape = tf.shape(x)
        picks = tf.random_uniform(shape, 1, 5, tf.int32) + tf.multinomial(x, 6, output_dtype=tf.int32)
        return x * tf.truncated_normal(shape) + tf.random_shuffle(tf.cast(picks, tf.float32))

    assert_passes(convert(noisy))


@on_tensorflow
@pytest.mark.parametrize("in_function", [False, True])
def test_stripped_default_attributes_are_put_back(convert, in_function):
    def pool(x):
        return tf.nn.max_pool(x, [1, 1, 2, 2], [1, 1, 2, 2], "VALID", data_format="NCHW")

    fn = tf.function(pool, autograph=False) if in_function else pool
    assert_passes(convert(fn, x=normal(2, 3, 4, 4), strip=True))


@pytest.fixture
def allows_tf32():
    """Allows it, as a GPU does by default. Yields a function that says whether it still is."""
    if BACKEND == "jax":
        import jax

        with jax.default_matmul_precision("default"):
            yield lambda: jax.config.jax_default_matmul_precision == "default"
    elif BACKEND == "torch":
        import torch

        with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
            yield lambda: torch.backends.cudnn.allow_tf32
    else:
        settings = tf.config.experimental
        earlier = settings.tensor_float_32_execution_enabled()
        settings.enable_tensor_float_32_execution(True)
        yield settings.tensor_float_32_execution_enabled
        settings.enable_tensor_float_32_execution(earlier)


def test_tf32_is_off_during_the_check_and_as_it_was_afterwards(convert, spoil, allows_tf32):
    spoil("Cos", lambda y, _: y + 5e-4 * allows_tf32())
    assert_passes(convert(tf.cos))
    assert allows_tf32()


@on_tensorflow
def test_sigterm_leaves_no_temporary_folder(convert, tmp_path, monkeypatch):
    monkeypatch.setattr(ConvertedModel, "save", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        convert(tf.cos, "--no-check")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
