import json
import re

import backprop
import keras
import numpy as np
import pytest
from helpers import compiled, data, fit, mlp, to_numpy
from keras import layers

import keras_initkit as initkit
from keras_initkit_reports.reading import read_reports

X, Y = data()


def scalars_of(report):
    scalars = {}
    for layer in report.to_dict()["layers"]:
        for weight, stats in layer.pop("weights").items():
            scalars |= {f"{field}/{layer['name']}/{weight}": value for field, value in stats.items()}
        scalars |= {
            f"{field}/{layer['name']}": layer[field] for field in layer if field not in ("name", "type")
        }
    return {tag: value for tag, value in scalars.items() if value is not None}


def expected_scalars(model):
    scalars = backprop.step(model.get_weights(), X, Y)[0]
    return {tag: value for tag, value in scalars.items() if not tag.startswith("update_ratio")}


@pytest.mark.parametrize(
    "form", ["arrays", "float64", "generator", pytest.param("dataset", marks=pytest.mark.needs_tensorflow)]
)
def test_the_report_matches_numpy(form):
    model = mlp()
    if form == "dataset":
        import tensorflow as tf

        arguments = [tf.data.Dataset.from_tensor_slices((X, Y)).repeat().batch(32)]
    else:
        arguments = {
            "arrays": (X, Y),
            "float64": (np.float64(X), Y),
            "generator": [((X, Y) for _ in range(9))],
        }[form]
    report = initkit.diagnose(model, *arguments)
    assert [layer.name for layer in report.layers] == ["first", "second", "logits"]
    assert scalars_of(report) == pytest.approx(expected_scalars(model), rel=1e-3)


def test_float16_gradients_neither_underflow_nor_overflow():
    keras.config.set_dtype_policy("mixed_float16")
    model = mlp()
    for weight in (1e-4, 1e3):
        report = initkit.diagnose(model, X, Y, sample_weight=np.full(32, weight))
        expected = expected_scalars(model)["gradient_variance/first"] * weight**2
        assert report.layers[0].gradient_variance == pytest.approx(expected, rel=0.05)
        assert report.findings == []


def test_the_monitor_the_log_and_diagnose_give_the_same_report(tmp_path):
    model = mlp()
    diagnosed, expected = initkit.diagnose(model, X, Y), backprop.step(model.get_weights(), X, Y)[0]
    monitored, logged = fit(model, tmp_path, X, Y).report, read_reports(tmp_path)["."]
    assert type(diagnosed) is type(monitored) is type(logged) is initkit.Report
    assert scalars_of(monitored) == pytest.approx(expected, rel=1e-3)
    assert scalars_of(logged) == pytest.approx(expected, rel=1e-3)
    np.testing.assert_array_equal(logged.layers[0].gradient_histogram, monitored.layers[0].gradient_histogram)


@pytest.mark.parametrize("labelled", [True, False])
def test_nothing_changes(labelled):
    stack = [layers.Dense(8, activity_regularizer="l2"), layers.BatchNormalization(), layers.Dropout(0.5)]
    model = compiled(
        keras.Sequential([keras.Input((6,)), *stack, layers.Dense(3)]), "adam", metrics=["accuracy"]
    )
    model.fit(X, Y, verbose=0)

    def state():
        variables = [*model.variables, *model.optimizer.variables, *model.metrics_variables]
        return [to_numpy(variable).tolist() for variable in variables]

    before, report = state(), initkit.diagnose(model, X, Y if labelled else None)
    assert state() == before
    assert scalars_of(initkit.diagnose(model, X, Y if labelled else None)) == scalars_of(report)
    assert report.layers[1].activation_variance == pytest.approx(1, abs=0.01)  # as in training
    assert all(layer.gradient_variance > 0 for layer in report.layers)
    assert np.isfinite(model.fit(X, Y, verbose=0).history["loss"][0])


def test_an_unbuilt_uncompiled_subclass_with_dicts():
    class TwoHeads(keras.Model):
        def __init__(self):
            super().__init__()
            self.embed, self.mix = layers.Embedding(9, 6, name="embed"), layers.Dense(2, name="mix")

        def call(self, inputs):
            h = self.mix(self.embed(inputs["token"]) + inputs["x"])
            return {"h": h, "best": keras.ops.argmax(h, axis=-1)}

    report = initkit.diagnose(TwoHeads(), {"token": Y, "x": X})
    assert [(layer.name, layer.gradient_variance > 0) for layer in report.layers] == [
        ("embed", True),
        ("mix", True),
    ]


def test_a_model_without_weights():
    (layer,) = initkit.diagnose(keras.Sequential([layers.Rescaling(2.0)]), X).layers
    assert layer.activation_variance == pytest.approx(4 * X.var(), rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: (mlp(), X[:, :5]), r"^`x` of shape \(32, 5\) does not fit the model: .*6.*$"),
        (lambda: (mlp(), X, np.zeros((32, 7))), r"^`y` of shape \(32, 7\) does not fit the model: .*$"),
        (lambda: (mlp(), X[:0]), "`x` holds no examples"),
        (lambda: (mlp(), X, Y[:5]), r"^.*32.*5.*$"),
        (lambda: (keras.Sequential([layers.Dense(3)]), X, Y), "`y` needs a loss"),
        (lambda: ("model.keras", X), "`model`: 'model.keras'"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    with pytest.raises(ValueError, match=re.compile(message, re.MULTILINE)) as caught:
        initkit.diagnose(*arguments())
    assert "\n" not in str(caught.value)  # `match` also sees the notes that JAX attaches


def test_layer_names_stay_text_everywhere(tmp_path):
    name = "[bold]<b>$\\x^$ :smile: \x1b[31m"
    dense = [layers.Dense(8, "relu", bias_initializer=keras.initializers.Constant(-50), name=name)]
    report = initkit.diagnose(keras.Sequential([keras.Input((6,)), *dense, layers.Dense(1)]), X)
    assert report.findings[0].layer == name
    assert "[bold]<b>$\\\\x^$ :smile: \\x1b[31m" in str(report).splitlines()[2]
    assert "\x1b" not in str(report)
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()
    figure = report.plot(tmp_path / "plot.svg")
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert (tmp_path / "plot.svg").read_text().count("<svg") == 1


def test_a_report_full_of_nans_still_prints_plots_and_serializes(tmp_path):
    report = initkit.diagnose(mlp(), X * np.nan, Y)
    assert "nan" in str(report)
    assert (
        json.loads(json.dumps(report.to_dict(), allow_nan=False))["layers"][0]["activation_variance"] == "nan"
    )
    report.plot(tmp_path / "plot.png")
