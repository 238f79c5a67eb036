"""Whose code has called into TensorFlow. TF1 code can use a tensor without any name of `tf1_compat.v1`."""

import inspect
from types import FrameType, ModuleType

_LIBRARIES = ("tensorflow.", "tf_keras.", "tf1_compat._", "tf1_compat.v1._")


def called_by_tf1_code() -> bool:
    """Whether the nearest caller outside the libraries has `tf1_compat.v1` at hand, and not `tensorflow`."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).startswith(_LIBRARIES):
        frame = frame.f_back
    return frame is not None and _namespaces(frame) == {"tf1_compat.v1."}


def is_tf2_code(frame: FrameType) -> bool:
    """Whether the code has `tensorflow` at hand, and not `tf1_compat.v1`."""
    return _namespaces(frame) == {"tensorflow."}


def _namespaces(frame: FrameType) -> set[str]:
    values = [*frame.f_globals.values(), *frame.f_locals.values()]
    modules = [f"{value.__name__}." for value in values if issubclass(type(value), ModuleType)]
    return {each for each in ("tensorflow.", "tf1_compat.v1.") for name in modules if name.startswith(each)}
