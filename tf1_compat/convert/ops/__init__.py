"""One small function for each TensorFlow op. Importing a family enters it in the table."""

from tf1_compat.convert.ops import (  # noqa: F401
    checks,
    control,
    convolution,
    division,
    elementwise,
    gradients,
    images,
    indexing,
    matrices,
    network,
    pooling,
    reductions,
    shapes,
    stochastic,
)
from tf1_compat.convert.ops.table import LOWERINGS, Host

__all__ = ["LOWERINGS", "Host"]
