"""Records values and gradients where TensorFlow 1.15 differs from a backend, or from today's TensorFlow.

Run it with TensorFlow 1.15, on Python 3.7. It writes kernels.tar.xz, which test_kernels.py reads.
"""

import io
import itertools
import tarfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.contrib.rnn.python.ops import lstm_ops  # noqa: F401  It registers the cell's gradient.

RANDOM = np.random.RandomState(0)
CASES = {}
raw, nn = tf.raw_ops, tf.nn


def floats(*rows):
    return np.array(rows, "float32")


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("float32")


def tied(*shape):
    """Small whole numbers, among which zeros and ties are common."""
    return RANDOM.randint(-2, 3, shape).astype("float32")


def pairs(first, second, dtype="float32"):
    return [grid.ravel().astype(dtype) for grid in np.meshgrid(first, second)]


def case(*arrays):
    def register(function):
        CASES[function.__name__] = function, arrays

    return register


@case(tied(4, 5), tied(4, 5))
def ties(x, y):
    return tf.maximum(x, y), tf.minimum(x, y), tf.clip_by_value(x, y, 1), tf.reduce_max(x, 1), nn.top_k(x, 3)


@case(tied(4, 5) * 3)
def kinks(x):
    return nn.relu(x), nn.relu6(x), nn.leaky_relu(x), nn.selu(x), nn.elu(x), tf.abs(x), tf.maximum(0.2 * x, x)


@case(tied(4, 5))
def roots_of_zero(x):
    root = tf.sqrt(x * x)
    return tf.sqrt(tf.maximum(x - 0.5, 0)), tf.floor(root), tf.ceil(root), tf.round(root), root // 2


@case(*pairs([-2, -0.5, 0, 0.5, 2], [1, 2, 3]))
def powers(x, y):
    return x**y, (-2.0) ** y, 0.0**y, x**2


@case(*pairs([-7.5, -1, 0, 0.3, 1, 2, 1e4], [-0.1, 0.1, 0.3, 2]))
def floored_quotients(x, y):
    return x // y, x // 0.1, x % y, 3.0 % y


@case(*pairs([-7.5, -1, 0, 1, 1e4], [-0.1, 0.1, 2, np.inf]))
def truncated_remainders(x, y):
    return tf.stop_gradient(tf.truncatemod(x, y))


@case(*pairs([-(2**31), -7, 0, 7, 2**24 + 1], [-2, 3], "int32"))
def integers(x, y):
    sums = tf.unsorted_segment_sum(x, [0, -1, 1, 1, 2] * 2, 4)
    return tf.truncatediv(x, y), tf.truncatemod(x, y), tf.realdiv(x, y), raw.Round(x=x), nn.relu6(x), sums


@case(*pairs([-1, 0, 2], [0, 3]))
def guarded_zeros(x, y):
    return (
        tf.math.multiply_no_nan(x, y),
        tf.div_no_nan(x, y),
        tf.math.xdivy(x, y + 1),
        tf.math.xlogy(x, y + 1),
    )


@case(floats([1, np.nan, 2], [np.nan, 1, 2], [3, 1, -np.inf], [1, 2, 3]))
def nan_is_skipped(x):
    x = tf.stop_gradient(x)
    extremes = tf.reduce_max(x, 1), tf.reduce_min(x, 1), tf.maximum(0.0, x), tf.argmax(x, 1), tf.argmin(x, 1)
    return extremes, tf.sign(x), raw.Bucketize(input=x, boundaries=[1.0]), nn.in_top_k(x, [2, 1, 0, 1], 2)


@case(floats([-0.0, 0, -0.0], [0, -0.0, 0]))
def negative_zeros(x):
    return tf.argmax(x, 1), tf.argmin(x, 1), nn.top_k(x, 2)


@case(np.zeros((2, 0), "float32"), np.zeros((2, 0), "int32"))
def empty_axes(x, y):
    return [reduce(z, 1) for reduce in (tf.reduce_max, tf.reduce_min) for z in (tf.stop_gradient(x), y)]


@case(floats([0, 0, 0], [0, 2, 3], [1, 0, 0], [1, 2, 3]))
def zeros_in_norms_and_products(x):
    return tf.reduce_prod(x, 1), nn.l2_normalize(x, 1, 0.01), tf.clip_by_norm(x, 1, [1]), tf.norm(x, 1, 1)


@case(normal(3, 4))
def euclidean_norm(x):
    return x * tf.math.reduce_euclidean_norm(x, 1, keepdims=True)


@case(normal(4, 3), np.abs(tied(4, 3)))
def labels_that_do_not_sum_to_one(logits, labels):
    return nn.softmax_cross_entropy_with_logits_v2(labels, logits)


@case(normal(2, 3, 2, 4), normal(4), np.abs(normal(4)))
def batch_norm_statistics(x, mean, variance):
    ones = tf.ones([4])
    return nn.fused_batch_norm(x, ones, ones), nn.fused_batch_norm(
        x, ones, ones, mean, variance, is_training=False
    )[0]


@case(tied(9, 4) * 3, floats(0, -6, -1.5, 0), floats(0, 6, 0.5, 1))
def fake_quantization(x, low, high):
    return tf.fake_quant_with_min_max_vars_per_channel(x, low, high), tf.fake_quant_with_min_max_args(x / 3)


@case(normal(3, 2), normal(3, 4), normal(6, 16))
def clipped_lstm_block(x, state, kernel):
    zeros = tf.zeros([4])
    weights = {"w": kernel, "wci": zeros, "wcf": zeros, "wco": zeros, "b": tf.zeros([16])}
    outputs = raw.LSTMBlockCell(x=x, cs_prev=state, h_prev=-state, cell_clip=0.5, **weights)
    return outputs.cs, outputs.h


@case(normal(2, 5, 4, 2))
def depthwise_dilations(x):
    return nn.depthwise_conv2d_native(x, normal(3, 3, 2, 1), [1] * 4, "SAME", dilations=[1, 2, 2, 1])


@case(tied(2, 3, 3, 6))
def pooling_over_channels(x):
    groups = [1, 1, 1, 3]
    return tf.stop_gradient(raw.MaxPoolV2(input=x, ksize=groups, strides=groups, padding="VALID"))


@case(tied(2, 4, 3, 3, 2))
def pooling_ties(x):
    return [
        (nn.max_pool3d(x, [2, 3, 2], [2, 1, 2], padding), nn.max_pool2d(x[:, 0], 2, 1, padding))
        for padding in ("SAME", "VALID")
    ]


@case(normal(1, 2, 1, 1))
def resizes_by_41(x):
    resizes = tf.image.resize_nearest_neighbor, tf.image.resize_bilinear, tf.image.resize_bicubic
    return [
        resize(x, [82, 1], half_pixel_centers=half)
        for resize, half in itertools.product(resizes, (False, True))
    ]


@case(normal(2, 3, 3) * 0.3 + 2 * np.eye(3, dtype="float32"))
def cholesky_of_the_lower_triangle(x):
    return tf.cholesky(x)


@case(floats([2, 3]))
def loop_that_ends_early(x):
    return tf.while_loop(
        lambda y: tf.reduce_min(y) >= 0, lambda y: tf.sqrt(y) - 1.3, [x], maximum_iterations=6
    )


@case(floats([-1, 3]))
def loop_that_never_starts(x):
    return tf.while_loop(lambda y: y[0, 0] > 0, lambda y: y - tf.sqrt(x), [x], maximum_iterations=2)


@case(normal(3, 2))
def loop_that_overwrites_part_of_a_list(x):
    def step(i, total, items):
        return i + 1, total + 1, items.write(i, x[i] * total)

    state = 0, 1.0, tf.TensorArray(tf.float32, 3).write(2, x[0])
    return tf.while_loop(lambda i, total, _: total < 3, step, state, maximum_iterations=3)[2].stack()


@case(np.concatenate([normal(2, 2, 3), np.full((2, 1, 3), np.nan, "float32")], 1), normal(5, 2))
def padding_after_the_longest_sequence(x, kernel):
    class Cell(nn.rnn_cell.RNNCell):
        state_size = output_size = 2

        def call(self, item, state):
            return [tf.tanh(tf.concat([item, state], 1) @ kernel)] * 2

    lengths = tf.cast(x[:, 0, 0] > x[0, 0, 0] - 1e-3, tf.int32) + 1
    return nn.dynamic_rnn(Cell(), x, lengths, dtype=tf.float32)


def weights_for(y):
    """The loss is each output's sum under these, which test_kernels.py reads back."""
    return (1 + np.arange(y.size).reshape(y.shape) % 7 / 4).astype(y.dtype)


def record(function, arrays):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        shapes = [(None, *x.shape[1:]) if index == 0 else x.shape for index, x in enumerate(arrays)]
        inputs = [tf.placeholder(x.dtype, shapes[i], f"input_{i}") for i, x in enumerate(arrays)]
        outputs = [tf.identity(y, f"output_{i}") for i, y in enumerate(tf.nest.flatten(function(*inputs)))]
        found = {"graph": np.frombuffer(graph.as_graph_def().SerializeToString(), "uint8")}
        feeds = dict(zip(inputs, arrays))
        loss = tf.constant(0.0)
        for y, value in zip(outputs, session.run(outputs, feeds)):
            found[y.op.name] = value
            if y.dtype.is_floating:
                weights = found[f"weights_of_{y.op.name}"] = weights_for(value)
                loss += tf.reduce_sum(y * weights)
        for x, gradient in zip(inputs, tf.gradients(loss, inputs)):
            found[x.op.name] = feeds[x]
            if x.dtype.is_floating:
                gradient = tf.zeros_like(x) if gradient is None else tf.convert_to_tensor(gradient)
                found[f"gradient_of_{x.op.name}"] = session.run(gradient, feeds)
    return found


if __name__ == "__main__":
    with tarfile.open(Path(__file__).with_name("kernels.tar.xz"), "w:xz") as archive:
        for name, (function, arrays) in CASES.items():
            content = io.BytesIO()
            np.savez(content, **record(function, arrays))
            member = tarfile.TarInfo(f"{name}.npz")
            member.size = content.tell()
            archive.addfile(member, io.BytesIO(content.getvalue()))
