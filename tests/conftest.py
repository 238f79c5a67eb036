import importlib.util
import os

# Workers that each spin up a thread for every core slow one another down many times over.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# On a GPU: share its memory between processes, and multiply in full precision, as NumPy does.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")

import keras
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "backends(*names): run only on these Keras backends")
    config.addinivalue_line("markers", "needs_tensorflow: skipped where only JAX or torch is installed")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_tensorflow") and not importlib.util.find_spec("tensorflow"):
        pytest.skip("needs TensorFlow")
    for marker in item.iter_markers("backends"):
        if keras.backend.backend() not in marker.args:
            pytest.skip(f"only on {' and '.join(marker.args)}")


@pytest.fixture(autouse=True)
def fresh_keras():
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")
