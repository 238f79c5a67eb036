"""TensorFlow 1.15 on today's stack.

`import tf1_compat.v1 as tf` gives TF1's names, and `from_function` and its siblings turn a TF1 model
into a Keras 3 one. Importing this package is enough to load a `.keras` file that uses either;
TensorFlow itself is imported on first use.
"""

from tf1_compat import v1
from tf1_compat.convert import (
    ConvertedModel,
    UnsupportedOpError,
    from_checkpoint,
    from_frozen_graph,
    from_function,
    from_saved_model,
    from_session,
    load_checkpoint,
    variables,
)
from tf1_compat.running import enable

__all__ = [
    "ConvertedModel",
    "UnsupportedOpError",
    "enable",
    "from_checkpoint",
    "from_frozen_graph",
    "from_function",
    "from_saved_model",
    "from_session",
    "load_checkpoint",
    "v1",
    "variables",
]
