"""The corpus' models, converted from each kind of source, against what TensorFlow 1.15 computed."""

import keras
import numpy as np
import pytest
from helpers import BACKEND, ROOT, to_numpy
from rewriting import rewrite

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

MODELS = ROOT / "tests/tf1/corpus/models"
NAMES = sorted(path.stem for path in MODELS.glob("*.py"))
# Files go the way that functions do, so the backends that must compile take only a few of them.
FROM_FILES = NAMES if BACKEND == "torch" else ["contrib_layers", "stacked_lstm", "tied_transformer"]


class Recording:
    def __init__(self, name, source="file"):
        self.checkpoint = MODELS / name
        self.arrays = dict(np.load(MODELS / name / "expected.npz"))
        if name == "keras_mixed":  # Its training was recorded without the layers' own losses and updates.
            self.arrays |= np.load(ROOT / f"tests/convert/recordings/keras_mixed_{source}.npz")
        self.inputs = list(self.group("input").values())

    def group(self, prefix):
        pairs = (key.partition("/")[::2] for key in sorted(self.arrays))
        return {name: self.arrays[f"{head}/{name}"] for head, name in pairs if head == prefix and name}

    def check_inference(self, model):
        assert_close(model.predict_on_batch(self.inputs), self.arrays["inference"])

    def check_training(self, model):
        model.compile(keras.optimizers.SGD(0.05), lambda _, output: keras.ops.mean(output**2))
        targets = np.zeros_like(self.arrays["inference"])
        history = model.fit(self.inputs, targets, epochs=3, shuffle=False, verbose=0).history
        if "losses" in self.arrays:
            assert_close(history["loss"], self.arrays["losses"])
            for name, variable in tf1_compat.variables(model).items():
                assert_close(variable, self.group("trained")[name], name)
        assert np.isfinite(history["loss"]).all()


def assert_close(actual, expected, name=""):
    np.testing.assert_allclose(to_numpy(actual), expected, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", NAMES)
def test_from_its_function(name):
    path, recording, spec = MODELS / f"{name}.py", Recording(name, "function"), {}
    exec(compile(rewrite(path.read_text()), path, "exec"), spec)
    inputs = [keras.Input(shape[1:], dtype=dtype) for shape, dtype, *_ in spec["INPUTS"]]
    model = tf1_compat.from_function(spec["model"], inputs)

    variables, initial = tf1_compat.variables(model), recording.group("initial")
    assert variables.keys() == initial.keys()
    assert {key for key, x in variables.items() if x.trainable} == set(recording.arrays["trainable"])
    for key, value in initial.items():
        if spec["SEEDED"] or value.std() == 0:
            assert_close(variables[key], value, key)
        elif value.size > 200:
            assert to_numpy(variables[key]).std() == pytest.approx(value.std(), rel=0.2), key

    tf1_compat.load_checkpoint(model, recording.checkpoint)
    assert_close(sum(map(to_numpy, model.losses), 0.0), recording.arrays["regularization"])
    recording.check_inference(model)
    recording.check_training(model)


@pytest.mark.parametrize("name", FROM_FILES)
def test_from_a_frozen_graph_a_saved_model_and_a_meta_file(name, exports):
    recording, folder = Recording(name), exports / name
    frozen = tf1_compat.from_frozen_graph(folder / "frozen.pb")
    saved = tf1_compat.from_saved_model(folder / "saved")
    restored = tf1_compat.from_checkpoint(
        recording.checkpoint, outputs="result", meta=folder / "inference.meta"
    )
    assert tf1_compat.variables(frozen).keys() == tf1_compat.variables(saved).keys()
    for model in (frozen, saved, restored):
        recording.check_inference(model)


@pytest.mark.parametrize("name", FROM_FILES)
def test_a_meta_file_trains(name, exports):
    recording = Recording(name)
    model = tf1_compat.from_checkpoint(
        recording.checkpoint,
        outputs="result",
        meta=exports / name / "training.meta",
        training_in_inference=True,
    )
    for pruned in recording.group("trained").keys() - tf1_compat.variables(model).keys():
        assert pruned not in recording.arrays["trainable"]
        assert_close(
            tf.train.load_variable(str(recording.checkpoint), pruned), recording.group("trained")[pruned]
        )
    recording.check_training(model)


@pytest.mark.parametrize("name", [name for name in FROM_FILES if name != "dropout_text_cnn"])
def test_a_fixed_batch_size_is_freed(name, exports):
    recording = Recording(name)
    fixed, free = (
        tf1_compat.from_checkpoint(
            recording.checkpoint,
            outputs="result",
            meta=exports / name / f"{form}.meta",
            training_in_inference=True,
        )
        for form in ("fixed", "training")
    )
    assert [x.shape[0] for x in fixed.inputs] == [None] * len(recording.inputs)
    inputs = [np.concatenate([x, x[:1]]) for x in recording.inputs]
    assert_close(fixed.predict_on_batch(inputs), free.predict_on_batch(inputs))
