"""No fit hides what another logged: only a true continuation shares a run."""

import multiprocessing
import shutil
import threading
import time
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import compiled, data, fit, logged_steps, mlp
from keras.callbacks import LambdaCallback
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.data import server_ingester
from tensorboard.util import grpc_util

from keras_initkit.callbacks import VarianceMonitor
from keras_initkit.events import marks
from keras_initkit_reports.reading import read_reports

X, Y = data(rows=24)  # 3 batches of 8
TAG = "activation_variance/first"

on_one_backend = pytest.mark.backends("torch")  # the quickest to start a fit


def train(model, log_dir, epochs=1, **options):
    fit(model, log_dir, X, Y, **{"batch_size": 8, "epochs": epochs, "every": 100} | options)
    return model


def python_loader(log_dir, tag=TAG, loader=None):
    loader = (loader or EventMultiplexer()).AddRunsFromDirectory(str(log_dir)).Reload()
    runs = [run for run, tags in loader.Runs().items() if tag in tags["tensors"]]
    return {run: [event.step for event in loader.Tensors(run, tag)] for run in runs}


def rust_loader(log_dir):
    binary = server_ingester.get_server_binary()
    security = grpc_util.ChannelCredsType.LOCAL
    ingester = server_ingester.SubprocessServerDataIngester(
        binary, str(log_dir), reload_interval=0, channel_creds_type=security
    )
    ingester.start()
    try:
        earlier, found = None, {}
        while not found or found != earlier:  # until it has read everything
            time.sleep(0.3)
            runs = ingester.data_provider.read_scalars(
                RequestContext(), experiment_id="", plugin_name="scalars", downsample=1000
            )
            earlier, found = found, {run: [point.step for point in runs[run][TAG]] for run in runs}
        return found
    finally:
        ingester._stdin_handle.close()  # which ends the server


@pytest.fixture
def checkpoint(tmp_path):
    """Loads a model whose run in `logs` ends at step 3."""
    train(mlp(), tmp_path / "logs").save(tmp_path / "base.keras")
    return lambda: keras.saving.load_model(tmp_path / "base.keras")


@on_one_backend
def test_each_later_fine_tune_is_a_run_from_the_checkpoints_step_in_both_loaders(tmp_path, checkpoint):
    for rate, epochs in ((0.1, 3), (0.01, 1), (0.001, 2)):
        model = train(compiled(checkpoint(), keras.optimizers.SGD(rate)), tmp_path / "logs", epochs)
    model.save(tmp_path / "last.keras")
    train(keras.saving.load_model(tmp_path / "last.keras"), tmp_path / "logs")
    expected = {".": [0, 3, 6, 9], "run_2": [3], "run_3": [3, 6, 9]}
    assert python_loader(tmp_path / "logs") == rust_loader(tmp_path / "logs") == expected


@pytest.mark.parametrize("with_optimizer", [True, False])
def test_a_rollback_of_the_same_model_is_a_new_run(tmp_path, with_optimizer):
    model = train(mlp(), tmp_path)
    model.save_weights(tmp_path / "early.weights.h5")
    weights = model.get_weights()
    train(model, tmp_path, epochs=2)
    model.load_weights(tmp_path / "early.weights.h5") if with_optimizer else model.set_weights(weights)
    train(model, tmp_path)
    assert python_loader(tmp_path) == {".": [0, 3, 6], "run_2": [3]}


@on_one_backend
@pytest.mark.parametrize("monitor_first", [True, False])
def test_best_weights_that_early_stopping_restored_start_a_new_run(tmp_path, monitor_first):
    stopping = keras.callbacks.EarlyStopping("loss", mode="max", patience=2, restore_best_weights=True)
    model, callbacks = mlp(), [VarianceMonitor(tmp_path), stopping][:: 1 if monitor_first else -1]
    model.fit(X, Y, batch_size=8, epochs=9, shuffle=False, verbose=0, callbacks=callbacks)
    train(model, tmp_path)
    assert python_loader(tmp_path) == {".": [0, 3, 6], "run_2": [3]}


@on_one_backend
@pytest.mark.parametrize("same_model", [True, False])
@pytest.mark.parametrize(("batch", "expected"), [(0, {".": [0, 3]}), (2, {".": [0, 3], "run_2": [3]})])
def test_a_backup_goes_on_in_its_run_unless_that_has_later_samples(tmp_path, same_model, batch, expected):
    def interrupt(number, logs):
        if number == batch and (tmp_path / "backup").exists():
            raise KeyboardInterrupt

    model, backup = mlp(), lambda: keras.callbacks.BackupAndRestore(tmp_path / "backup")
    with pytest.raises(KeyboardInterrupt):
        train(model, tmp_path, 2, callbacks=[backup(), LambdaCallback(on_train_batch_begin=interrupt)])
    train(model if same_model else mlp(), tmp_path, 2, callbacks=[backup()])
    assert python_loader(tmp_path) == expected


@on_one_backend
@pytest.mark.parametrize("frozen", [False, True])
def test_a_model_that_differs_in_one_number_is_a_stranger(tmp_path, checkpoint, frozen):
    stranger = checkpoint()
    stranger.layers[0].trainable = not frozen
    weights = stranger.get_weights()
    weights[0][3, 5] += 1e-3
    stranger.set_weights(weights)
    train(stranger, tmp_path / "logs")
    assert python_loader(tmp_path / "logs") == {".": [0], "run_2": [3]}


@on_one_backend
def test_a_stranger_with_a_few_updates_of_its_own(tmp_path, checkpoint):
    stranger = mlp(seed=1)
    stranger.train_on_batch(X, Y)
    train(stranger, tmp_path / "logs")
    assert python_loader(tmp_path / "logs") == {".": [0], "run_2": [1]}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_backend_gives_the_same_checksum(dtype):
    layer = keras.layers.Dense(300, dtype=dtype)
    layer.build((None, 2))
    layer.kernel.assign(np.arange(600, dtype="float32").reshape(2, 300) % 7)
    bits = layer.get_weights()[0].view("int32" if dtype == "float32" else "int16")
    assert marks.mark_of(layer).weights == marks._checksum(sorted([0, int(bits.sum(dtype=bits.dtype))]))


@on_one_backend
def test_a_fit_that_starts_from_the_checkpoint_of_a_live_one(tmp_path):
    def fork(epoch, logs):
        if epoch == 1:
            model.save(tmp_path / "live.keras")
            train(keras.saving.load_model(tmp_path / "live.keras"), tmp_path)

    train(model := mlp(), tmp_path, 3, callbacks=[LambdaCallback(on_epoch_begin=fork)])
    assert python_loader(tmp_path) == {".": [0, 3], "run_2": [3, 6]}
    assert [report.step for report in read_reports(tmp_path).values()] == [3, 6]


@on_one_backend
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["new", "checkpoint", "inherited"])
@pytest.mark.parametrize("worker", ["thread", "process"])
def test_fits_that_start_together_get_a_run_each(tmp_path, checkpoint, start, worker):
    if (start, worker) == ("inherited", "thread"):
        pytest.skip("Threads can't fit one model at once.")
    context, log_dir = (
        multiprocessing.get_context("fork"),
        tmp_path / ("logs" if start == "checkpoint" else "new"),
    )
    if start == "inherited":
        models = [train(mlp(), log_dir)] * 3
    else:
        models = [checkpoint() if start == "checkpoint" else mlp() for _ in range(3)]
    barrier = context.Barrier(3)

    def work(model):
        callbacks = [LambdaCallback(on_epoch_begin=lambda *_: barrier.wait(60)), VarianceMonitor(log_dir)]
        model.fit(X, Y, batch_size=8, epochs=2, verbose=0, callbacks=callbacks)

    kind = threading.Thread if worker == "thread" else context.Process
    workers = [kind(target=work, args=(model,)) for model in models]
    for each in workers:
        each.start()
    for each in workers:
        each.join()
    runs = python_loader(log_dir).values()
    assert all(steps == sorted(set(steps)) for steps in runs)
    expected = [0, 0, 0, 3, 3, 3] if start == "new" else [0, 3, 3, 3, 6, 6, 6]
    assert sorted(step for steps in runs for step in steps) == expected


@on_one_backend
def test_the_claim_of_a_killed_process_only_starts_a_new_run(tmp_path, checkpoint):
    (tmp_path / "logs/.claim-0").touch()
    train(checkpoint(), tmp_path / "logs")
    assert python_loader(tmp_path / "logs") == {".": [0], "run_2": [3]}


@on_one_backend
def test_a_folder_that_was_cleared_between_fits(tmp_path):
    model = train(mlp(), tmp_path / "logs")
    shutil.rmtree(tmp_path / "logs")
    train(model, tmp_path / "logs")
    assert read_reports(tmp_path / "logs")["."].step == 3


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("folder", ["train", "validation"])
def test_sharing_a_folder_with_keras_callback_freezes_no_live_curve(tmp_path, folder):
    loader = EventMultiplexer()
    watch = LambdaCallback(on_train_batch_end=lambda batch, logs: python_loader(tmp_path, loader=loader))
    callbacks = [keras.callbacks.TensorBoard(tmp_path, write_graph=False), watch]
    train(mlp(), tmp_path / folder, 3, every=1, validation_data=(X, Y), callbacks=callbacks)
    ours = python_loader(tmp_path, loader=loader).values()
    assert sorted(step for steps in ours for step in steps) == list(range(9))
    assert python_loader(tmp_path, "epoch_loss", loader) == {"train": [0, 1, 2], "validation": [0, 1, 2]}


@pytest.mark.needs_tensorflow
@on_one_backend
def test_a_run_of_release_0_1_is_continued_once(tmp_path):
    import tf1_compat  # noqa: F401  registers the initializers in the model

    stored = Path(__file__).parents[1] / "stored"
    shutil.copytree(stored / "events", tmp_path, dirs_exist_ok=True)
    for _ in range(2):
        fit(keras.saving.load_model(stored / "model.keras"), tmp_path, *data())
    assert (logged_steps(tmp_path), logged_steps(tmp_path / "run_2")) == ([0, 1, 2], [2])
