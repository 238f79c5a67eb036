import json

import keras
import numpy as np
import pytest
from conformance.catalog import LAYERS
from helpers import BACKEND, fit, to_numpy

import keras_initkit as initkit


def cases(keep=lambda case: True):
    return pytest.mark.parametrize(
        "case", [pytest.param(c, id=name) for name, c in LAYERS.items() if keep(c)]
    )


def test_the_catalog_lists_every_layer():
    listed = {type(getattr(layer, "cell", layer)) for layer in (case.make() for case in LAYERS.values())}
    exported = [getattr(initkit.layers, name) for name in initkit.layers.__all__]
    assert {kind for kind in exported if isinstance(kind, type)} <= listed


@cases()
def test_values_and_shapes_match_numpy(case):
    model, x = case.model(), case.inputs()
    expected = case.expected(model, x)
    np.testing.assert_allclose(model.predict_on_batch(x), expected, atol=2e-5)
    assert model.output_shape == tuple(model.layers[0].compute_output_shape((None, *case.shape)))
    assert model.output_shape[1:] == expected.shape[1:]


@cases()
def test_a_training_step_follows_numpys_gradient_and_the_monitor_sees_it(case, tmp_path):
    model, x = case.model(), case.inputs()
    for layer in model.layers:
        if hasattr(layer, "cell"):
            layer.cell.dropout = layer.cell.recurrent_dropout = 0.0
        if hasattr(layer, "calibrated"):
            layer.calibrated.assign(1.0)
    before = {w.name: to_numpy(w).astype("float64") for w in model.weights}
    target = np.ones_like(case.reference(before, x), "float32")
    model.compile(keras.optimizers.SGD(1.0), "mse")
    report = fit(model, tmp_path, x, target).report

    for weight in model.trainable_weights:
        gradient = before[weight.name] - to_numpy(weight)
        step = 1e-5 * gradient / np.linalg.norm(gradient)
        up, down = (case.reference(before | {weight.name: before[weight.name] + s}, x) for s in (step, -step))
        slope = (np.mean((up - target) ** 2) - np.mean((down - target) ** 2)) / 2e-5
        assert np.linalg.norm(gradient) == pytest.approx(slope, rel=2e-3), weight.name
    row = next(layer for layer in report.layers if layer.name == model.layers[0].name)
    assert row.activation_variance == pytest.approx(case.reference(before, x).var(), rel=1e-3)
    assert sum(len(layer.weights) for layer in report.layers) >= len(model.trainable_weights)


@cases()
def test_save_and_load(case, tmp_path):
    model, x = case.model(), case.inputs()
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict_on_batch(x), model.predict_on_batch(x))
    saved, restored = (json.dumps(keras.saving.serialize_keras_object(m.layers[0])) for m in (model, loaded))
    assert restored == saved
    assert [w.name for w in loaded.weights] == [w.name for w in model.weights]


@cases()
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
def test_mixed_precision(case, dtype, tolerance):
    keras.config.set_dtype_policy(f"mixed_{dtype}")
    model, x = case.model(), case.inputs()
    y = model(x)
    assert keras.backend.standardize_dtype(y.dtype) == dtype
    assert {w.dtype for w in model.weights} == {"float32"}
    np.testing.assert_allclose(
        to_numpy(keras.ops.cast(y, "float32")), case.expected(model, x), atol=tolerance
    )
    if dtype == "float16":
        if BACKEND == "jax" and isinstance(lstm := getattr(model.layers[0], "layer", 0), keras.layers.LSTM):
            lstm.use_cudnn = False  # On a GPU, Keras hands float16 to a kernel that takes only float32.
        before = [to_numpy(w).copy() for w in model.trainable_weights]
        model.compile("sgd", "mse", auto_scale_loss=False)
        model.train_on_batch(x, np.ones(y.shape, "float32"))
        for old, new in zip(before, map(to_numpy, model.trainable_weights), strict=True):
            assert 0 < np.abs(new - old).max() < 1


@cases(lambda case: case.masks)
def test_masks(case):
    model, x = case.model(), case.inputs()
    padded = np.insert(x, [0, 2, 5], 0, axis=1)
    y = keras.Sequential([keras.layers.Masking(), *model.layers])
    expected = case.expected(model, x)
    if case.masks == "passes":
        y.add(keras.layers.GlobalAveragePooling1D())
        expected = expected.mean(axis=1)
    np.testing.assert_allclose(y.predict_on_batch(padded), expected, atol=2e-5)


@pytest.mark.backends("tensorflow", "torch")  # JAX compiles each pass. The monitor's test covers it.
@cases()
def test_diagnose_builds_it_and_changes_nothing(case):
    model, x = keras.Sequential([case.make()]), case.inputs(32)
    assert initkit.diagnose(model, x).findings == []
    before = [to_numpy(variable).copy() for variable in model.variables]
    assert initkit.diagnose(model, x).layers[0].gradient_variance > 0
    np.testing.assert_equal([to_numpy(variable) for variable in model.variables], before)


@pytest.mark.backends("tensorflow", "torch")
@cases()
def test_initialize_sets_every_weight_whatever_it_was(case):
    x = 30 * case.inputs(32)
    moved, fresh = case.model(), keras.Sequential([keras.Input(case.shape), case.make()])
    for model in (moved, fresh):
        report = initkit.initialize(model, x, seed=0, layers="*" if model is moved else None)
        # The catalog's highway has a chosen gate bias. It stays where it is, and is put back where it moved.
        stays = model is fresh and isinstance(model.layers[0], initkit.layers.Highway)
        chosen = [f"{model.layers[0].name}/gate_bias"] if stays else []
        assert (report.findings, list(report.left_alone)) == ([], chosen)
    np.testing.assert_allclose(to_numpy(moved(x)), to_numpy(fresh(x)), rtol=1e-4, atol=1e-4)
