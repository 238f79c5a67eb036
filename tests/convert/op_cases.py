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
    assert name not in CASES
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
    lambda x: [tf.range(tf.shape(x)[0]), tf.range(9, tf.shape(x)[0], -2), tf.range(0, 1, 0.3) + x[0, 0, 0]],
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


def in_both_layouts(name, fn, x, **options):
    """`fn(x, layout, order)`, where `order` puts a list with an entry for each axis into the layout."""
    last = {4: "NHWC", 5: "NDHWC"}[x.ndim]

    def first(entries):
        return [entries[0], entries[-1], *entries[1:-1]]

    def channels_first(x):
        y = fn(tf.transpose(x, first(range(x.shape.rank))), f"NC{last[1:-1]}", first)
        return tf.transpose(y, np.argsort(first(range(x.shape.rank))))

    def channels_last(x):
        return fn(x, last, list)

    case(name, channels_last, x, **options)
    case(f"{name}-first", channels_first, x, reference=channels_last, **options)


def convolution(op, kernel, strides, padding, dilations, x, layout, order):
    rates = {"strides": order([1, *strides, 1]), "dilations": order([1, *dilations, 1])}
    if padding == "EXPLICIT":
        rates["explicit_paddings"] = np.ravel(order([(0, 0), (2, 0), (1, 3), (0, 0)])).tolist()
    return getattr(tf.raw_ops, op)(input=x, filter=kernel, padding=padding, data_format=layout, **rates)


def transposed(op, kernel, sizes, strides, padding, x, layout, order):
    sizes, strides = order([tf.shape(x)[0], *sizes, kernel.shape[-2]]), order([1, *strides, 1])
    keywords = {"input_sizes": sizes, "filter": kernel, "out_backprop": x, "strides": strides}
    return getattr(tf.raw_ops, op)(**keywords, padding=padding, data_format=layout)


def pooling(op, window, strides, padding, x, layout, order):
    keywords = {"ksize": order([1, *window, 1]), "strides": order([1, *strides, 1])}
    keywords["value" if op == "AvgPool" else "input"] = x
    return getattr(tf.raw_ops, op)(**keywords, padding=padding, data_format=layout)


KERNEL, CUBE = normal(3, 2, 4, 2) / 4, normal(2, 3, 2, 2, 2) / 4
for padding in ("SAME", "VALID", "EXPLICIT"):
    for op, strides in (("Conv2D", (1, 1)), ("Conv2D", (2, 3)), ("DepthwiseConv2dNative", (2, 2))):
        in_both_layouts(
            f"{op}-{padding}-{strides}", partial(convolution, op, KERNEL, strides, padding, (1, 1)), IMAGE
        )
for padding in ("SAME", "VALID"):
    in_both_layouts(
        f"Conv2D-dilated-{padding}",
        partial(convolution, "Conv2D", KERNEL, (1, 1), padding, (2, 3)),
        IMAGE,
        gradient=False,
    )
    in_both_layouts(
        f"Conv3D-{padding}", partial(convolution, "Conv3D", CUBE, (1, 2, 3), padding, (1, 1, 1)), VOLUME
    )
    case(f"atrous-{padding}", partial(tf.nn.atrous_conv2d, filters=KERNEL, rate=2, padding=padding), IMAGE)
    for op, (window, strides) in itertools.product(
        ("MaxPool", "AvgPool"), (((2, 2), (2, 2)), ((3, 4), (2, 1)))
    ):
        in_both_layouts(f"{op}-{padding}-{window}", partial(pooling, op, window, strides, padding), IMAGE)
    for op in ("MaxPool3D", "AvgPool3D"):
        in_both_layouts(f"{op}-{padding}", partial(pooling, op, (2, 3, 2), (1, 2, 2), padding), VOLUME)
    raw("MaxPoolV2", IMAGE, ksize=[1, 3, 2, 1], strides=[1, 2, 2, 1], padding=padding)
    for strides, rates in (([1, 2, 3, 1], [1, 1, 1, 1]), ([1, 1, 1, 1], [1, 2, 2, 1])):
        raw("ExtractImagePatches", IMAGE, ksizes=[1, 3, 2, 1], strides=strides, rates=rates, padding=padding)
for padding, sizes, strides in (
    ("SAME", (14, 24), (2, 3)), ("SAME", (13, 22), (2, 3)), ("SAME", (7, 8), (1, 1)),
    ("VALID", (15, 23), (2, 3)), ("VALID", (16, 25), (2, 3)),
):  # fmt: skip
    fn = partial(transposed, "Conv2DBackpropInput", normal(3, 2, 3, 4) / 4, sizes, strides, padding)
    in_both_layouts(f"Conv2DBackpropInput-{padding}-{sizes}", fn, IMAGE)
in_both_layouts(
    "Conv3DBackpropInputV2",
    partial(transposed, "Conv3DBackpropInputV2", CUBE, (8, 9, 6), (2, 2, 1), "SAME"),
    VOLUME,
)
case("Conv2D-groups", lambda x: tf.nn.conv2d(x, normal(3, 3, 2, 6), 1, "SAME"), IMAGE, gradient=False)


def batch_norm(op, training, x, layout, order):
    scale, offset, mean, variance = np.abs(normal(4, 4))
    arguments = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
    y, *statistics = getattr(tf.raw_ops, op)(
        **arguments,
        is_training=training,
        data_format=layout,
        epsilon=0.01,
        exponential_avg_factor=0.3 if op[-1] == "3" else 1.0,
    )
    return y + tf.stop_gradient(tf.reshape(statistics[0] - statistics[1], order([1, 1, 1, 4])))


for version, training in itertools.product(("", "V2", "V3"), (False, True)):
    in_both_layouts(
        f"FusedBatchNorm{version}-{training}",
        partial(batch_norm, f"FusedBatchNorm{version}", training),
        IMAGE,
    )
in_both_layouts("BiasAdd", lambda x, layout, _: tf.nn.bias_add(x, normal(4), layout), IMAGE)
raw("FakeQuantWithMinMaxArgs", X, min=-0.7, max=1.1, num_bits=4)
raw("FakeQuantWithMinMaxVars", X, min=0.2, max=1.1, narrow_range=True)
raw("FakeQuantWithMinMaxVarsPerChannel", MATRIX, -POSITIVE[0, :, 0], POSITIVE[1, :, 0], num_bits=3)
raw("BiasAddV1", X, normal(5))
raw("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.3, beta=0.75)
case("SoftmaxCrossEntropy", lambda x, y: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), x), X, Y)
case(
    "SparseCrossEntropy",
    lambda x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(y, x),
    X,
    integers(5, 3, 4),
)
for peephole, clip in ((False, -1.0), (True, 0.5)):
    weights = {"w": normal(8, 16), "wci": MATRIX[0], "wcf": MATRIX[1], "wco": MATRIX[2], "b": normal(16)}
    case(
        f"LSTMBlockCell-{peephole}",
        lambda x, y, w=weights, p=peephole, c=clip: tf.raw_ops.LSTMBlockCell(
            x=x, cs_prev=y, h_prev=-y, use_peephole=p, cell_clip=c, **w
        ),
        MATRIX,
        normal(3, 4, seed=1),
        gradient=False,
    )

for op, size in itertools.product(
    ("ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"), ([14, 24], [5, 11], [1, 3])
):
    for corners, centers in ((False, False), (True, False), (False, True)):
        raw(op, IMAGE, size=size, align_corners=corners, half_pixel_centers=centers)
for size, corners in itertools.product(([14, 3], [1, 5]), (False, True)):
    raw("ResizeArea", IMAGE, size=size, align_corners=corners, gradient=False)
in_both_layouts("DepthToSpace", lambda x, layout, _: tf.nn.depth_to_space(x, 2, layout), normal(2, 3, 2, 8))
in_both_layouts("SpaceToDepth", lambda x, layout, _: tf.nn.space_to_depth(x, 2, layout), normal(2, 4, 6, 3))
raw("SpaceToBatchND", IMAGE, block_shape=[2, 3], paddings=[[1, 0], [0, 1]])
raw("BatchToSpaceND", normal(4, 3, 5), block_shape=[2], crops=[[1, 2]])


def any_size(x):
    y = tf.nn.atrous_conv2d(tf.nn.max_pool2d(x, 2, 2, "SAME"), KERNEL, 2, "SAME")
    sizes = tf.shape(x)
    up = tf.nn.conv2d_transpose(y, KERNEL, sizes, 2)
    return [
        up + x,
        tf.compat.v1.image.resize_bilinear(y, sizes[1:3]),
        tf.image.resize(y, sizes[1:3], "nearest"),
    ]


case("images-of-any-size", any_size, IMAGE, free_axes=3)


def layer_norms(x):
    scale, offset = tf.Variable(normal(5)), tf.Variable(normal(5, seed=1))
    mean, variance = tf.nn.moments(x, [2], keepdims=True)
    spread = tf.reduce_mean(tf.square(x - mean), [2], keepdims=True)
    others = tf.nn.moments(x, [1], keepdims=True)
    return [
        tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3),
        scale * ((x - mean) / (variance + 0.1) ** 0.5) + offset,
        (x - mean) * tf.math.rsqrt(variance + 1e-5) * scale + offset + spread,
        tf.nn.batch_normalization(x, *others, offset, scale, 1e-3),
    ]


case("LayerNorm", layer_norms, X)
case("Gelu", lambda x: x * (0.5 * (1.0 + tf.math.erf(x / tf.sqrt(2.0)))), X)
case("GeluTanh", lambda x: 0.5 * x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * tf.pow(x, 3)))), X)
case("almost-Gelu", lambda x: x * (0.5 * (1.0 + tf.math.erf(x / 1.4))), X)


def attentions(x):
    key, scores = tf.tanh(x[:, :, :5]), tf.matmul(x, x, transpose_b=True)
    masked = tf.matmul(x, key, transpose_b=True) * 0.3 + np.array([0, 0, 0, -1e4, 0], "float32")
    pairs = [
        (masked, key),
        (scores / 2, x),
        (scores, x[..., :2]),
        (scores[0] / 2, x[0]),
        (scores * x[..., :1], x),
    ]
    return [tf.matmul(tf.nn.softmax(logits), value) for logits, value in pairs]


case("Attention", attentions, IMAGE)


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
