"""Full float32 on a GPU, where products default to TF32 and come out 5e-4 off."""

import contextlib
from collections.abc import Iterator

import keras

from tf1_compat._tensorflow import tf


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """Every setting is put back afterwards."""
    with contextlib.ExitStack() as stack:
        settings = tf.config.experimental
        stack.callback(
            settings.enable_tensor_float_32_execution, settings.tensor_float_32_execution_enabled()
        )
        settings.enable_tensor_float_32_execution(False)
        if keras.backend.backend() == "jax":
            import jax

            stack.enter_context(jax.default_matmul_precision("highest"))
        elif keras.backend.backend() == "torch":
            import torch

            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
            stack.callback(setattr, torch.backends.cudnn, "allow_tf32", torch.backends.cudnn.allow_tf32)
            torch.backends.cudnn.allow_tf32 = False
        yield
