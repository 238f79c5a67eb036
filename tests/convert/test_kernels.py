"""Awkward values and gradients, against what recordings/record_kernels.py got from TensorFlow 1.15."""

import io
import tarfile
from pathlib import Path

import keras
import numpy as np
import pytest
from convert.graphs import compiled
from convert.test_64_bits import all_64_bits
from helpers import to_numpy

import tf1_compat
from tf1_compat._tensorflow import tf

pytestmark = pytest.mark.needs_tensorflow

with tarfile.open(Path(__file__).parent / "recordings/kernels.tar.xz") as archive:
    RECORDINGS = {
        Path(x.name).stem: dict(np.load(io.BytesIO(archive.extractfile(x).read()))) for x in archive
    }


@pytest.mark.parametrize("name", RECORDINGS)
def test_values_and_gradients_are_those_of_tensorflow_1(name):
    recorded = RECORDINGS[name]
    inputs, outputs = ([key for key in recorded if key.startswith(kind)] for kind in ("input", "output"))
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(recorded["graph"].tobytes()), name="")
        model = tf1_compat.from_session(session, inputs, outputs, training_in_inference=True)
        placeholders = [graph.get_tensor_by_name(f"{key}:0") for key in inputs]

    def run(*tensors):
        given = dict(zip(inputs, tensors, strict=True))

        def results(changed):
            return dict(
                zip(outputs, keras.tree.flatten(model(list((given | changed).values()))), strict=True)
            )

        def loss(changed):
            pairs = [(y, recorded.get(f"weights_of_{key}")) for key, y in results(changed).items()]
            terms = [keras.ops.multiply(y, weights) for y, weights in pairs if weights is not None]
            # torch can't differentiate a loss that no input reaches.
            return sum(keras.ops.sum(term) for term in [*terms, *(x[:0] for x in changed.values())])

        floats = {key: x for key, x in given.items() if f"gradient_of_{key}" in recorded}
        gradients = keras.ops.grad(loss)(floats) if floats else {}
        return results({}) | {f"gradient_of_{key}": gradient for key, gradient in gradients.items()}

    actual = compiled(run, placeholders)(*(keras.ops.convert_to_tensor(recorded[key]) for key in inputs))
    for key, value in actual.items():
        assert to_numpy(value).dtype.kind == recorded[key].dtype.kind, key
        tolerance = 1e-4 if recorded[key].dtype.kind == "f" else 0
        np.testing.assert_allclose(to_numpy(value), recorded[key], tolerance, tolerance / 5, err_msg=key)


def test_argmax_and_argmin_see_all_64_bits():
    def positions(x):
        return tf.stack([tf.argmax(x, 1), tf.argmin(x, 1)], 1)

    with all_64_bits():
        model = tf1_compat.from_function(positions, keras.Input((4,), dtype="int64"))
        np.testing.assert_array_equal(model.predict_on_batch(2**40 + np.array([[1, 2, 0, 2]])), [[1, 2]])
