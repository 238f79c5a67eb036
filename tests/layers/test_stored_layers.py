"""A file that the layers' first release wrote, on TensorFlow. Never regenerate it."""

import keras
import numpy as np
from helpers import ROOT

import keras_initkit  # noqa: F401  registers the layers


def test_it_opens_computes_the_same_and_is_not_initialized_again():
    model = keras.saving.load_model(ROOT / "tests/stored/layers.keras")
    x = np.sin(np.arange(24)).reshape(2, 4, 3)
    expected = np.array([[0.335414, -0.904939, 0.762849], [-0.807335, 0.171338, 0.849289]])
    np.testing.assert_allclose(model.predict_on_batch(x), expected, atol=1e-5)
    model.layers[0](100 * x, training=True)
    np.testing.assert_allclose(model.predict_on_batch(x), expected, atol=1e-5)
