"""TensorFlow 1.15's namespace: `import tf1_compat.v1 as tf`.

It passes on what `tensorflow.compat.v1` still has, and fills the holes. Importing it switches nothing
off: eager execution, which Keras 3 needs, stays on, and TF1's rules hold only inside the graphs that
its names make or add to.
"""

from typing import TYPE_CHECKING, Any

from tf1_compat.v1 import _init_ops, _modules  # noqa: F401 (registers the initializers with Keras)
from tf1_compat.v1._contrib import initializers as _contrib_initializers  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_modules.install()
del TYPE_CHECKING, Any
