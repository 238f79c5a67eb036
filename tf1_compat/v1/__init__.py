"""TensorFlow 1.15's namespace: `import tf1_compat.v1 as tf`.

Names that are not defined here come from `tensorflow.compat.v1`. Importing this module switches
nothing off: eager execution, which Keras 3 needs, stays on.
"""

from tf1_compat._tensorflow import forward_to
from tf1_compat.v1 import contrib as contrib
from tf1_compat.v1 import initializers as initializers
from tf1_compat.v1 import random as random

constant_initializer = initializers.constant
glorot_normal_initializer = initializers.glorot_normal
glorot_uniform_initializer = initializers.glorot_uniform
ones_initializer = initializers.ones
orthogonal_initializer = initializers.orthogonal
random_normal_initializer = initializers.random_normal
random_uniform_initializer = initializers.random_uniform
truncated_normal_initializer = initializers.truncated_normal
uniform_unit_scaling_initializer = initializers.uniform_unit_scaling
variance_scaling_initializer = initializers.variance_scaling
zeros_initializer = initializers.zeros

set_random_seed = random.set_random_seed

__getattr__ = forward_to(__name__, "compat.v1")
