"""A case for each op and attribute: a function of tensors, its inputs, and options for `graphs.check`."""

import itertools
from functools import partial

import numpy as np
from convert.graphs import integers, normal

from tf1_compat._tensorflow import tf

CASES = {}

X, Y = normal(3, 4, 5), normal(3, 4, 5, seed=1)
MATRIX, IMAGE, VOLUME = normal(3, 4), normal(2, 7, 8, 4), normal(2, 4, 5, 6, 2)
UNIT, POSITIVE = np.tanh(X) * np.float32(0.9), np.abs(X) + 1
INTS, DIVISORS = integers(9, 3, 4, low=-9), integers(3, 3, 4) * 4 - 3
SQUARE = normal(2, 3, 3) * np.float32(0.3) + 2 * np.eye(3, dtype="float32")
WITH_ZEROS = np.where(X > 0.5, 0, X)


def case(name, fn, *arrays, **options):
    CASES[name] = fn, arrays, options


def raw(op, *arrays, label="", gradient=True, **keywords):
    """The op itself, on `arrays` and then constants or attributes."""

    def fn(*tensors):
        function = getattr(tf.raw_ops, op)
        names = tf.compat.v1.get_default_graph().op_def_for_type(op).input_arg
        free = [x.name for x in names if x.name not in keywords]
        return function(**dict(zip(free, tensors, strict=True)), **keywords)

    settings = [f"{x}" for x in keywords.values() if np.size(x) < 9]
    case("-".join(filter(None, [op, label, *settings])).replace(" ", ""), fn, *arrays, gradient=gradient)


def words(text):
    return text.split()


for op in words(
    "Asinh Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor LogSoftmax Neg Relu Rint Selu Sigmoid"
):
    raw(op, MATRIX)
for op in words("Sign Sin Sinh Softmax Softplus Softsign Square Tanh StopGradient ZerosLike OnesLike L2Loss"):
    raw(op, X)
for op in words("Acos Asin Atanh Log1p Tan"):
    raw(op, UNIT)
for op in words("Acosh Inv Lgamma Log Reciprocal Rsqrt Sqrt"):
    raw(op, POSITIVE)
for op in words("IsFinite IsInf IsNan"):
    raw(op, np.array([[1, np.inf, -np.inf, np.nan]], "float32"))
raw("Abs", WITH_ZEROS)
raw("Relu6", X * 5)
raw("Round", np.array([[0.5, 1.5, 2.5, -0.5, 0.7]], "float32"))
raw("LeakyRelu", X, alpha=0.3)
for op in words("Add AddV2 Atan2 Div FloorDiv FloorMod Maximum Minimum Mul RealDiv SquaredDifference Sub"):
    raw(op, X, Y[:, :1])
for op in words("Equal Greater GreaterEqual Less LessEqual NotEqual BitwiseAnd BitwiseOr BitwiseXor"):
    raw(op, INTS, DIVISORS)
for op in words("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod"):
    raw(op, INTS, DIVISORS, label="int")
raw("Pow", POSITIVE, Y)
raw("DivNoNan", Y, WITH_ZEROS)
raw("MulNoNan", Y, WITH_ZEROS)
raw("Xdivy", WITH_ZEROS, WITH_ZEROS * Y, gradient=False)
raw("Xlogy", WITH_ZEROS, np.abs(WITH_ZEROS), gradient=False)
raw("ApproximateEqual", X, Y, tolerance=0.5)
raw("Bucketize", INTS, boundaries=[-3.0, 0.0, 0.5])
raw("LogicalAnd", X > 0, Y > 0)
raw("LogicalOr", X > 0, Y > 0)
raw("LogicalNot", X > 0)
raw("ClipByValue", X, clip_value_min=-0.5, clip_value_max=0.7, gradient=False)
case("scalars", lambda x: [2.0**x, 1 - x, 3 / (x * x + 1), x**2, x % 0.7, x * 1 + 0], X)
case("int-scalars", lambda x: [7 // (x * x + 1), x % 4, 2 - x, x**2], INTS)
case(
    "AddN",
    lambda x, y: [tf.add_n([x, y, x]), tf.raw_ops.AccumulateNV2(inputs=[x, y], shape=None)],
    X,
    Y,
    gradient=False,
)
case("Select", lambda x, y: [tf.compat.v1.where(c, x, y) for c in (x > 0, x[:, 0, 0] > 0, True, False)], X, Y)
case("SelectV2", lambda x, y: tf.where(x[:, :1] > 0, x, y[0, 0]), X, Y)
for dtype in words("int32 int64 bool float16"):
    case(f"Cast-{dtype}", lambda x, dtype=dtype: tf.cast(tf.cast(x * 3, dtype), "float32"), X, gradient=False)
case("copies", lambda x: tf.identity_n([tf.debugging.check_numerics(x, ""), tf.compat.v1.Print(x, [x])]), X)

for op, axis, keep in itertools.product(words("Sum Mean Max Min Prod"), (-1, [0, 2], []), (False, True)):
    case(
        f"{op}-{axis}-{keep}",
        partial(lambda op, a, k, x: getattr(tf, f"reduce_{op.lower()}")(x, a, k), op, axis, keep),
        X,
    )
case("All-Any", lambda x: [tf.reduce_all(x > -1, 1), tf.reduce_any(x > 1, [0, 2], True)], X)
case("Mean-int", lambda x: [tf.reduce_mean(x, 1), tf.reduce_sum(x), tf.reduce_prod(x, 0)], INTS)
case("EuclideanNorm", lambda x: tf.math.reduce_euclidean_norm(x, 1), X)
case("ArgMax", lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)], X)
for op, exclusive, reverse in itertools.product(("Cumsum", "Cumprod"), (False, True), (False, True)):
    raw(op, X, axis=1, exclusive=exclusive, reverse=reverse)
raw("TopKV2", X, k=2)
raw("InTopKV2", MATRIX, integers(4, 3), k=2)
raw("UnsortedSegmentSum", X, integers(3, 3, 4), num_segments=4)

case("shapes", lambda x: [tf.shape(x), tf.shape(x, tf.int64), tf.size(x), tf.raw_ops.Rank(input=x)], X)
case("ShapeN", lambda x, y: tf.shape_n([x, y]), X, MATRIX)
case("Fill", lambda x: [tf.fill(tf.shape(x), 2.0), tf.fill([tf.shape(x)[0], 300], x[0, 0, 0])], X)
case("BroadcastTo", lambda x: tf.broadcast_to(x, tf.broadcast_dynamic_shape([2, 1, 1, 1], [3, 4, 5])), X)
case(
    "Range",
    lambda x: [
        tf.range(tf.shape(x)[0]),
        tf.range(9, tf.shape(x)[0], -2),
        tf.range(0, 1, 0.3) + x[0, 0, 0],
        tf.range(0, 0.3, 0.1),
    ],
    X,
)
case("LinSpace", lambda x: tf.raw_ops.LinSpace(start=x[0, 0], stop=2.0, num=4), MATRIX, gradient=False)
case(
    "Reshape",
    lambda x: [tf.reshape(x, s) for s in ([-1, 5], [tf.shape(x)[0], -1], [tf.shape(x)[0] * 2, 2, 5])],
    X,
)
case(
    "size-arithmetic",
    lambda x: tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]) // 2, tf.maximum(tf.shape(x)[0] - 1, 1), -1]),
    X,
)
case(
    "ExpandDims-Squeeze",
    lambda x: [tf.squeeze(tf.expand_dims(x, -2), 2), tf.squeeze(x[:, :1, :1], [1, -1])],
    X,
)
case("Transpose", lambda x: [tf.transpose(x), tf.transpose(x, tf.math.invert_permutation([2, 0, 1]))], X)
raw("ConjugateTranspose", X, perm=[0, 2, 1])
case(
    "ListDiff", lambda x: tf.transpose(x, tf.concat([[1], tf.compat.v1.setdiff1d(tf.range(3), [1])[0]], 0)), X
)
case("tensordot", lambda x, y: tf.tensordot(x, y[0], [[1], [0]]), X, Y)
for axis in (0, 1, -1):
    case(
        f"Concat-Pack-{axis}", lambda x, y, axis=axis: [tf.concat([x, y], axis), tf.stack([x, y], axis)], X, Y
    )
case("Unpack", lambda x: tf.unstack(x, axis=1) + tf.unstack(x, axis=-1) + tf.unstack(tf.shape(x)), X)
case("Split", lambda x: tf.split(x, 2, 1) + tf.split(x, [1, -1, 2], -1) + tf.split(x, [1, -1], 0), X)
case("Tile", lambda x: [tf.tile(x, [2, 1, 3]), tf.tile(x[:1], [tf.shape(x)[0], 1, 1])], X)
raw("ReverseV2", X, axis=[0, -1])
raw("Roll", X, shift=[1, -2], axis=[1, 2])
raw("Pad", X, paddings=[[0, 1], [2, 0], [1, 1]])
raw("PadV2", X, paddings=[[0, 0], [2, 0], [0, 0]], constant_values=3.0)
for mode in ("REFLECT", "SYMMETRIC"):
    raw("MirrorPad", X, paddings=[[1, 0], [2, 3], [0, 2]], mode=mode)

s = np.s_
for index in (
    s[1], s[:, -1], s[..., 1:4:2], s[:, None, 1:, ..., None], s[::-1], s[:, 3:0:-2, -2], s[1:, ..., -1::-3],
    s[:, 9:], s[-1, -9:9, None, 0],
):  # fmt: skip
    case(f"StridedSlice-{index}", lambda x, index=index: x[index], X)
case(
    "StridedSlice-sizes",
    lambda x: [x[:, : tf.shape(x)[0]], x[tf.shape(x)[0] - 1], x[:, tf.shape(x)[0] - 1 :]],
    X,
)
case("StridedSlice-data", lambda x, i: [x[i[0]], x[:, i[1]], x[1, :, i[0]], x[..., i[1]]], X, integers(3, 2))
case(
    "Slice",
    lambda x, i: [tf.slice(x, [0, 1, 2], [-1, 2, -1]), tf.slice(x, [0, i[0], 0], [-1, 2, -1])],
    X,
    integers(3, 2),
)
for axis, batch_dims in ((0, 0), (1, 0), (-1, 0), (1, 1), (2, 1)):
    raw("GatherV2", X, integers(3, 3, 2), axis=axis, batch_dims=batch_dims)
raw("Gather", MATRIX, integers(3, 2, 2))
for depth in (1, 2, 3):
    raw("GatherNd", X, integers(3, 2, 2, depth), label=str(depth))
case("ScatterNd", lambda x, i: tf.scatter_nd(i, x, [2, 3, 5]), X, integers(2, 3, 4, 2))
for op in words("TensorScatterUpdate TensorScatterAdd TensorScatterSub"):
    raw(op, X, np.array([[2], [0]], "int32"), Y[:2])
for axis in (-1, 0, 1):
    raw("OneHot", integers(6, 3, 2, low=-1), depth=4, on_value=2.0, off_value=-1.0, axis=axis)
case(
    "SparseToDense",
    lambda at: tf.raw_ops.SparseToDense(
        sparse_indices=at, output_shape=[3, 4], sparse_values=2.0, default_value=-1.0
    ),
    np.array([[0, 1], [2, 3]], "int32"),
)
raw("ReverseSequence", X, integers(5, 3), seq_dim=1, batch_dim=0)
raw("ReverseSequence", X, integers(4, 5), seq_dim=0, batch_dim=2)

for a, b in itertools.product((False, True), repeat=2):
    raw("MatMul", SQUARE[0], SQUARE[1], transpose_a=a, transpose_b=b)
    raw("BatchMatMulV2", SQUARE, SQUARE[:1], adj_x=a, adj_y=b)
    raw("MatrixTriangularSolve", SQUARE, normal(2, 3, 2), lower=a, adjoint=b)
raw("BatchMatMul", X, Y, adj_y=True)
raw("BatchMatMulV3", X, Y, adj_x=True, Tout="float32", gradient=False)
case("Einsum", lambda x, y: [tf.einsum("bij,bkj->bik", x, y), tf.einsum("...j,kj->...k", x, y[0])], X, Y)
raw("Cross", SQUARE, SQUARE[::-1].copy())
for lower, upper in ((-1, 0), (1, 2), (0, -1)):
    raw("MatrixBandPart", X, num_lower=lower, num_upper=upper)
raw("Diag", MATRIX)
raw("DiagPart", normal(2, 3, 2, 3))
raw("MatrixDiag", X)
raw("MatrixDiagPart", X)
raw("MatrixSetDiag", X, MATRIX)
for version in ("V2", "V3"):
    raw(f"MatrixDiag{version}", X, k=0, num_rows=-1, num_cols=-1, padding_value=2.0)
    raw(f"MatrixDiagPart{version}", X, k=1, padding_value=0.0)
    raw(f"MatrixSetDiag{version}", X, MATRIX, k=0)
case("Cholesky", lambda x: tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True)), SQUARE)
raw("MatrixDeterminant", SQUARE)
raw("LogMatrixDeterminant", SQUARE)
for adjoint in (False, True):
    raw("MatrixInverse", SQUARE, adjoint=adjoint)
    raw("MatrixSolve", SQUARE, normal(2, 3, 2), adjoint=adjoint)


def lists(x):
    shape, kind, ops = [4, 5], {"element_dtype": tf.float32}, tf.raw_ops
    items = ops.TensorListReserve(element_shape=shape, num_elements=4, **kind)
    items = ops.TensorListScatterIntoExistingList(input_handle=items, tensor=x, indices=[3, 0, 1])
    picked = ops.TensorListGather(input_handle=items, indices=[1, 3], element_shape=shape, **kind)
    return picked, ops.TensorListLength(input_handle=items)


def resources(indices):
    table = tf.Variable(X)
    shape = tf.raw_ops.VariableShape(input=table.handle)
    return tf.gather(table, indices), tf.gather(table, indices, batch_dims=1), shape, table.is_initialized()


case("TensorList", lists, X, gradient=False)
case("resources", resources, integers(3, 3, 2))
raw("InTopK", MATRIX, integers(4, 3), k=2)
