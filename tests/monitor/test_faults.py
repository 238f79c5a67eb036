"""Bad arguments stop `fit` before it starts. Nothing that happens later does."""

import contextlib
import copy
import errno
import pickle
import re

import fsspec
import keras
import numpy as np
import pytest
from helpers import compiled, data, fit, logged_steps, mlp, read_events, scalars_at
from keras import layers, ops
from keras.callbacks import LambdaCallback

from keras_initkit.callbacks import VarianceMonitor
from keras_initkit.signal import backends, moments
from keras_initkit_reports import records
from keras_initkit_reports.reading import read_reports

X, Y = data(rows=64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": 0}, "`every`: 0. Pass a number of batches"),
        ({"every": 2.5}, "`every`: 2.5. Pass a number of batches"),
        ({"log_dir": None}, "`log_dir`: None. Pass a folder"),
        ({"layers": 3}, "`layers`: 3. Pass a name pattern"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        VarianceMonitor(**options)


@pytest.mark.parametrize("log_dir", ["{}/file", "{}/file/below", "/proc/logs", "nowhere://logs"])
def test_an_unwritable_log_dir_raises_before_training(tmp_path, log_dir):
    (tmp_path / "file").touch()
    model, log_dir = mlp(), log_dir.format(tmp_path)
    with pytest.raises(OSError, match=f"`log_dir`: '{re.escape(log_dir)}'.*Pass a folder"):
        fit(model, log_dir, X, Y)
    assert int(model.optimizer.iterations) == 0


def test_layers_that_picks_nothing_lists_the_names(tmp_path):
    with pytest.raises(ValueError, match=r"`layers`: 'frist'.*first, second, logits"):
        fit(mlp(), tmp_path, X, Y, layers="frist")


def test_two_monitors_are_refused(tmp_path):
    with pytest.raises(ValueError, match="two VarianceMonitors"):
        fit(mlp(), tmp_path / "a", X, Y, callbacks=[VarianceMonitor(tmp_path / "b")])


def test_a_remote_log_dir(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_REMOTE_FILE_SIZE", 30_000)
    url = f"memory://bucket/{tmp_path.name}"
    fit(model := mlp(), url, X, Y, batch_size=8)
    model.save(tmp_path / "model.keras")
    fit(keras.saving.load_model(tmp_path / "model.keras"), url, X, Y, batch_size=8)
    fsspec.filesystem("memory").get(f"{url}/", str(tmp_path / "copy"), recursive=True)
    assert len(list((tmp_path / "copy").iterdir())) > 2
    assert logged_steps(tmp_path / "copy") == list(range(16))
    assert read_reports(url)["."].step == 15


def test_a_full_disk_is_reported_once_and_costs_only_the_samples_that_met_it(tmp_path, monkeypatch):
    def filling_up(path, mode):
        with open(path, mode) as file:
            file.write(b"torn")
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_and_free(batch, logs):
        if batch == 2:
            monkeypatch.setattr(records, "open", filling_up, raising=False)
        elif batch == 5:
            monkeypatch.undo()

    model = mlp()
    with pytest.warns(RuntimeWarning, match="can't write .*No space left") as caught:
        fit(
            model,
            tmp_path,
            X,
            Y,
            batch_size=8,
            callbacks=[LambdaCallback(on_train_batch_begin=fill_and_free)],
        )
    assert len([w for w in caught if "VarianceMonitor" in str(w.message)]) == 1
    assert int(model.optimizer.iterations) == 8
    assert logged_steps(tmp_path) == [0, 1, 5, 6, 7]


@pytest.mark.parametrize("mode", [{}, {"run_eagerly": True}, {"steps_per_execution": 2}], ids=str)
def test_a_fault_in_measuring_leaves_training_exact(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(moments, "summarize_alike", lambda *_, pick: 1 / 0)
    plain, watched = mlp(**mode), mlp(**mode)
    plain.fit(X, Y, batch_size=16, shuffle=False, verbose=0)
    with pytest.warns(RuntimeWarning, match="can't measure this model.*ZeroDivisionError"):
        fit(watched, tmp_path, X, Y, batch_size=16)
    np.testing.assert_allclose(watched.get_weights()[0], plain.get_weights()[0], atol=1e-6)


@pytest.mark.backends("jax", "tensorflow")
def test_a_step_that_the_taps_break_falls_back_to_the_plain_one(tmp_path, monkeypatch):
    monkeypatch.setattr(backends.load(), "tap", lambda x, on_gradient: x[:, :1])
    model = mlp()
    with pytest.warns(RuntimeWarning, match="can't measure this model"):
        fit(model, tmp_path, X, Y)
    assert int(model.optimizer.iterations) == 2


def test_a_monitor_can_be_copied_before_and_after_fit(tmp_path):
    monitor = fit(mlp(), tmp_path, X, Y, layers="first")
    for clone in (copy.deepcopy(monitor), pickle.loads(pickle.dumps(monitor))):
        assert (clone.layers, clone.report) == ("first", None)


def test_a_nan_in_a_model_without_layers_is_announced(tmp_path):
    class Bare(keras.Model):
        def build(self, shape):
            self.w = self.add_weight((6, 3))

        def call(self, x):
            return x @ self.w

    assert [found.kind for found in fit(compiled(Bare()), tmp_path, X * np.nan, Y).report.findings] == [
        "non_finite"
    ]
    assert len(read_reports(tmp_path)["."].findings) == 1


def test_the_models_own_error_comes_through(tmp_path):
    with pytest.raises(ValueError, match=r"shape|rank|dimension"):
        fit(compiled(mlp(), loss="categorical_crossentropy"), tmp_path, X, np.zeros((64, 7)))
    assert keras.layers.Layer.__call__.__module__.startswith("keras.")
    assert not hasattr(keras.layers.Layer.__call__, "autograph_info__")


def model_with_a_log():
    stack = [
        layers.Dense(6, kernel_initializer="identity", trainable=False, name="first"),
        layers.Lambda(ops.log, name="log"),
    ]
    return compiled(keras.Sequential([keras.Input((6,)), *stack, layers.Dense(3, name="last")]))


def test_a_nan_is_traced_to_the_first_layer_and_announced_once(tmp_path, capsys):
    x = np.abs(X) + 1
    x[20, 0] = -1
    monitor = fit(model_with_a_log(), tmp_path, x, Y, batch_size=8)
    assert [(f.kind, f.layer, f.step) for f in monitor.report.findings] == [("non_finite", "log", 2)]
    assert capsys.readouterr().out.count("NaN or infinity from") == 1
    events = read_events(tmp_path)
    assert list(events["findings/non_finite"]) == [2]
    assert logged_steps(tmp_path) == list(range(8))
    assert np.isnan(scalars_at(tmp_path, 2)["activation_variance/log"])
    histogram = events["activation_histogram/log"][2]
    assert np.isfinite(histogram).all()
    assert np.count_nonzero(histogram[:, 2]) > 5


def test_a_closed_terminal_does_not_stop_training(tmp_path):
    with open(tmp_path / "out", "w") as closed:
        pass
    with contextlib.redirect_stdout(closed), pytest.warns(RuntimeWarning, match="can't print"):
        fit(model_with_a_log(), tmp_path, X, Y)
    assert logged_steps(tmp_path) == [0, 1]


def test_a_nan_between_samples_is_still_announced(tmp_path):
    x = np.abs(X) + 1
    x[20, 0] = -1
    (finding,) = fit(model_with_a_log(), tmp_path, x, Y, batch_size=8, every=100).report.findings
    assert (finding.kind, "every=1" in finding.message) == ("non_finite", True)
    assert read_reports(tmp_path)["."].findings == [finding]
