"""Generated programs for `tf.keras` and the core, against what real TensorFlow 1.15 gave for them."""

import json
from pathlib import Path

import numpy as np
import pytest
from drift.tools import agree, outcome

import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]


def recorded(mode):
    cases = json.loads((Path(__file__).parent / f"recordings/drift_{mode}.json").read_text())
    return [pytest.param(*case, id=f"{family} {number}") for number, (family, *case) in enumerate(cases)]


@pytest.mark.parametrize(("source", "expected"), recorded("graph"))
def test_in_a_graph(source, expected):
    found = outcome(tf, source, eager=False)
    assert agree(found, expected), f"{source}\n{found}, where 1.15 gave {expected}"


@pytest.mark.parametrize(("source", "expected"), recorded("eager"))
def test_in_an_eager_program(source, expected, monkeypatch):
    # Both are undone afterwards, as the switch is for the whole process.
    monkeypatch.setattr("tf1_compat.v1._rules._eager_program", False)
    monkeypatch.setattr("tf1_compat.v1._core.tf.disable_v2_tensorshape", lambda: None)
    tf.enable_eager_execution()
    found = outcome(tf, source, eager=True)
    assert agree(found, expected), f"{source}\n{found}, where 1.15 gave {expected}"


def test_other_code_keeps_the_numbers_of_tf_keras():
    import tensorflow
    import tf_keras

    assert tf.keras.layers.Dense is tf_keras.layers.Dense  # The lookup has patched tf-keras.
    targets, predictions = np.float32([[0, 0]]), np.float32([[1, 0]])
    huber = tf_keras.losses.Huber(reduction="none")
    assert huber(targets, predictions).numpy().tolist() == [0.25]
    assert tf_keras.layers.ReLU().supports_masking
    assert tf_keras.layers.Conv1D(2, 1, 1, "same", None, 1, 2).groups == 2
    with tensorflow.Graph().as_default():
        assert huber(targets, predictions).shape == [1]
    with tf.Graph().as_default():
        assert huber(targets, predictions).shape == [1, 2]
