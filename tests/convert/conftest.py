import tarfile
from pathlib import Path

import keras
import pytest
from convert.convnet import X, convnet
from helpers import BACKEND

import tf1_compat


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    if BACKEND != "jax":
        yield
        return
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def model():
    return tf1_compat.from_function(convnet, [keras.Input(X.shape[1:])])


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """The folder of what recordings/record_exports.py wrote with TensorFlow 1.15."""
    folder = tmp_path_factory.mktemp("exports")
    with tarfile.open(Path(__file__).parent / "recordings/exports.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
