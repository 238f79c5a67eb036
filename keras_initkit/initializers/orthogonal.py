"""Orthogonal weights, which keep the length of every signal and not only the average."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_initkit import _arguments
from keras_initkit.initializers import sampling


@keras.saving.register_keras_serializable("keras_initkit")
class Orthogonal(keras.initializers.Initializer):
    """`gain` times a uniformly random orthogonal matrix (Saxe et al. 2014).

    All axes but the last are flattened into rows. Whichever of rows and columns are fewer are
    orthonormal.

    >>> weights = keras.ops.convert_to_numpy(Orthogonal(seed=0)((5, 3)))
    >>> np.allclose(weights.T @ weights, np.eye(3), atol=1e-6)
    True

    Args:
        gain: A positive factor, such as `gain("tanh")`.
        seed: An integer, or None for a fresh draw at each call.
    """

    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        self.gain = _arguments.positive_number("gain", gain)
        self.seed = _arguments.seed(seed)

    def __call__(self, shape: Sequence[int], dtype: Any = None) -> Any:
        shape, dtype = sampling.static_shape(shape), sampling.float_dtype(dtype)
        if len(shape) < 2:
            raise _arguments.invalid("shape", shape, 'Orthogonal needs two axes. For a bias, use "zeros".')
        matrix = orthogonal_matrix(math.prod(shape[:-1]), shape[-1], dtype, self.seed)
        matrix *= self.gain
        return sampling.to_tensor(matrix.reshape(shape), dtype)

    def get_config(self) -> dict[str, Any]:
        return {"gain": self.gain, "seed": self.seed}


def orthogonal_matrix(rows: int, columns: int, dtype: str, seed: int | None) -> sampling.Array:
    """A Haar-distributed matrix, at half the cost of the usual QR of a Gaussian one.

    The Householder reflectors of that QR come from independent Gaussian vectors, so they can be
    drawn directly, and only their product is left to compute (Stewart 1980).
    """
    from scipy.linalg import get_lapack_funcs

    vectors = np.triu(sampling.draw("untruncated_normal", sorted((rows, columns)), 1.0, dtype, seed))
    if not vectors.size:
        return vectors.reshape(rows, columns)
    heads = vectors.diagonal().copy()
    norms = np.copysign(np.linalg.norm(vectors, axis=1), heads)
    vectors /= (heads + norms)[:, None]
    multiply = get_lapack_funcs("orgqr", (vectors,))
    q, _, _ = multiply(vectors.T, 1 + heads / norms, lwork=64 * len(vectors), overwrite_a=True)
    q *= -np.sign(norms)  # makes R's diagonal positive, without which Q is not uniform
    return np.ascontiguousarray(q if rows > columns else q.T)
