"""The corpus' model functions, in a graph, against what TensorFlow 1.15 computed."""

import numpy as np
import pytest
from helpers import ROOT
from rewriting import rewrite

import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

CORPUS = ROOT / "tests/tf1/corpus"


def load(path):
    module = {}
    exec(compile(rewrite(path.read_text()), path, "exec"), module)
    return module


@pytest.mark.parametrize("path", sorted(CORPUS.glob("models/*.py")), ids=lambda path: path.stem)
def test_a_model_matches_its_recording(path):
    spec, recorder = load(path), load(CORPUS / "record_models.py")
    expected = dict(np.load(path.with_suffix("") / "expected.npz"))
    inputs = [expected.pop(f"input/{i}") for i in range(len(spec["INPUTS"]))]
    checkpoint = str(path.with_suffix("") / "model.ckpt")

    with tf.Graph().as_default(), tf.Session() as session:
        output, feed = recorder["build"](spec, inputs, is_training=False)
        assert [v.op.name for v in tf.trainable_variables()] == list(expected.pop("trainable"))
        session.run(tf.global_variables_initializer())
        results = recorder["snapshot"](session, "initial/")
        tf.train.Saver().restore(session, checkpoint)
        results |= session.run(
            {"inference": output, "regularization": tf.losses.get_regularization_loss()}, feed
        )
    if not spec.get("STOCHASTIC"):
        results |= recorder["record_training"](spec, inputs, checkpoint)

    assert results.keys() == expected.keys()
    for name, values in expected.items():
        if spec["SEEDED"] or not name.startswith("initial/") or values.std() == 0:
            np.testing.assert_allclose(results[name], values, atol=1e-5, rtol=1e-4, err_msg=name)
        elif values.size > 500:
            assert results[name].std() == pytest.approx(values.std(), rel=0.15), name
    assert tf.executing_eagerly()
