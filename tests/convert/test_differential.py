"""Random TF1 models, trained by Keras and by a TensorFlow session side by side.

`DIFFERENTIAL_SEEDS=100:300 pytest tests/convert/test_differential.py` tries that range of seeds.
"""

import os

import keras
import numpy as np
import pytest
from convert.random_graphs import BATCH, SIZE, RandomGraph
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

SEEDS = range(*map(int, os.environ.get("DIFFERENTIAL_SEEDS", "0:6").split(":")))
TOLERANCE = 2e-4  # of an array's largest value, or of 1


class LastOutput(keras.metrics.Metric):
    """Keeps what the model gave inside its training step."""

    def __init__(self):
        super().__init__(name="last_output")
        self.kept = self.add_variable((BATCH, SIZE, SIZE), "zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.kept.assign(y_pred)

    def result(self):
        return keras.ops.sum(self.kept)


def session_results(graph, session, batch, targets):
    """What the session gives for inference, and for one step of gradient descent at a rate of 1."""
    loss = tf.add_n([tf.reduce_mean(tf.square(graph.output - targets)), *map(tf.reduce_sum, graph.losses)])
    trainable = tf.trainable_variables()
    gradients = zip(trainable, tf.gradients(loss, trainable), strict=True)
    gradients = {
        x.op.name: tf.convert_to_tensor(gradient) for x, gradient in gradients if gradient is not None
    }
    feeds = dict(zip(graph.inputs, batch, strict=True))
    found = {"inference": session.run(graph.output, feeds | {graph.training: False})}
    fetches = graph.output, loss, gradients, graph.updates
    found["training"], found["loss"], gradients, _ = session.run(fetches, feeds | {graph.training: True})
    values = session.run({x.op.name: x for x in tf.global_variables()})
    return found | {name: value - gradients.get(name, 0) for name, value in values.items()}


def keras_results(model, batch, targets):
    found, output = {"inference": model.predict_on_batch(batch)}, LastOutput()
    model.compile(keras.optimizers.SGD(1.0), "mean_squared_error", metrics=[output])
    found["loss"] = model.train_on_batch(batch, targets, return_dict=True)["loss"]
    found["training"] = to_numpy(output.kept)
    return found | {name: to_numpy(variable) for name, variable in model.named_weights.items()}


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_infers_and_trains_as_in_tensorflow(seed):
    with tf.Graph().as_default(), tf.Session() as session:
        graph = RandomGraph(seed)
        session.run(tf.global_variables_initializer())
        model = tf1_compat.from_session(session, graph.inputs, graph.output, training=graph.training)
        batch, targets = graph.batch(), graph.batch()[0]
        expected = session_results(graph, session, batch, targets)
    actual = keras_results(model, batch, targets)
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert np.isfinite(wanted).all(), f"{name} of {graph.recipe}"
        error = TOLERANCE * max(1, np.abs(wanted).max())
        np.testing.assert_allclose(actual[name], wanted, 0, error, err_msg=f"{name} of {graph.recipe}")
