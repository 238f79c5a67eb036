"""An update ratio is that of a real update: never the 0 of a step that only accumulates, or is skipped."""

import keras
import numpy as np
import pytest
from helpers import data, fit, logged_steps, mlp, read_events
from keras.optimizers import SGD, LossScaleOptimizer, MultiOptimizer, OptimizerMap

from keras_initkit_reports.reading import read_reports

X, Y = data(rows=112)  # 14 batches of 8


def fit_and_compare(model, log_dir, layer="first"):
    """The monitor, and by step, the logged and the true update ratios of a kernel."""

    class Keeping(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            kernels.append(self.model.get_layer(layer).kernel.numpy())

    kernels = [model.get_layer(layer).kernel.numpy()]
    monitor = fit(model, log_dir, X, Y, batch_size=8, every=8, callbacks=[Keeping()])
    ratios = np.linalg.norm(np.diff(kernels, axis=0), axis=(1, 2)) / np.linalg.norm(kernels[:-1], axis=(1, 2))
    logged = read_events(log_dir)[f"update_ratio/{layer}/kernel"]
    assert all(logged.values())
    assert logged == pytest.approx({step: ratios[step] for step in logged}, rel=1e-3)
    return monitor, logged


def test_a_sample_is_followed_to_the_step_that_applies_its_gradients(tmp_path):
    monitor, logged = fit_and_compare(mlp(SGD(0.1, gradient_accumulation_steps=4)), tmp_path)
    assert (logged_steps(tmp_path), list(logged)) == ([0, 8], [3, 11])
    for report in (monitor.report, read_reports(tmp_path)["."]):
        assert report.step == 8
        assert report.layers[0].weights["kernel"].update_ratio == pytest.approx(logged[11])


def test_steps_that_the_loss_scaler_skips_delay_the_update(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    model = mlp(LossScaleOptimizer(SGD(0.1, gradient_accumulation_steps=2), initial_scale=2.0**20))
    assert min(fit_and_compare(model, tmp_path)[1]) > 1


@pytest.mark.backends("torch")
def test_optimizers_that_accumulate_over_different_numbers_of_steps(tmp_path):
    slow, quick = (SGD(0.1, gradient_accumulation_steps=steps) for steps in (3, 2))
    model = mlp(MultiOptimizer(OptimizerMap(quick, {".*first.*": slow})))
    assert list(fit_and_compare(model, tmp_path)[1]) == [2, 8]
    assert list(read_events(tmp_path)["update_ratio/second/kernel"]) == [1, 9]


def test_inside_an_execution_of_several_steps(tmp_path):
    fit(
        mlp(SGD(0.1, gradient_accumulation_steps=4), steps_per_execution=7),
        tmp_path,
        X,
        Y,
        batch_size=8,
        every=8,
    )
    ratios = read_events(tmp_path)["update_ratio/first/kernel"]
    assert (list(ratios), all(ratios.values())) == ([3, 11], True)
