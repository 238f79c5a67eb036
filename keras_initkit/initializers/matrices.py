"""Random orthogonal matrices, and the kernels that are made of them."""

import math
from typing import Any

import numpy as np

from keras_initkit.initializers import sampling
from keras_initkit.initializers.kernels import Blocks
from keras_initkit.initializers.sampling import Array


def orthogonal_blocks(
    blocks: Blocks, dtype: str, seed: int | None, *, delta: bool = False, pairs: tuple[int, int] = (0, 0)
) -> Array:
    """An orthogonal matrix for each group, with a row for each tap and input.

    Args:
        blocks: The kernel's sizes.
        dtype: That of the weights.
        seed: An integer, or None for a fresh draw.
        delta: Whether only the window's central tap is filled.
        pairs: In how many runs a group's inputs and its outputs are each laid out as `[u, -u]`, or 0.
            Of an odd number of inputs the last is ignored; the last such output is a blend of the others.
    """
    groups, window, inputs, outputs = blocks
    taps = 1 if delta else math.prod(window)
    rows, columns = inputs // 2 if pairs[0] else inputs, outputs // 2 if pairs[1] else outputs
    kernel = orthogonal(groups, taps * rows, columns, dtype, seed).reshape(groups, taps, rows, columns)
    if pairs[0]:
        kernel = _mirrored(kernel.swapaxes(2, 3), pairs[0], inputs, 0.0).swapaxes(2, 3)
    if pairs[1]:
        blend = kernel.sum(axis=-1, keepdims=True) / math.sqrt(columns)
        kernel = _mirrored(kernel, pairs[1], outputs, blend)
    if delta and window:
        central, kernel = kernel[:, 0], np.zeros((groups, *window, inputs, outputs), kernel.dtype)
        # Of an even window, this is the tap that "same" padding lines up with the output.
        tap: list[Any] = [(size - 1) // 2 for size in window]
        kernel[:, *tap] = central
    return kernel.reshape(groups, math.prod(window) * inputs, outputs)


def orthogonal(count: int, rows: int, columns: int, dtype: str, seed: int | None) -> Array:
    """`count` Haar-distributed matrices, at half the cost of the usual QR of Gaussian ones.

    The Householder reflectors of that QR come from independent Gaussian vectors, so they can be
    drawn directly, and only their product is left to compute (Stewart 1980).
    """
    from scipy.linalg import get_lapack_funcs

    shape = (count, *sorted((rows, columns)))
    vectors = np.triu(sampling.draw("untruncated_normal", shape, 1.0, sampling.working_dtype(dtype), seed))
    if vectors.size:
        heads = vectors.diagonal(axis1=1, axis2=2).copy()
        norms = np.copysign(np.sqrt(np.einsum("gij,gij->gi", vectors, vectors)), heads)
        vectors /= (heads + norms)[..., None]
        multiply = get_lapack_funcs("orgqr", (vectors,))
        for matrix, factors in zip(vectors, 1 + heads / norms, strict=True):
            matrix.T[:] = multiply(matrix.T, factors, lwork=64 * len(matrix), overwrite_a=True)[0]
        vectors *= -np.sign(norms)[..., None]  # makes R's diagonal positive, without which Q is not uniform
    return vectors.swapaxes(1, 2) if rows > columns else vectors


def _mirrored(half: Array, runs: int, size: int, spare: Array | float) -> Array:
    """`[u, -u]` for each of the `runs` parts of the last axis, and then `spare` if `size` is odd."""
    result, parts = np.empty((*half.shape[:-1], size), half.dtype), half.reshape(*half.shape[:-1], runs, -1)
    result[..., -1:] = spare
    result[..., : size // 2 * 2] = np.concatenate([parts, -parts], axis=-1).reshape(*half.shape[:-1], -1)
    return result
