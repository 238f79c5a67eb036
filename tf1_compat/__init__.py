"""TensorFlow 1.15 on today's stack.

`import tf1_compat.v1 as tf` gives TF1's names. Importing this package is enough to load a `.keras`
file that uses TF1's initializers; TensorFlow itself is imported on first use.
"""

from tf1_compat import v1

__all__ = ["v1"]
