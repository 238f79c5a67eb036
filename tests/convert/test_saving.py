"""Converted models in files, and their clones."""

import json
import zipfile

import keras
import numpy as np
import pytest
from convert.convnet import LOSS, X, Y, changed, values_of
from helpers import ROOT, run_python, to_numpy

needs_tensorflow = pytest.mark.needs_tensorflow

STORED = ROOT / "tests/convert/stored"


@needs_tensorflow
def test_saving_keeps_frozen_layers_losses_and_the_optimizer(model, tmp_path):
    model.get_layer("hidden").trainable = False
    model.compile("adam", LOSS)
    model.fit(X, Y, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert not changed(values_of(model), loaded)
    assert [x.path for x in loaded.trainable_weights] == [x.path for x in model.trainable_weights]
    assert loaded.evaluate(X, Y, verbose=0) == pytest.approx(model.evaluate(X, Y, verbose=0))
    assert to_numpy(loaded.optimizer.iterations) == 1


@needs_tensorflow
def test_a_clone_draws_weights_of_the_same_scale(model):
    before, after = values_of(model), values_of(keras.models.clone_model(model))
    assert after["hidden/kernel"].std() == pytest.approx(before["hidden/kernel"].std(), rel=0.1)
    np.testing.assert_array_equal(after["trunk/norm/moving_variance"], 1)


@needs_tensorflow
@pytest.mark.backends("tensorflow")
def test_a_graph_mode_program_saves_what_torch_trains_without_tensorflow(tmp_path):
    save = """
        import sys, numpy as np, tf1_compat, tf1_compat.v1 as tf
        tf.disable_v2_behavior()
        x = tf.placeholder(tf.float32, [None, 4, 3])
        steps, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), x, dtype=tf.float32)
        y = tf.layers.dense(steps[:, -1], 2)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            session.graph.finalize()
            model = tf1_compat.from_session(session, x, y)
            model.save(sys.argv[1] + "/model.keras")
            np.save(sys.argv[1] + "/y.npy", session.run(y, {x: np.ones((2, 4, 3))}))
        assert not tf.executing_eagerly()
        expected = np.load(sys.argv[1] + "/y.npy")
        np.testing.assert_allclose(model.predict(np.ones((2, 4, 3))), expected, atol=1e-5)
    """
    load = """
        import sys
        from importlib.machinery import PathFinder
        find = PathFinder.find_spec
        PathFinder.find_spec = lambda name, *a: None if name in ("tensorflow", "tf_keras") else find(name, *a)
        import keras, numpy as np, tf1_compat
        model, x = keras.saving.load_model(sys.argv[1] + "/model.keras", safe_mode=True), np.ones((2, 4, 3))
        np.testing.assert_allclose(model.predict(x), np.load(sys.argv[1] + "/y.npy"), atol=1e-5)
        model.compile("sgd", "mse")
        losses = model.fit(x, np.ones((2, 2)), epochs=2).history["loss"]
        assert losses[1] < losses[0]
    """
    pytest.importorskip("torch")
    run_python(save, tmp_path)
    run_python(load, tmp_path, KERAS_BACKEND="torch")


def test_the_stored_file_opens():
    model, expected = keras.saving.load_model(STORED / "format_1.keras"), np.load(STORED / "format_1.npz")
    inputs = [expected["words"], expected["lengths"]]
    np.testing.assert_allclose(model.predict_on_batch(inputs), expected["inference"], atol=1e-5)
    assert sum(map(to_numpy, model.losses)) == pytest.approx(expected["regularization"], rel=1e-5)
    before = values_of(model)
    model(inputs, training=True)
    assert changed(before, model) == {"norm/moving_mean", "norm/moving_variance"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "stored in format 2.*Upgrade"),
        ('"MatMul"', '"PyFunc"', "the op 'PyFunc', which this release doesn't know"),
    ],
)
def test_a_file_can_name_only_what_is_in_the_table(old, new, message, tmp_path):
    with (
        zipfile.ZipFile(STORED / "format_1.keras") as good,
        zipfile.ZipFile(tmp_path / "m.keras", "w") as bad,
    ):
        config = json.dumps(json.loads(good.read("config.json")))
        for name in good.namelist():
            bad.writestr(name, config.replace(old, new) if name == "config.json" else good.read(name))
    with pytest.raises((TypeError, ValueError), match=message):
        keras.saving.load_model(tmp_path / "m.keras")
