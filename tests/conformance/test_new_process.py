import keras
import numpy as np
import pytest
from conformance.catalog import INITIALIZERS, LAYERS
from helpers import run_python, to_numpy

from keras_initkit import initializers


@pytest.mark.backends("tensorflow", "torch")
def test_everything_loads_after_importing_the_package_alone(tmp_path):
    own_code = initializers.HeNormal(1, lambda z: z * keras.ops.sin(z))
    drawn = [keras.layers.Conv1D(4, 1, kernel_initializer=kind(seed=1)) for kind in INITIALIZERS]
    drawn.append(keras.layers.Conv1D(4, 1, kernel_initializer=own_code))
    keras.Sequential([keras.Input((2, 4)), *drawn]).save(tmp_path / "initializers.keras")
    inputs = [keras.Input(case.shape) for case in LAYERS.values()]
    model = keras.Model(inputs, [case.model()(x) for case, x in zip(LAYERS.values(), inputs, strict=True)])
    model.save(tmp_path / "layers.keras")
    code = """
        import keras, keras_initkit, numpy as np
        for layer in keras.saving.load_model("initializers.keras").layers:
            print(bool(keras.ops.all(keras.ops.equal(layer.kernel, layer.kernel_initializer((1, 4, 4))))))
        model = keras.saving.load_model("layers.keras")
        outputs = model([np.ones((1, *x.shape[1:])) for x in model.inputs])
        np.savez("outputs.npz", *map(keras.ops.convert_to_numpy, outputs))
    """
    assert run_python(code, cwd=tmp_path).split() == ["True"] * len(drawn)
    outputs = model([np.ones((1, *x.shape[1:])) for x in inputs])
    for loaded, original in zip(np.load(tmp_path / "outputs.npz").values(), outputs, strict=True):
        np.testing.assert_allclose(loaded, to_numpy(original), atol=1e-6)
