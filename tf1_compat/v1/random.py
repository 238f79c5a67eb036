"""TF1's `tf.random`."""

from tf1_compat._tensorflow import forward_to
from tf1_compat.v1 import _seeds

set_random_seed = _seeds.set_random_seed

__getattr__ = forward_to(__name__, "compat.v1.random")
