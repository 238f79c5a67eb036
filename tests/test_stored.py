"""Files that a release wrote must open in every later one. Add to `stored/`, and never regenerate it."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import data, fit, logged_steps, to_numpy

import tf1_compat  # noqa: F401  registers the initializers in the model
from keras_initkit_reports.reading import read_reports

STORED = Path(__file__).with_name("stored")


def test_event_files_of_format_1():
    report = read_reports(STORED / "events")["."]
    assert (report.step, [layer.name for layer in report.layers]) == (
        1,
        ["he", "tf1", "xavier", "orthogonal"],
    )
    assert [(found.kind, found.layer, found.step) for found in report.findings[:1]] == [
        ("vanishing_activations", "tf1", 0)
    ]
    first = report.layers[0]
    assert first.weights["kernel"].weight_variance == pytest.approx(0.3748442, rel=1e-5)
    assert first.activation_histogram[:, 2].sum() == pytest.approx(32 * 16)


@pytest.mark.needs_tensorflow
def test_the_model_that_wrote_them_loads_and_resumes_its_run(tmp_path):
    model = keras.saving.load_model(STORED / "model.keras")
    for layer in model.layers:  # It was trained at a rate too low to move them.
        redrawn = layer.kernel_initializer(layer.kernel.shape)
        np.testing.assert_allclose(to_numpy(redrawn), to_numpy(layer.kernel), atol=1e-6)
    shutil.copytree(STORED / "events", tmp_path / "events")
    fit(model, tmp_path / "events", *data())
    assert logged_steps(tmp_path / "events") == [0, 1, 2]
