"""State that lives in a trace or in a generator is as it would be without the monitor."""

import random

import keras
import numpy as np
import pytest
from helpers import (
    BACKEND,
    ROOT,
    compiled,
    data,
    layers_with,
    logged_steps,
    read_events,
    run_python,
    scalars_at,
)
from keras import layers
from keras.callbacks import LambdaCallback

from keras_initkit.callbacks import VarianceMonitor

X, Y = data(rows=44)  # 5 batches of 8, and one of 4

traced = pytest.mark.backends("jax", "tensorflow")


def model_with(layer, **options):
    stack = [
        keras.Input((6,)),
        layers.Dense(4, name="first"),
        layer,
        layers.BatchNormalization(),
        layers.Dense(3),
    ]
    return compiled(keras.Sequential(stack), keras.optimizers.SGD(0.1, momentum=0.9), **options)


def train(model, callbacks, epochs=1):
    model.fit(X, Y, batch_size=8, epochs=epochs, shuffle=False, verbose=0, callbacks=callbacks)


def assert_same_with_a_monitor(log_dir, program):
    """`program(callbacks)` trains a model and returns it."""
    results = []
    for callbacks in ([], [VarianceMonitor(log_dir, every=5, verbose=False)]):
        keras.utils.set_random_seed(0)
        model = program(callbacks)
        results.append(
            [*model.get_weights(), model.history.history["loss"], np.random.rand(), random.random()]
        )
    for plain, watched in zip(*results, strict=True):
        np.testing.assert_allclose(watched, plain, atol=1e-5)


class Applying(layers.Layer):
    def __init__(self, function):
        super().__init__(name="noise")
        self.function = function

    def call(self, x):
        return self.function(x)

    def compute_output_shape(self, shape):
        return shape


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize(
    ("seed", "options"), [(None, {}), (7, {"steps_per_execution": 4}), (7, {"run_eagerly": True})], ids=str
)
def test_tf_random_across_fits_with_and_without_the_monitor(tmp_path, seed, options):
    import tensorflow as tf

    def program(callbacks):
        def add_noise(x):
            noise = tf.random.normal(tf.shape(x), seed=seed)
            tf.numpy_function(seen.append, [noise[0, 0]], [])
            return x + noise

        drawn.append(seen := [])
        model = model_with(Applying(add_noise), jit_compile=False, **options)
        for watching in ([], callbacks, []):
            train(model, watching, epochs=2 if watching is callbacks else 1)
        return model

    drawn = []
    assert_same_with_a_monitor(tmp_path, program)
    assert drawn[0] == drawn[1]
    assert logged_steps(tmp_path) == [6, 10, 12, 15]
    assert scalars_at(tmp_path, 10)["update_ratio/first/kernel"] > 0


@pytest.mark.backends("tensorflow")
def test_tf_random_under_xla_which_repeats_only_in_a_new_deterministic_process(tmp_path):
    code = """
        import sys, keras, tensorflow as tf
        from helpers import VarianceMonitor, compiled, data
        keras.utils.set_random_seed(0)
        tf.config.experimental.enable_op_determinism()
        noise = keras.layers.Lambda(lambda x: x + tf.random.normal(tf.shape(x)), output_shape=(3,))
        model = compiled(keras.Sequential([keras.layers.Dense(3), noise]), jit_compile=True)
        model.fit(*data(), batch_size=8, verbose=0, callbacks=[VarianceMonitor(d, 2) for d in sys.argv[1:]])
        print(model.get_weights()[1])
    """
    path = f"{ROOT}:{ROOT / 'tests'}"
    assert run_python(code, tmp_path, PYTHONPATH=path) == run_python(code, PYTHONPATH=path)
    assert logged_steps(tmp_path) == [0, 2]


@pytest.mark.backends("tensorflow")
def test_tf_random_beside_python_code_that_the_step_depends_on(tmp_path):
    import tensorflow as tf

    def program(callbacks):
        def add_noise(x):
            return x + tf.random.normal(()) * tf.reshape(tf.numpy_function(draw, [], tf.float32), ())

        draw = iter(np.arange(9, dtype="float32")).__next__
        train(model := model_with(Applying(add_noise), jit_compile=False), callbacks)
        return model

    with pytest.warns(RuntimeWarning, match="only the weights.*tf.random"):
        assert_same_with_a_monitor(tmp_path, program)
    assert list(read_events(tmp_path)["weight_variance/first/kernel"]) == [0, 5]


def test_draws_and_counters_in_python_which_a_trace_makes_constants(tmp_path):
    def program(callbacks):
        class Drawing(layers.Layer):
            def build(self, shape):
                self.calls, self.generator = 0, random.Random(0)

            def call(self, x):
                self.calls += 1
                drawn = np.random.rand() + random.random() + self.generator.random() + outer.random()
                return keras.ops.sin(x + drawn + self.calls)

        outer = np.random.default_rng(0)
        train(model := model_with(Drawing()), callbacks)
        return model

    assert_same_with_a_monitor(tmp_path, program)
    assert logged_steps(tmp_path) == [0, 5]


@traced
@pytest.mark.parametrize("change", ["rate", "trainable"][: 1 + (BACKEND == "tensorflow")])
def test_a_change_that_the_compiled_step_has_not_seen(tmp_path, change):
    def program(callbacks):
        model = model_with(dropout := layers.Dropout(0.1))
        train(model, [])
        if change == "rate":
            dropout.rate = 0.6
        else:
            model.layers[0].trainable = False
        train(model, callbacks)
        return model

    with pytest.warns(RuntimeWarning, match="only the weights.*compile it again"):
        assert_same_with_a_monitor(tmp_path, program)
    scalars = scalars_at(tmp_path, 6)
    assert (layers_with("activation_variance", scalars), len(layers_with("weight_variance", scalars))) == (
        set(),
        8,
    )


@traced
def test_a_change_between_the_first_two_steps(tmp_path):
    def program(callbacks):
        model = model_with(dropout := layers.Dropout(0.1))
        change = LambdaCallback(on_train_batch_end=lambda batch, logs: setattr(dropout, "rate", 0.6))
        train(model, [*callbacks, change])
        return model

    assert_same_with_a_monitor(tmp_path, program)


def test_a_train_function_of_the_users_own_sees_every_batch(tmp_path):
    def program(callbacks):
        model = model_with(layers.Dropout(0.5))
        model.build_from_config({"input_shape": (None, 6)})
        model.make_train_function()
        inner = model.train_function
        model.train_function = lambda *args: calls.append(len(callbacks)) or inner(*args)
        train(model, callbacks)
        return model

    calls = []
    assert_same_with_a_monitor(tmp_path, program)
    assert (calls.count(0), logged_steps(tmp_path)) == (calls.count(1), [0, 5])


@pytest.mark.backends("torch")
def test_an_activation_that_draws_from_torchs_generator(tmp_path):
    import torch

    def program(callbacks):
        train(model := model_with(layers.Activation(lambda x: torch.rrelu(x, training=True))), callbacks)
        return model

    assert_same_with_a_monitor(tmp_path, program)


@pytest.mark.backends("torch")
def test_compiled_code_that_draws_other_numbers_than_eager_code(tmp_path, monkeypatch):
    import torch

    def like_inductor(step):
        """It takes one seed from the generator for each call. The real compiler needs half a minute."""
        return lambda batch: (torch.rand(()), step(batch))[1]

    def program(callbacks):
        train(model := model_with(Applying(lambda x: x + torch.randn_like(x)), jit_compile=True), callbacks)
        return model

    monkeypatch.setattr(torch, "compile", like_inductor)
    assert_same_with_a_monitor(tmp_path, program)
    assert logged_steps(tmp_path) == [0, 5]
