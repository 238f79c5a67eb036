"""Whose code has called into TensorFlow. TF1 code can use a tensor without any name of `tf1_compat.v1`."""

import inspect
from types import ModuleType

_LIBRARIES = ("tensorflow.", "tf_keras.", "tf1_compat._", "tf1_compat.v1._")


def called_by_tf1_code() -> bool:
    """Whether the nearest caller outside the libraries has `tf1_compat.v1` at hand, and not `tensorflow`."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).startswith(_LIBRARIES):
        frame = frame.f_back
    values = [*frame.f_globals.values(), *frame.f_locals.values()] if frame else []
    modules = [f"{value.__name__}." for value in values if issubclass(type(value), ModuleType)]
    has_tf1 = any(name.startswith("tf1_compat.v1.") for name in modules)
    return has_tf1 and not any(name.startswith("tensorflow.") for name in modules)
