"""More cases for `op_cases.CASES`: convolution, pooling, normalization, images and fused patterns."""

import itertools
from functools import partial

import numpy as np
from convert.graphs import integers, normal
from convert.op_cases import CASES, IMAGE, MATRIX, POSITIVE, VOLUME, X, Y, case, raw

from tf1_compat._tensorflow import tf

__all__ = ["CASES"]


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
    case(f"atrous-{padding}", lambda x, padding=padding: tf.nn.atrous_conv2d(x, KERNEL, 2, padding), IMAGE)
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
