"""TensorFlow, imported on first use, and every private name of it that this package relies on."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any


class _Lazy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # doctest, pickle and the like probe for these
            raise AttributeError(name)
        import tensorflow

        return getattr(tensorflow, name)


tf: Any = _Lazy()


def eager_mode() -> AbstractContextManager[None]:
    """Execute eagerly, even inside a `tf.Graph`, which `tf.init_scope` does not leave."""
    import tensorflow

    return tensorflow.__internal__.eager_context.eager_mode()


def forward_to(module: str, path: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module` that passes on whatever `tensorflow.<path>` still has."""

    def lookup(name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        try:
            return getattr(attrgetter(path)(tf), name)
        except AttributeError as error:
            raise AttributeError(f"Neither {module} nor tensorflow.{path} has {name!r}.") from error

    return lookup
