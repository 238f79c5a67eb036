"""64-bit values come out as in TF1, or are refused with the setting that makes them do so."""

import contextlib

import keras
import numpy as np
import pytest
from convert.graphs import session_with
from helpers import BACKEND, to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

NARROWS = BACKEND != "tensorflow"
REFUSAL = r'64 bits(?s:.)*set_x64_mode\("explicit_x64"\)'
SMALL_IDS, LARGE_IDS = np.array([[3, 5], [7, 1]]), np.array([[3, 5], [2**40 + 7, 2**31 + 5]])
TIMES = np.array([[1.7e9 + 42, 1.7e9 + 0.5], [1.7e9 + 1, 1.7e9 + 3]])
INT32_IDS = np.array([[40001, 2], [2**31 - 1, 2**31 - 2]], "int32")


def wide(x):
    return tf.cast(x, tf.int64)


def rolling_hash(x):
    return tf.foldl(lambda h, c: (h * 1000003 + c) % 999983, tf.transpose(x))


# A function, data on which it needs 64 bits, and data on which it doesn't.
CASES = {
    "remainder": (lambda x: x % 1000, LARGE_IDS, SMALL_IDS),
    "product": (lambda x: wide(x) * 1000003 % 1000, INT32_IDS, SMALL_IDS.astype("int32")),
    "sum": (lambda x: tf.reduce_sum(wide(x), 1), INT32_IDS, SMALL_IDS.astype("int32")),
    "successor": (lambda x: wide(x) + 1 > 0, INT32_IDS, INT32_IDS - 1),
    "loop": (rolling_hash, SMALL_IDS + 9000, SMALL_IDS),
    "from_float": (lambda x: wide(x * 1e9), SMALL_IDS.astype("float32"), np.ones((2, 2), "float32")),
    "difference": (lambda x: x - 1700000000.25, TIMES, None),
    "interval": (lambda x: x[:, 0] - x[:, 1], TIMES - 1.699e9 + 0.001, TIMES - 1.7e9),
    "time_of_day": (lambda x: tf.sin(x / 86400), TIMES, TIMES - 1.7e9),
    "to_float": (lambda x: tf.cast(x, tf.float64) % 60, INT32_IDS, SMALL_IDS.astype("int32")),
    "maximum": (lambda x: tf.reduce_max(x, 1) % 13, LARGE_IDS, SMALL_IDS),
    "quotient": (lambda x: tf.cast(x, tf.float64) / 4 % 5, LARGE_IDS, SMALL_IDS),
    "modulus": (lambda x: -x % (2**31 + 11), SMALL_IDS, None),
    "variable": (lambda x: (x + tf.Variable(np.int64(2**33 + 1))) % 10, SMALL_IDS, None),
}


@contextlib.contextmanager
def all_64_bits():
    before = keras.config.x64_mode()
    keras.config.set_x64_mode("explicit_x64")
    try:
        yield
    finally:
        if BACKEND == "jax":
            import jax

            jax.config.update("jax_explicit_x64_dtypes", "warn" if before == "off" else "allow")
        keras.config.set_x64_mode(before)


def converted(fn, x):
    """The model, and TF1's result."""
    with session_with(fn, [x]) as (session, (holder,), (y,)):
        return tf1_compat.from_session(session, holder, y), session.run(y, {holder: x})


def assert_same(actual, expected):
    np.testing.assert_allclose(to_numpy(actual), expected, rtol=1e-5 if expected.dtype.kind == "f" else 0)


@pytest.mark.parametrize("name", CASES)
def test_a_value_that_needs_64_bits_is_right_or_refused(name):
    fn, large, small = CASES[name]
    if NARROWS:
        with pytest.raises(ValueError, match=REFUSAL):
            converted(fn, large)[0].predict(large, verbose=0)
        if small is not None:
            model, expected = converted(fn, small)
            assert_same(model.predict_on_batch(small), expected)
    with all_64_bits():
        model, expected = converted(fn, large)
        assert_same(model.predict(large, verbose=0), expected)
        assert_same(model(large), expected)


class Batches(keras.utils.PyDataset):
    def __init__(self, *batch):
        super().__init__()
        self.batch = batch

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.batch


def losses_by_every_route(model, x, y):
    """Each entry computes the mean absolute error, with weights that don't move."""
    import tensorflow

    model.compile(keras.optimizers.SGD(0.0), "mae")
    quietly = {"verbose": 0, "shuffle": False}
    dataset = tensorflow.data.Dataset.from_tensors((x, y))
    return [
        lambda: np.abs(to_numpy(model(x)) - y).mean(),
        lambda: np.abs(model.predict_on_batch(x) - y).mean(),
        lambda: model.train_on_batch(x, y),
        lambda: model.test_on_batch(x, y),
        lambda: model.evaluate(x, y, verbose=0),
        lambda: model.evaluate(dataset, verbose=0),
        lambda: model.evaluate(((x, y) for _ in range(2)), steps=2, verbose=0),
        lambda: model.fit(Batches(x, y), epochs=2, **quietly).history["loss"][1],
        lambda: model.fit(x, y, validation_split=0.5, **quietly).history["val_loss"][0],
        lambda: model.fit(x * 0, y, validation_data=(x, y), **quietly).history["val_loss"][0],
        lambda: model.fit(x * 0, y, validation_data=dataset, **quietly).history["val_loss"][0],
    ]


def scaled_remainder(x):
    return tf.cast(x % 1000, tf.float32) * tf.Variable(1.0)


@pytest.mark.parametrize("x", [LARGE_IDS, TIMES], ids=["int64", "float64"])
def test_no_route_narrows_an_input_unseen(x):
    if NARROWS:
        model, y = converted(scaled_remainder, x)
        for route in losses_by_every_route(model, x, y):
            with pytest.raises(ValueError, match=REFUSAL):
                route()
        small = x % 1000
        assert [route() for route in losses_by_every_route(model, small, y)] == [0] * 11
    with all_64_bits():
        model, y = converted(scaled_remainder, x)
        assert [route() for route in losses_by_every_route(model, x, y)] == [0] * 11


def nested(block, dtype):
    return keras.Sequential([keras.Input((2,), dtype=dtype), block])


def test_an_outer_model_narrows_no_ids_unseen():
    if NARROWS:
        block, expected = converted(lambda x: x % 1000, SMALL_IDS)
        with pytest.raises(ValueError, match=REFUSAL):
            nested(block, "int64")
        with pytest.raises(ValueError, match=REFUSAL):
            keras.Model(block.inputs[0], block.output).predict(LARGE_IDS, verbose=0)
        assert_same(nested(block, "int32").predict(SMALL_IDS, verbose=0), expected)

        block, expected = converted(lambda x: tf.cast(x, tf.float32), SMALL_IDS)
        assert_same(nested(block, "int64").predict(SMALL_IDS, verbose=0), expected)
        with pytest.raises(Exception, match=REFUSAL):
            nested(block, "int64").predict(LARGE_IDS, verbose=0)
    with all_64_bits():
        block, expected = converted(lambda x: x % 1000, LARGE_IDS)
        assert_same(nested(block, "int64").predict(LARGE_IDS, verbose=0), expected)


def test_an_outer_model_rounds_no_times_unseen():
    with all_64_bits():
        block, expected = converted(lambda x: x - 1.7e9, TIMES)
        outer = nested(block, "float64")
        assert_same(outer.predict(Batches(TIMES), steps=1, verbose=0), expected)
        with pytest.raises(Exception, match="set_floatx"):
            outer.predict(TIMES, verbose=0)
        keras.config.set_floatx("float64")
        try:
            assert_same(nested(block, "float64").predict(TIMES, verbose=0), expected)
        finally:
            keras.config.set_floatx("float32")


@pytest.mark.backends("jax")
def test_ordinary_64_bit_tensors_need_no_check():
    def classify(ids):
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.train.create_global_step().assign_add(1))
        words = tf.nn.embedding_lookup(tf.get_variable("table", [30, 4]), ids + np.array([0, 10]))
        length = tf.reduce_sum(tf.sign(ids), 1, keepdims=True)
        logits = tf.layers.dense(tf.reduce_sum(words, 1) / tf.cast(length, tf.float32), 3)
        return tf.argmax(logits, 1) + 1, tf.nn.embedding_lookup(tf.get_variable("other", [9, 1]), ids)

    import jax

    model = nested(tf1_compat.from_function(classify, keras.Input((2,), dtype="int64")), "int64")
    state = [[x.value for x in group] for group in (model.trainable_weights, model.non_trainable_weights)]
    step = jax.make_jaxpr(lambda x: model.stateless_call(*state, x, training=True))(SMALL_IDS)
    assert "callback" not in str(step)


@pytest.mark.backends("jax", "torch")
def test_a_stored_variable_is_not_narrowed(tmp_path):
    with all_64_bits():
        converted(CASES["variable"][0], SMALL_IDS)[0].save(tmp_path / "model.keras")
    with pytest.raises((ValueError, TypeError), match=REFUSAL):
        keras.saving.load_model(tmp_path / "model.keras")
