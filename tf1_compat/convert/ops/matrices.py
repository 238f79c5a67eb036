"""Products and other linear algebra."""

import math
from typing import Any

import keras
from keras import ops

from tf1_compat.convert.ops.elementwise import cast
from tf1_compat.convert.ops.gradients import straight_through
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Static, Tensor, dtype_of


def _turned(x: Any, turn: bool = True) -> Any:
    return ops.swapaxes(x, -1, -2) if turn else x


@lowers("MatMul")
def matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Any:
    a, b = _turned(a, transpose_a), _turned(b, transpose_b)
    # As one matrix, a sequence's gradient needs no transposed copy.
    if keras.backend.backend() == "jax" and a.ndim > b.ndim == 2:
        return (a.reshape(math.prod(a.shape[:-1]), a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])
    # ops.matmul makes one large product of a sequence and a kernel, where TensorFlow's operator makes many.
    return a @ b if len(a.shape) == len(b.shape) else ops.matmul(a, b)


@lowers("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(a: Tensor, b: Tensor, *, adj_x: bool, adj_y: bool, Tout: str = "") -> Any:
    if Tout and not dtype_of(a) == dtype_of(b) == Tout:
        a, b = cast(a, DstT=Tout), cast(b, DstT=Tout)
    return matmul(a, b, transpose_a=adj_x, transpose_b=adj_y)


@lowers("Einsum")
def einsum(*operands: Tensor, equation: str) -> Any:
    return ops.einsum(equation, *operands)


@lowers("Cross")
def cross(a: Tensor, b: Tensor) -> Any:
    return ops.cross(a, b)


def _offsets(x: Any) -> Any:
    """Each element's column, less its row."""
    rows, columns = ops.shape(x)[-2:]
    return ops.arange(columns, dtype="int32") - ops.arange(rows, dtype="int32")[:, None]


@lowers("MatrixBandPart")
def matrix_band_part(x: Tensor, lower: Tensor, upper: Tensor) -> Any:
    offsets, lower, upper = _offsets(x), ops.cast(lower, "int32"), ops.cast(upper, "int32")
    inside = ((lower < 0) | (-offsets <= lower)) & ((upper < 0) | (offsets <= upper))
    return ops.where(inside, x, ops.zeros_like(x))


@lowers("Diag")
def diag(x: Tensor) -> Any:
    return ops.reshape(matrix_diag(ops.reshape(x, (-1,))), (*ops.shape(x), *ops.shape(x)))


@lowers("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(x: Tensor, k: Static = 0, rows: Static = -1, columns: Static = -1, value: Static = 0) -> Any:
    length = ops.shape(x)[-1]
    if k != 0 or not {rows, columns} <= {-1, x.shape[-1]}:
        raise ValueError("only the main diagonal of a square matrix is supported")
    return matrix_set_diag(ops.full((*ops.shape(x), length), value, dtype_of(x)), x)


@lowers("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(x: Tensor, diagonal: Tensor, k: Static = 0) -> Any:
    if k != 0:
        raise ValueError("only the main diagonal is supported")
    rows = ops.minimum(ops.arange(ops.shape(x)[-2], dtype="int32"), ops.shape(diagonal)[-1] - 1)
    return ops.where(ops.equal(_offsets(x), 0), ops.take(diagonal, rows, -1)[..., None], x)


@lowers("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(x: Tensor, k: Static = 0, _padding: Static = 0) -> Any:
    offset, *others = set(k) if isinstance(k, list) else [k]
    if others:
        raise ValueError("only one diagonal at a time is supported")
    return ops.diagonal(x, offset, -2, -1)


@lowers("DiagPart")
def diag_part(x: Tensor) -> Any:
    half = ops.shape(x)[: len(x.shape) // 2]
    length = math.prod(half)
    return ops.reshape(matrix_diag_part(ops.reshape(x, (length, length))), half)


@lowers("Cholesky")
def cholesky(x: Tensor) -> Any:
    """TF1 reads the lower triangle alone, and gives a symmetric gradient."""
    return ops.cholesky(straight_through(ops.where(_offsets(x) <= 0, x, _turned(x)), x))


@lowers("MatrixInverse")
def matrix_inverse(x: Tensor, *, adjoint: bool) -> Any:
    return ops.inv(_turned(x, adjoint))


@lowers("MatrixDeterminant")
def matrix_determinant(x: Tensor) -> Any:
    return ops.det(x)


@lowers("LogMatrixDeterminant")
def log_matrix_determinant(x: Tensor) -> Any:
    return list(ops.slogdet(x))


@lowers("MatrixSolve")
def matrix_solve(a: Tensor, b: Tensor, *, adjoint: bool) -> Any:
    return ops.solve(_turned(a, adjoint), b)


@lowers("MatrixTriangularSolve")
def matrix_triangular_solve(a: Tensor, b: Tensor, *, lower: bool, adjoint: bool) -> Any:
    return ops.solve_triangular(_turned(a, adjoint), b, lower=lower != adjoint)
