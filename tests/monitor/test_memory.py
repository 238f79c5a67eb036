"""Very large tensors, and a sampled step that runs out of memory."""

import gc
import itertools
import weakref

import keras
import numpy as np
import pytest
from helpers import BACKEND, compiled, data, fit, logged_steps, mlp, scalars_at
from keras import layers

import keras_initkit as initkit
from keras_initkit.signal import backends, moments, taps

X, Y = data(rows=32)


def out_of_memory(*_):
    if BACKEND == "tensorflow":
        import tensorflow as tf

        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
    raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")


def failing_at_run_time(x, fails):
    """`x`, by way of an allocation that fails where `fails()`, also inside a compiled step."""

    def allocate(value):
        return out_of_memory() if fails() else np.asarray(value)

    if BACKEND == "jax":
        import jax

        return jax.pure_callback(allocate, jax.ShapeDtypeStruct(x.shape, x.dtype), x)
    import tensorflow as tf

    size = tf.numpy_function(lambda _: np.int64(2**50 if fails() else 1), [x], tf.int64)
    return x + tf.reduce_sum(tf.random.stateless_uniform(tf.reshape(size, [1]), [0, 0], 0, 0))


def stateful_model(optimizer=None, **options):
    keras.utils.set_random_seed(0)
    stack = [layers.Dense(8, name="first"), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(3)]
    model = keras.Sequential([keras.Input((6,)), *stack])
    return compiled(model, optimizer or keras.optimizers.SGD(0.1, momentum=0.9), **options)


def assert_trained_once(watched, plain):
    plain.fit(X, Y, batch_size=8, shuffle=False, verbose=0)
    assert watched.history.history["loss"] == pytest.approx(plain.history.history["loss"], rel=1e-5)
    for actual, expected in zip(
        *([*m.variables, *m.optimizer.variables] for m in (watched, plain)), strict=True
    ):
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-5)


@pytest.mark.backends("jax", "tensorflow")
@pytest.mark.parametrize(("failing", "steps"), [({1}, [0, 2, 3]), ({1, 2}, [0])])
def test_a_compiled_step_that_runs_out_after_its_update(tmp_path, monkeypatch, failing, steps):
    real = backends.load().pack

    def pack(*args):
        return failing_at_run_time(real(*args), lambda: next(samples) in failing)

    samples, options = itertools.count(), {"jit_compile": BACKEND == "jax"}
    monkeypatch.setattr(backends.load(), "pack", pack)
    with pytest.warns(RuntimeWarning, match="memory that is left") as caught:
        fit(watched := stateful_model(**options), tmp_path, X, Y, batch_size=8)
    assert sum("VarianceMonitor" in str(warning.message) for warning in caught) == 1
    assert logged_steps(tmp_path) == steps
    assert_trained_once(watched, stateful_model(**options))


@pytest.mark.backends("tensorflow", "torch")
def test_an_eager_step_that_runs_out_halfway_through_its_update(tmp_path):
    class Failing(keras.optimizers.Optimizer):
        def build(self, variables):
            super().build(variables)
            self.sums = self.add_optimizer_variables(variables, "sum")

        def update_step(self, gradient, variable, rate):
            if next(updates) == 9:  # the fourth of six weights, in the second step
                out_of_memory()
            total = self.sums[self._get_variable_index(variable)]
            self.assign_add(total, gradient)
            self.assign_sub(variable, rate * total)

    updates = itertools.count()
    with pytest.warns(RuntimeWarning, match="memory that is left"):
        fit(watched := stateful_model(Failing(0.1), run_eagerly=True), tmp_path, X, Y, batch_size=8)
    assert logged_steps(tmp_path) == [0, 2, 3]
    assert_trained_once(watched, stateful_model(Failing(0.1), run_eagerly=True))


@pytest.mark.backends("torch")
def test_no_copy_is_of_a_frozen_weight_or_outlives_a_failure(tmp_path, monkeypatch):
    real = backends.load().snapshot

    def snapshot(variable):
        if len(copies) == 2:
            out_of_memory()
        copies[variable.path] = weakref.ref(copy := real(variable))
        return copy

    copies, model = {}, mlp()
    model.layers[0].trainable = False
    monkeypatch.setattr(backends.load(), "snapshot", snapshot)
    with pytest.warns(RuntimeWarning, match="memory that is left"):
        monitor = fit(compiled(model), tmp_path, X, Y, batch_size=8)
    gc.collect()
    assert {path.split("/")[-2]: copy() for path, copy in copies.items()} == {"second": None}
    assert (monitor.report, int(model.optimizer.iterations)) == (None, 4)


@pytest.mark.backends("jax", "tensorflow")
def test_a_compiled_step_keeps_no_second_frozen_weight(tmp_path):
    model = mlp()
    model.layers[0].trainable = False
    kernel = model.layers[0].kernel.value
    monitor = fit(compiled(model), tmp_path, X, Y)
    if BACKEND == "jax":
        assert model.layers[0].kernel.value.unsafe_buffer_pointer() == kernel.unsafe_buffer_pointer()
    else:
        (twin,) = monitor._session._steps._twins.values()
        saved = {id(variable) for variable in twin._written}
        assert [id(weight.value) in saved for weight in model.weights] == [False] * 2 + [True] * 4


@pytest.mark.backends("jax")
@pytest.mark.parametrize("shape", [(32, 2048, 50_000), (2**32,), (2**31, 1)])
def test_a_tensor_beyond_32_bit_sizes_can_be_lowered_on_jax(shape):
    import jax

    lowered = jax.jit(moments.summarize).lower(jax.ShapeDtypeStruct(shape, "bfloat16"))
    assert lowered.out_info["picks"].shape == (moments.PICKS,)


@pytest.mark.backends("tensorflow")
def test_the_count_of_a_tensor_beyond_32_bit_sizes_under_xla():
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec((None, 1))], jit_compile=True)
    def count(column):
        return moments.summarize(tf.broadcast_to(column, [tf.shape(column)[0], 2**16]))["count"]

    assert float(count(tf.zeros((2**16 + 1, 1)))) == 2**32 + 2**16


@pytest.mark.backends("tensorflow", "torch")
@pytest.mark.parametrize("mean", [0.0, 100.0])
def test_a_weight_that_is_too_large_to_copy_is_summed_rightly(tmp_path, monkeypatch, mean):
    monkeypatch.setattr(backends.load(), "_PIECE" if BACKEND == "torch" else "_LARGEST_COPIED", 5000)
    x = data(features=150)[0] / 1e4
    dense = layers.Dense(150, kernel_initializer=keras.initializers.RandomNormal(mean, 0.1), name="wide")
    model = compiled(keras.Sequential([keras.Input((150,)), dense]), keras.optimizers.SGD(1e6), loss="mse")
    before = np.float64(model.get_weights()[0])
    fit(model, tmp_path, x, x + 1)
    ratio = np.linalg.norm(model.get_weights()[0] - before) / np.linalg.norm(before)
    assert scalars_at(tmp_path)["weight_variance/wide/kernel"] == pytest.approx(before.var(), rel=1e-3)
    assert scalars_at(tmp_path)["update_ratio/wide/kernel"] == pytest.approx(ratio, rel=1e-3)


def test_hooks_that_fail_to_install_leave_keras_as_it_was(monkeypatch):
    call = keras.layers.Layer.__call__
    monkeypatch.setattr(taps._keras_private, "REMAT", (keras.ops, "gone"))
    with pytest.raises(AttributeError, match="gone"):
        initkit.diagnose(mlp(), X)
    assert keras.layers.Layer.__call__ is call


def test_neither_our_own_fault_nor_a_lack_of_memory_is_blamed_on_x(monkeypatch):
    hungry = keras.Sequential([keras.Input((6,)), layers.Lambda(out_of_memory, output_shape=(6,))])
    with pytest.raises(Exception, match=r"OOM|Out of memory") as caught:
        initkit.diagnose(hungry, X)
    assert "`x`" not in str(caught.value)
    monkeypatch.setattr("keras_initkit.signal.recorder.Recorder.on_output", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        initkit.diagnose(mlp(), X)
