"""TF1 graphs as Keras 3 models.

`capture` reads a source into plain nodes, and needs TensorFlow. `passes` shape those into a blueprint,
which is data. `model` runs a blueprint with the table in `ops`, and needs only Keras.
"""

from tf1_compat.convert.errors import UnsupportedOpError
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.sources import (
    from_checkpoint,
    from_frozen_graph,
    from_function,
    from_saved_model,
    from_session,
)
from tf1_compat.convert.weights import load_checkpoint, variables

__all__ = [
    "ConvertedModel",
    "UnsupportedOpError",
    "from_checkpoint",
    "from_frozen_graph",
    "from_function",
    "from_saved_model",
    "from_session",
    "load_checkpoint",
    "variables",
]
