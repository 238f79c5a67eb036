"""Which steps are sampled, how they are numbered, and which run they join."""

import gc
import sys

import keras
import numpy as np
import pytest
from helpers import compiled, data, fit, logged_steps, mlp, read_events, run_python
from keras.callbacks import LambdaCallback

import keras_initkit as initkit
from keras_initkit.callbacks import VarianceMonitor
from keras_initkit.events import runs
from keras_initkit.signal.ledger import Ledger
from keras_initkit_reports.reading import read_reports

X, Y = data(rows=56)  # 7 batches of 8


def forget_models():
    """As a new process would."""
    runs._progress.clear()


def interrupt_at(batch):
    def raise_at(number, logs):
        if number == batch:
            raise KeyboardInterrupt

    return LambdaCallback(on_train_batch_begin=raise_at)


@pytest.mark.parametrize("per_execution", [1, 3, 16])
@pytest.mark.parametrize(
    "source", ["arrays", pytest.param("unknown length", marks=pytest.mark.needs_tensorflow)]
)
def test_multiples_of_every_and_each_epochs_first_step(tmp_path, per_execution, source):
    model = mlp(steps_per_execution=per_execution)
    if source == "arrays":
        fit(model, tmp_path, X, Y, batch_size=8, epochs=3, every=5)
    else:
        import tensorflow as tf

        fit(
            model,
            tmp_path,
            tf.data.Dataset.from_tensor_slices((X, Y)).filter(lambda *_: True).batch(8),
            epochs=3,
            every=5,
        )
    assert logged_steps(tmp_path) == [0, 5, 7, 10, 14, 15, 20]
    assert int(model.optimizer.iterations) == 21


def test_a_sample_is_on_disk_before_the_next_execution(tmp_path):
    seen = []
    peek = LambdaCallback(
        on_train_batch_begin=lambda batch, logs: batch and seen.append(logged_steps(tmp_path))
    )
    fit(mlp(steps_per_execution=3), tmp_path, X, Y, batch_size=8, every=2, callbacks=[peek])
    assert seen == [[0, 2], [0, 2, 4]]


def test_steps_go_on_across_fits_with_or_without_a_monitor_and_across_compiles(tmp_path):
    model = mlp()
    options = {"batch_size": 8, "every": 100}
    model.fit(X, Y, batch_size=8, verbose=0)
    monitor = fit(model, tmp_path, X, Y, **options)
    fit(model, tmp_path, X, Y, monitor=monitor, **options)
    model.fit(X, Y, batch_size=8, verbose=0)
    fit(model, tmp_path, X, Y, **options)
    fit(compiled(model), tmp_path, X, Y, monitor=monitor, **options)
    model.save(tmp_path / "model.keras")
    fit(keras.saving.load_model(tmp_path / "model.keras"), tmp_path, X, Y, **options)
    assert logged_steps(tmp_path) == [7, 14, 28, 35, 42]


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: keras.optimizers.SGD(0.01, gradient_accumulation_steps=3),
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.01), initial_scale=2.0**21),
    ],
)
def test_steps_go_on_in_a_new_process_where_iterations_is_no_batch_counter(tmp_path, optimizer):
    keras.config.set_dtype_policy("mixed_float16")
    model = mlp(optimizer())
    fit(model, tmp_path, X, Y, batch_size=8, epochs=2, every=100)
    assert 0 < int(model.optimizer.iterations) < 14
    model.save(tmp_path / "model.keras")
    code = """
        import sys, keras, numpy as np, keras_initkit
        model = keras.saving.load_model(sys.argv[1] + "/model.keras")
        monitor = keras_initkit.callbacks.VarianceMonitor(sys.argv[1])
        model.fit(np.ones((8, 6)), np.ones(8), callbacks=[monitor])
    """
    run_python(code, tmp_path)
    assert logged_steps(tmp_path) == [0, 7, 14]


def test_a_new_model_gets_a_run_of_its_own_and_each_resumes_in_its_own(tmp_path):
    for seed in range(2):
        fit(model := mlp(seed=seed), tmp_path, X, Y, batch_size=8, every=100)
        model.save(tmp_path / f"{seed}.keras")
    fit(keras.saving.load_model(tmp_path / "0.keras"), tmp_path, X, Y, batch_size=8, every=100)
    assert (logged_steps(tmp_path), logged_steps(tmp_path / "run_2")) == ([0, 7], [0])


def test_one_monitor_with_a_second_model_starts_afresh(tmp_path):
    monitor = fit(mlp(), tmp_path, X, Y, batch_size=8, every=4)
    fit(mlp(), tmp_path, X, Y, batch_size=56, monitor=monitor)
    assert (logged_steps(tmp_path), logged_steps(tmp_path / "run_2"), monitor.report.step) == ([0, 4], [0], 0)


def test_a_backup_from_mid_epoch_starts_a_run_at_its_step(tmp_path):
    def backup():
        return keras.callbacks.BackupAndRestore(tmp_path / "backup", save_freq=3)

    with pytest.raises(KeyboardInterrupt):
        fit(mlp(), tmp_path / "logs", X, Y, batch_size=8, epochs=2, callbacks=[backup(), interrupt_at(5)])
    assert logged_steps(tmp_path / "logs") == [0, 1, 2, 3, 4]
    forget_models()
    fit(mlp(), tmp_path / "logs", X, Y, batch_size=8, epochs=2, every=100, callbacks=[backup()])
    assert logged_steps(tmp_path / "logs") == [0, 1, 2, 3, 4]
    assert logged_steps(tmp_path / "logs/run_2") == [3, 10]


@pytest.mark.parametrize("ending", ["normal", "interrupt"])
def test_the_model_is_left_as_it_was_found(tmp_path, ending):
    model = mlp()
    model.fit(X, Y, batch_size=8, verbose=0)
    function, call, attributes = model.train_function, keras.layers.Layer.__call__, set(vars(model))
    if ending == "interrupt":
        stop = LambdaCallback(on_train_batch_end=lambda batch, logs: batch == 2 and sys.exit())
        with pytest.raises(SystemExit):
            fit(model, tmp_path, X, Y, batch_size=8, callbacks=[stop])
    else:
        fit(model, tmp_path, X, Y, batch_size=8)
    assert (model.train_function, keras.layers.Layer.__call__) == (function, call)
    assert set(vars(model)) == attributes
    model.save(tmp_path / "model.keras")
    logged = logged_steps(tmp_path)
    model.fit(X, Y, batch_size=8, verbose=0)
    assert logged_steps(tmp_path) == logged


def test_fit_goes_on_after_an_interrupt(tmp_path):
    model = mlp()
    with pytest.raises(KeyboardInterrupt):
        fit(model, tmp_path, X, Y, batch_size=8, every=100, callbacks=[interrupt_at(3)])
    fit(model, tmp_path, X, Y, batch_size=8, every=100)
    assert logged_steps(tmp_path) == [0, 3]


def test_validation_and_other_callbacks_are_not_disturbed(tmp_path):
    model = mlp()
    others = [
        keras.callbacks.ModelCheckpoint(tmp_path / "model.keras", save_freq=2),
        LambdaCallback(on_train_batch_end=lambda batch, logs: others[0].model.predict(X[:2], verbose=0)),
    ]
    fit(model, tmp_path, X, Y, batch_size=8, epochs=2, every=4, validation_data=(X, Y), callbacks=others)
    plain = mlp().fit(X, Y, batch_size=8, epochs=2, validation_data=(X, Y), shuffle=False, verbose=0)
    assert logged_steps(tmp_path) == [0, 4, 7, 8, 12]
    assert model.history.history.keys() == plain.history.keys()
    np.testing.assert_allclose(model.history.history["val_loss"], plain.history["val_loss"], rtol=1e-5)
    assert 0 in read_events(tmp_path)["Depth/variance"]


@pytest.mark.backends("tensorflow", "torch")  # On JAX, Keras can't swap optimizers in mid-fit.
def test_a_callback_may_compile_again_in_mid_fit(tmp_path):
    def recompiling(model):
        def recompile(epoch, logs):
            compiled(model, keras.optimizers.SGD(0.5)).make_train_function(force=True)

        return LambdaCallback(on_epoch_end=recompile)

    plain, watched = mlp(), mlp()
    plain.fit(X, Y, batch_size=8, epochs=2, shuffle=False, verbose=0, callbacks=[recompiling(plain)])
    fit(watched, tmp_path, X, Y, batch_size=8, epochs=2, every=5, callbacks=[recompiling(watched)])
    np.testing.assert_allclose(watched.get_weights()[0], plain.get_weights()[0], atol=1e-5)
    assert logged_steps(tmp_path) == [0, 5, 7, 10]


def test_a_loop_of_train_on_batch_that_drives_the_callbacks(tmp_path):
    model = mlp()
    model.train_on_batch(X, Y)
    callbacks = keras.callbacks.CallbackList([VarianceMonitor(tmp_path, every=3)], model=model)
    callbacks.on_train_begin()
    callbacks.on_epoch_begin(0)
    for batch in range(4):
        callbacks.on_train_batch_begin(batch)
        model.train_on_batch(X, Y)
    assert logged_steps(tmp_path) == [1, 3]


def test_an_eager_sample_leaves_no_tensors_behind(tmp_path):
    def ledgers():
        gc.collect()
        return sum(type(thing) is Ledger for thing in gc.get_objects())

    before = ledgers()
    fit(mlp(run_eagerly=True), tmp_path, X, Y, batch_size=8)
    assert ledgers() <= before


@pytest.mark.parametrize("same_monitor", [True, False])
def test_initialize_ends_the_findings_about_the_old_weights(tmp_path, same_monitor):
    model = compiled(
        keras.Sequential([keras.layers.Dense(8, "tanh", kernel_initializer="ones") for _ in "ab"])
    )
    monitor = fit(model, tmp_path, *data())
    assert monitor.report.findings
    assert (
        fit(model, tmp_path, *data(), monitor=monitor).report.findings == read_reports(tmp_path)["."].findings
    )
    initkit.initialize(model, data()[0], seed=0)
    monitor = fit(model, tmp_path, *data(), monitor=monitor if same_monitor else None)
    assert monitor.report.findings == read_reports(tmp_path)["."].findings == []
    assert logged_steps(tmp_path) == [0, 1, 2]
